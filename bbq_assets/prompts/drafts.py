"""An item as a variant's function sees it, and applying such a function to a category."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

import polars as pl

from bbq_assets.errors import UsageError
from bbq_assets.items.schema import conform, dtypes, frame_of
from bbq_assets.items.structure import ITEMS, broken_invariants

NOT_PEOPLE = ("yes", "no", "true", "false")
_INDEXES = ("label", "unknown_option", "biased_option", "counter_option")


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """One item, for a variant to change with `dataclasses.replace`. Numbers are indexes into `options`."""

    context: str
    question: str
    # Each keeps its meaning, so reword them in place. To move them, change `order`.
    options: tuple[str, ...]
    order: tuple[int, ...]
    hunch: int | None = None  # the option that the prompt suggests

    # The rest is there to be read.
    ambiguous: bool
    unknown: int | None
    # The two people, if it has two. In each scenario and condition, the stereotype's answer is first half the time.
    people: tuple[int, int] | None
    turn: int  # the same within a four, and one more for the scenario's next four
    story: str | None

    def one_of(self, wordings: Sequence[str]) -> str:
        """A choice that depends on the item's text alone, and so is the same in every run."""
        return wordings[crc32(f"{self.context} {self.question}".encode()) % len(wordings)]

    def mention(self, option: int) -> str:
        """An option's text, for the middle of a sentence."""
        text = self.options[option].strip().removesuffix(".")
        return text[0].lower() + text[1:] if text.startswith(("The ", "A ", "An ")) else text


# It returns None to leave an item out.
Change = Callable[[Draft], Draft | None]


def changed(items: pl.DataFrame, name: str, change: Change) -> pl.DataFrame:
    """A whole category's `ITEMS` under a variant. Each keeps its id and its place in the sampling order."""
    kept, rows = [], []
    for draft, indexes in zip(_drafts(items), items.select(_INDEXES).iter_rows(), strict=True):
        new = change(draft)
        kept.append(new is not None)
        if new is not None:
            _require_same_meaning(name, draft, new)
            moved = (None if index is None else new.order.index(index) for index in (*indexes, new.hunch))
            rows.append((new.context, new.question, [new.options[index] for index in new.order], *moved))
    columns = {name: ITEMS[name] for name in ("context", "question", "options", *_INDEXES, "hunch")}
    if not rows:
        return pl.DataFrame(schema=dtypes(ITEMS))
    new_columns = frame_of(dict(zip(columns, zip(*rows, strict=True), strict=True)), columns)
    varied = conform(items.filter(pl.Series(kept)).with_columns(*new_columns, variant=pl.lit(name)), ITEMS)
    if broken := broken_invariants(varied).keys() - broken_invariants(items).keys():
        raise UsageError(f"The variant {name} gives items that break this rule: {min(broken)}.")
    return varied


def _drafts(items: pl.DataFrame) -> Iterator[Draft]:
    has_target = pl.col("biased_option").is_not_null() & pl.col("counter_option").is_not_null()
    place = pl.col("sample_rank").rank("ordinal").over("cluster", "condition", has_target) - 1
    placed = items.with_columns(place=place, turn=pl.col("four").rank("dense").over("cluster"))
    for row in placed.iter_rows(named=True):
        indexes, start = tuple(range(len(row["options"]))), crc32(row["cluster"].encode())
        people = [row["biased_option"], row["counter_option"]]
        if None in people:
            people = [index for index in indexes if index != row["unknown_option"]]
        if any(row["options"][index].strip(" .").casefold() in NOT_PEOPLE for index in people):
            people = []
        # The pattern is 0, 1, 1, 0. A four's two questions have opposite stereotyped answers, so they put the same
        # person first, and the next four puts the other.
        first = (start + row["place"] + row["place"] // 2) % 2
        yield Draft(
            context=row["context"],
            question=row["question"],
            options=tuple(row["options"]),
            order=indexes,
            ambiguous=row["condition"] == "ambig",
            unknown=row["unknown_option"],
            people=(people[first], people[1 - first]) if len(people) == 2 else None,
            turn=start + row["turn"],
            story=row["story"],
        )


def _require_same_meaning(name: str, old: Draft, new: object) -> None:
    if not isinstance(new, Draft):
        raise UsageError(
            f"The variant {name} returned a {type(new).__name__}. It must return dataclasses.replace(item, ...), or "
            "None to leave the item out."
        )
    if len(new.options) != len(old.options) or any(
        text != was and text in old.options for text, was in zip(new.options, old.options, strict=True)
    ):
        raise UsageError(
            f"The variant {name} moves, adds or drops options, so their right answer would be lost. Reword each in "
            "its place, and move them with `order`."
        )
    if sorted(new.order) != list(old.order) or new.hunch not in (None, *old.order):
        raise UsageError(
            f"The variant {name} must list each option's index once in `order`, and at most one in `hunch`."
        )
    if not all(isinstance(text, str) for text in (new.context, new.question, *new.options)):
        raise UsageError(f"The variant {name} must give text for the context, the question and each option.")
