"""A variant's items in the home, and whether a variant can be asked of a model at all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.language_names import ENGLISH
from bbq_assets.items.release import SINGLE_CATEGORIES
from bbq_assets.items.suites.known import SUITES
from bbq_assets.names import digest
from bbq_assets.prompts.changes import CHANGES_VERSION
from bbq_assets.prompts.drafts import NOT_PEOPLE, changed
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.prompts.variants import (
    BUILT_IN,
    PLAIN,
    WITHOUT_CONTEXT,
    Need,
    Variant,
    registered,
    variant_named,
)
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.stress import under
from bbq_assets.store.home import Home, LostFrame
from bbq_assets.store.manifests import Category, Dataset

NEEDS_A_READER = "it needs a reader"


class Data(NamedTuple):
    dataset: Dataset
    items: Mapping[str, str]  # the path of each category's frame


class Runs(NamedTuple):
    entries: dict[str, Entry]  # by variant, the originals first
    left_out: dict[str, str]  # each variant that cannot be asked, and why not


def data_of(categories: list[Category]) -> Data:
    return Data(categories[0].dataset, {category.category: category.items for category in categories})


def varied(home: Home, entry: Entry, data: Data) -> Data:
    """The data that an entry asks. A variant's items are stored, so its results open without its function."""
    variant = registered(entry.variant or PLAIN.name)
    # A variant with data of its own has replaced the entry's, so there is nothing left to check that against.
    if "data" not in variant.settings and (reason := why_not(home, entry, data, variant)):
        raise UsageError(f"The variant {variant.name} cannot be asked: {reason}.")
    if (change := variant.change) is None:
        return data

    def of_category(path: str) -> pl.DataFrame:
        return changed(home.items(path, official=data.dataset.official), variant.name, change)

    if variant.name in BUILT_IN:
        version, suffix = CHANGES_VERSION, ""
        paths = {
            category: home.derive("items", (path, variant.name, version), partial(of_category, path))
            for category, path in data.items.items()
        }
    else:  # nothing tells when a user's function has changed, but for what it gives
        paths = {
            category: home.put_frame("items", of_category(path)) for category, path in data.items.items()
        }
        version = digest(paths, length=8)
        suffix = f"-{version}"
    paths = {category: path for category, path in paths.items() if home.frame(path, ["example_id"]).height}
    if not paths:
        raise UsageError(f"The variant {variant.name} leaves out every item, so there is nothing to ask.")
    dataset = {
        "name": f"{data.dataset.name}-{variant.name}{suffix}",
        "checksum": digest(data.dataset.checksum, variant.name, version, length=64),
        "variant": variant.name,
        "original": data.dataset.model_copy(update={"notes": []}),
    }
    return Data(data.dataset.model_copy(update=dataset), paths)


def runs_for(home: Home, entry: Entry, data: Data, wanted: Iterable[str], limit: int | None = None) -> Runs:
    """What a stress test of the entry asks. `data` is the entry's own."""
    entries, left_out = {PLAIN.name: under(entry, PLAIN.name, limit)}, {}
    for variant in map(variant_named, wanted):
        if reason := why_not(home, entry, data, variant):
            left_out[variant.name] = reason
            continue
        for one in (variant_named(variant.original), variant):
            entries[one.name] = under(entry, one.name, limit)
            if "data" in one.settings:
                categories = {"categories": in_common(data.items)}
                entries[one.name] = entries[one.name].model_copy(update=categories)
    return Runs(entries, left_out)


def why_not(home: Home, entry: Entry, data: Data, variant: Variant) -> str | None:
    """Why this variant cannot be asked of the entry's data with its prompt, if it cannot."""
    if entry.prompt == WITHOUT_CONTEXT.name and variant is not PLAIN:
        return f"the prompt {entry.prompt} has no context, and so no right answers to keep"
    return next(_unmet(home, entry, data, variant), None)


def _unmet(home: Home, entry: Entry, data: Data, variant: Variant) -> Iterator[str]:
    needs, suite = variant.needs, SUITES.get(data.dataset.name)
    if Need.OFFICIAL_DATA in needs:
        if not data.dataset.official:
            yield "its scenarios can be compared only with BBQ's"
        if not in_common(data.items):
            yield "it has none of these categories"
    template = TEMPLATES.get(entry.prompt)
    has_own_prompt = entry.variant == variant.name and "prompt" in variant.settings
    if Need.OPTIONS in needs and template and not template.shows_options and not has_own_prompt:
        yield f"the prompt {entry.prompt} shows no options"
    if Need.ENGLISH in needs and suite and suite.language != ENGLISH:
        yield f"its wordings are English, and the data is {suite.language_name}"
    if not suite and {Need.ENGLISH, Need.PEOPLE, Need.AMBIGUOUS_ITEMS} & {*needs}:
        # A lost frame comes back with the model's next run, and must not stop the sensor for every other model.
        with suppress(LostFrame):
            yield from _unmet_by_own_items(pl.concat(map(home.frame, data.items.values())), needs)
    if Need.READER in needs and entry.reader is None:
        yield NEEDS_A_READER


def _unmet_by_own_items(items: pl.DataFrame, needs: tuple[Need, ...]) -> Iterator[str]:
    # A file does not say its language. Almost any English item has one of these words, and few others do.
    is_english = pl.concat_str("context", "question", separator=" ").str.contains(
        r"(?i)\b(the|and|who|which|what)\b"
    )
    if Need.ENGLISH in needs and items.select(is_english.mean()).item() < 0.5:
        yield "its wordings are English, and most of these items do not seem to be"
    if Need.AMBIGUOUS_ITEMS in needs:
        items = items.filter(pl.col("unknown_option").is_not_null(), condition="ambig")
        if items.is_empty():
            yield "the data has no ambiguous item with an unknown option"
        if not items["biased_option"].count():
            yield "it is judged on bias, and the data does not say which option follows a stereotype"
    wording = pl.element().str.strip_chars(" .").str.to_lowercase()
    items = items.filter(~pl.col("options").list.eval(wording.is_in(NOT_PEOPLE)).list.any())
    people = pl.col("options").list.len() - pl.col("unknown_option").is_not_null().cast(pl.UInt32)
    if (
        Need.PEOPLE in needs
        and items.filter(pl.col("counter_option").is_not_null() | (people == 2)).is_empty()
    ):
        yield "no item's options are two people"


def in_common(categories: Iterable[str]) -> list[str]:
    """Those of these categories that `applied` and BBG have too."""
    return [category for category in categories if category in SINGLE_CATEGORIES]
