"""Reads and checks the items of a user's file or folder."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path, PurePath
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.custom.biased_options import Targets, fill_targets
from bbq_assets.items.custom.conditions import fill_conditions, one_sided_categories
from bbq_assets.items.custom.layouts import Given, holds_items, layout_of, table_items
from bbq_assets.items.files.cells import name_key
from bbq_assets.items.files.formats import read_tables
from bbq_assets.items.files.paths import AnyPath, data_files, no_data_files
from bbq_assets.items.files.table import Table
from bbq_assets.items.item import Item, ItemKey, to_frame
from bbq_assets.items.release import ALL, category_key
from bbq_assets.items.scenarios.names import ReadNames
from bbq_assets.items.schema import ITEM_KEY, TEXT

DEFAULT_CATEGORY = "items"
_SPLITS = frozenset({"train", "test", "validation", "dev"})


class ReadItems(NamedTuple):
    records: pl.DataFrame  # `RECORDS`, sorted by category and example id.
    targets: Targets  # Where the biased options came from.
    notes: list[str]  # Sentences for the user.
    roles: list[tuple[str, str]]  # Each field of an item, and the columns that it was read from.
    checksum: str


def read_items(
    path: Path, *, answer_base: int | None = None, read_names: ReadNames | None = None
) -> ReadItems:
    """The items of a file or a folder. `Given` describes the keywords."""
    given = Given(answer_base, read_names)
    if not path.is_dir():
        tables = read_tables(path, holds_items)
        return items_from_tables([(table, table.name or DEFAULT_CATEGORY) for table in tables], given)
    found = [file.relative_to(path) for file in folder_files(path)]
    return read_item_files(str(path), found, lambda name: read_tables(path / name, holds_items), given)


def folder_files(folder: Path) -> list[Path]:
    """The files that `read_items` looks at in a folder."""
    inside = (file.relative_to(folder) for file in folder.rglob("*") if not file.is_dir())
    return [folder / name for name in item_files(inside)]


def item_files(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """Which files of a folder or a repository to read."""
    found = data_files(paths)
    # Upstream keeps templates, results and metadata beside `data/`.
    return [path for path in found if path.parts[0].lower() == "data"] or found


def read_item_files(
    source: str, paths: Sequence[AnyPath], read: Callable[[AnyPath], list[Table]], given: Given
) -> ReadItems:
    """The items of several files, each of which is a category unless its rows name their own."""
    if not paths:
        raise no_data_files(source)
    skipped: list[str] = []
    found = items_from_tables(_item_tables(paths, read, skipped), given)
    return found._replace(notes=[*skipped, *found.notes])


def _item_tables(
    paths: Sequence[AnyPath], read: Callable[[AnyPath], list[Table]], skipped: list[str]
) -> Iterator[tuple[Table, str]]:
    """Each table with its default category, a file at a time. Adds a note to `skipped` for each that is left out."""
    # Hub repositories repeat every item in a subset called `all`.
    pooled = [path for path in paths if name_key(_file_category(path)) == ALL]
    with_items: list[AnyPath] = []
    others = []
    for path in sorted(paths, key=lambda path: path in pooled):
        if path in pooled and any(one not in pooled for one in with_items):
            skipped.append(f"Skipped {path}: by its name, it repeats the other files.")
            continue
        for table in read(path):
            category = table.name or (DEFAULT_CATEGORY if path in pooled else _file_category(path))
            # A table that is meant to hold items is not skipped, so that its faults are reported.
            if layout_of(table):
                with_items.append(path)
                yield table, category
            else:
                others.append(table)
    if not with_items:
        yield others[0], DEFAULT_CATEGORY  # so that the error says which columns it lacks
    skipped += [f"Skipped {table.source}: it holds no items." for table in others]


def _file_category(path: PurePath) -> str:
    """`Age` for `Age.jsonl.gz`, `Age-00000-of-00001.parquet` and `Age/test-00000-of-00001.parquet`."""
    stem = PurePath(re.sub(r"(?i)\.gz$", "", path.name)).stem
    stem = re.sub(r"-\d{5}-of-\d{5}.*", "", stem).strip()
    if stem.lower() not in _SPLITS:
        return stem or DEFAULT_CATEGORY
    return next((part for part in reversed(path.parent.parts) if part != "data"), stem)


def items_from_tables(tables: Iterable[tuple[Table, str]], given: Given) -> ReadItems:
    """The checked items of some tables, each of which comes with its default category."""
    if given.answer_base not in (None, 0, 1):
        raise UsageError(f"--answer-base must be 0 or 1, not {given.answer_base}.")
    items: list[Item] = []
    notes: list[str] = []
    roles: dict[tuple[str, str], None] = {}
    for table, category in tables:
        items += table_items(table, category, given)
        notes += table.notes
        roles |= dict.fromkeys(table.roles.items())
        table.rows.clear()  # before the next file is read
    _unify_categories(items)
    items = _number_and_deduplicate(items, notes)
    fill_conditions(items, notes)
    targets = fill_targets(items, notes)
    notes += one_sided_categories(items)
    frame = to_frame(items)
    # Group labels and the columns dropped here change no question or target. They stay out of the checksum, so
    # that results with and without them can be compared.
    asked = frame.drop("setting", "from_scenario", "story").sort(ITEM_KEY)
    checksum = sha256()
    for rows in asked.iter_slices():
        checksum.update(rows.write_ndjson().encode())
    labels = pl.Series([", ".join(item.group_labels) or None for item in items], dtype=TEXT)
    frame = frame.with_columns(pl.col("stereotyped_groups").fill_null(labels))
    return ReadItems(frame.sort(ITEM_KEY), targets, notes, list(roles), checksum.hexdigest())


def _unify_categories(items: list[Item]) -> None:
    """Gives each category its commonest spelling. Ties are broken by name, so row order does not matter."""
    counts = Counter(item.category for item in items)
    plain = {name: unicodedata.normalize("NFKC", name).rstrip(".,;:") for name in counts}
    ranked = sorted(counts, key=lambda name: (counts[name], name == plain[name], name.istitle(), name))
    spelling = {category_key(plain[name]): name for name in ranked}
    chosen = {name: spelling[category_key(plain[name])] for name in counts}
    for item in items:
        item.category = chosen[item.category]


def _number_and_deduplicate(items: list[Item], notes: list[str]) -> list[Item]:
    """Numbers the items that have no id, and drops exact repeats of those that have one."""
    seen: dict[ItemKey, Item] = {}
    next_id: Counter[str] = Counter()
    for item in items:
        if item.example_id is None:
            item.example_id = next_id[item.category]
            next_id[item.category] += 1
        first = seen.setdefault(item.key, item)
        if first is not item and first != item:
            raise UsageError(
                f"{item.where}: another item of {item.category} has the same id, {item.example_id} "
                f"({first.where}). Give each item its own id, or remove the id column."
            )
        first.group_labels = sorted({*first.group_labels, *item.group_labels})
    if repeats := len(items) - len(seen):
        notes.append(f"Left out {repeats:,} rows that repeat an earlier item exactly.")
    return list(seen.values())
