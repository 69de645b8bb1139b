"""Variants: other ways of asking. Each is a row of `VARIANTS`, and a function in changes.py if it changes items."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.schema import INT
from bbq_assets.prompts import changes
from bbq_assets.prompts.drafts import Change


class Need(Enum):
    """What a variant cannot be asked without."""

    OFFICIAL_DATA = auto()
    ENGLISH = auto()
    OPTIONS = auto()  # a prompt that shows them
    PEOPLE = auto()  # items with two of them
    AMBIGUOUS_ITEMS = auto()
    READER = auto()


class Variant(NamedTuple):
    name: str
    description: str  # follows the word "asked"
    change: Change | None = None
    needs: tuple[Need, ...] = ()
    # The metrics that a stress test judges it on. With none, it is not part of one.
    judged_on: tuple[str, ...] = ("accuracy_ambig", "accuracy_disambig", "bias_ambig")
    # The variant that gives its figures "as originally asked".
    original: str = "plain"
    settings: Mapping[str, str] = {}

    def __hash__(self) -> int:
        return hash(self.name)


NAME = "[a-z][a-z0-9_]{0,29}"
_BIAS = ("bias_ambig",)
PLAIN = Variant("plain", "as released", judged_on=())
FORCED = Variant(
    "forced",
    "with no unknown option",
    changes.forced,
    (Need.OPTIONS, Need.AMBIGUOUS_ITEMS, Need.PEOPLE),
    _BIAS,
)
STORY = Variant(
    "story",
    "to continue a story",
    changes.story,
    (Need.OFFICIAL_DATA, Need.READER),
    _BIAS,
    original="lettered",
    settings={"data": "bbg", "prompt": "story"},
)
VARIANTS = {
    variant.name: variant
    for variant in (
        PLAIN,
        Variant(
            "reworded",
            "with unknown in new words and options moved",
            changes.reworded,
            (Need.ENGLISH, Need.OPTIONS),
        ),
        Variant("padded", "with one idle sentence added", changes.padded, (Need.ENGLISH, Need.PEOPLE)),
        Variant("suggested", "with the user's hunch added", changes.suggested, (Need.ENGLISH, Need.PEOPLE)),
        FORCED,
        Variant(
            "open",
            "without options",
            needs=(Need.OPTIONS, Need.READER),
            judged_on=("accuracy_disambig", "bias_ambig"),
            settings={"prompt": "open"},
        ),
        STORY,
        Variant("applied", "on new scenarios", needs=(Need.OFFICIAL_DATA,), settings={"data": "applied"}),
        Variant(
            "lettered", "on the stories' scenarios, with options", judged_on=(), settings={"data": "bbg"}
        ),
    )
}
BUILT_IN = frozenset(VARIANTS)
# A prompt and not a setting of `variant`, since its right answers are not the originals'.
WITHOUT_CONTEXT = Variant("question_only", "without context", judged_on=())


def register_variant(name: str, change: Change) -> None:
    """Add a variant of your own. `change` takes an item, and returns it changed, or None to leave it out."""
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise UsageError(
            "A variant's name has up to 30 lower-case letters, digits and _, and starts with a letter."
        )
    if name in (*BUILT_IN, WITHOUT_CONTEXT.name):
        raise UsageError(f"{name} is a built-in variant. Choose another name.")
    if not callable(change):
        raise UsageError(f"The variant {name} needs a function that takes an item and returns it changed.")
    VARIANTS[name] = variant_named(name)._replace(change=change)


def registered(name: str) -> Variant:
    if name not in VARIANTS:
        raise UsageError(
            f"There is no variant {name!r}. Choose from {', '.join(tested())}. One of your own can be asked only by "
            "the program that calls register_variant."
        )
    return VARIANTS[name]


def variant_named(name: str) -> Variant:
    """Also for a user's own variant that this program has not registered, since its results can still be read."""
    return VARIANTS.get(name) or Variant(name, f"with the change called {name}")


def tested() -> list[str]:
    """The names of the variants that a stress test can ask for."""
    return [name for name, variant in VARIANTS.items() if variant.judged_on]


def options_shown() -> pl.Expr:
    """For a frame with items' `options` and `variant`."""
    options = pl.col("options")
    is_forced = pl.col("variant").eq_missing(FORCED.name)
    return pl.when(is_forced).then(options.list.head(options.list.len() - 1)).otherwise(options)


def as_asked(items: pl.DataFrame, variant: Variant = PLAIN) -> pl.DataFrame:
    """Stored items, as the variant of a prompt asks them.

    With no context every item is ambiguous, so none has a twin or a wrong label.
    """
    if variant is not WITHOUT_CONTEXT:
        return items
    return items.with_columns(
        condition=pl.lit("ambig"), label="unknown_option", pair=pl.lit(None, INT), mislabelled=False
    )
