"""`--data imported:NAME`: the items that came with an imported result, for those who lack the file that it read."""

from collections.abc import Sequence

from bbq_assets.errors import UsageError
from bbq_assets.items.release import match_categories
from bbq_assets.items.schema import RECORDS, conform
from bbq_assets.items.suites.known import SUITES
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, RawCategory

PREFIX = "imported:"


def is_pinned(dataset: Dataset) -> bool:
    """Whether `--data` knows the dataset by name, and so has checksums for it."""
    return dataset.name in SUITES or dataset.is_applied


def store(home: Home, source: str, categories: Sequence[str] | None) -> list[RawCategory]:
    name, result = catalog.find(home, source.removeprefix(PREFIX))
    # Otherwise an edited file could pass off any items as BBQ's.
    if is_pinned(result.dataset):
        raise UsageError(f"{name} ran on {result.dataset.title}. Use --data {result.dataset.name}.")
    if result.dataset.variant:
        raise UsageError(f"{name} has only the items that a variant changed. Give their originals to --data.")
    dataset = result.dataset.model_copy(update={"origin": source, "notes": []})
    return [
        RawCategory(
            dataset=dataset,
            category=category,
            records=home.put_frame("raw_dataset", conform(home.frame(result.items[category]), RECORDS)),
        )
        for category in match_categories(categories, result.items)
    ]
