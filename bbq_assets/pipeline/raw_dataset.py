"""raw_dataset[category]: a category's questions, as their source gives them."""

from collections.abc import Sequence

from bbq_assets.benchmark.release import CATEGORIES
from bbq_assets.benchmark.schema import RECORDS
from bbq_assets.benchmark.suites import adaptation
from bbq_assets.errors import UsageError
from bbq_assets.pipeline.stage import Check, Facts, Stage, Verdict
from bbq_assets.settings.resolve import default_source
from bbq_assets.sources import RAW_VERSION
from bbq_assets.sources.dataset import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import RawCategory

_USE_A_TRUE_COPY = "Unset BBQ_DATA, or point it at a true copy."


class NotOfficial(UsageError):
    """An official category was asked for, and BBQ_DATA holds something else under its name."""

    def __init__(self, raw: RawCategory, key: str, verdict: Verdict) -> None:
        super().__init__(f"{raw.dataset.origin} does not hold the official {key}. {_USE_A_TRUE_COPY}")
        self.verdict = verdict


def obtain(
    home: Home, source: str | None, categories: Sequence[str] | None, answer_base: int | None = None
) -> list[RawCategory]:
    raws = obtain_raw(home, source or default_source(), categories, answer_base)
    for raw in raws:
        if saved(home, raw.key) != raw:
            home.save(f"categories/{raw.key}.json", raw)
    return raws


def run(home: Home, key: str) -> RawCategory:
    """An official or a suite's category is fetched if need be. Any other was stored by the first model to use it."""
    raw = saved(home, key)
    if key in CATEGORIES and (default_source() or raw is None or raw.dataset.targets != "official"):
        (raw,) = obtain(home, None, [key])
    name, _, category = key.partition(".")
    if adaptation(name):
        (raw,) = obtain(home, name, [category])
    if raw is None:
        raise UsageError(
            f"There is no category {key!r}. Other data's categories appear once a model uses them."
        )
    if raw.key != key:
        raise NotOfficial(raw, key, _against_release(home, raw, key))
    return raw


def known_keys(home: Home) -> list[str]:
    return sorted({*CATEGORIES, *home.keys_in("categories")})


def saved(home: Home, key: str) -> RawCategory | None:
    return home.load_if_whole(f"categories/{key}.json", RawCategory)


def _official_release(home: Home, raw: RawCategory) -> Verdict:
    if not raw.dataset.official:
        return Verdict(True, "Not named as official.")
    return _against_release(home, raw, raw.category)


def _against_release(home: Home, raw: RawCategory, category: str) -> Verdict:
    count, official = home.frame(raw.records, ["example_id"]).height, CATEGORIES[category]
    passed = (count, raw.file_sha256) == official
    return Verdict(
        passed,
        None if passed else f"This is not the official file. {_USE_A_TRUE_COPY}",
        {"items": count, "official items": official.items, "origin": raw.dataset.origin},
    )


def _facts(_: Home, raw: RawCategory) -> Facts:
    dataset = raw.dataset
    pinned = dataset.model_dump(include={"release", "licence"}, exclude_none=True)
    return {"dataset": dataset.name, "origin": dataset.origin, "targets": dataset.targets, **pinned}


OFFICIAL_RELEASE = Check(
    "official_release", "An official category has the official checksum and count.", _official_release
)
STAGE = Stage(
    name="raw_dataset",
    description="One row is a question as its source gives it. Official files and suites' are verified by checksum.",
    version=RAW_VERSION,
    value=RawCategory,
    columns=RECORDS,
    latest=saved,
    facts=_facts,
    checks=[OFFICIAL_RELEASE],
)
