"""How much of each category a run asks: its whole sample, or with `decide` or `precision`, only enough."""

from collections.abc import Iterable

import polars as pl

from bbq_assets.answers.outcomes import PICKS, outcomes, read_answers
from bbq_assets.errors import UsageError
from bbq_assets.items.sampling import whole_limits
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.items.structure import WITHOUT_PASSAGES
from bbq_assets.stats.findings import outcome_of
from bbq_assets.stats.gate import Gate, require_groups
from bbq_assets.stats.intervals import Sample, Z
from bbq_assets.stats.metrics import METRICS
from bbq_assets.stats.stopping import FIRST_WAVE, waves
from bbq_assets.store import catalog, decisions
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Prompted, Reading, Stop, StopReason
from bbq_assets.store.stored import Stored, gate_for


class Waves:
    """Each wave is a longer prefix of the sampling order, so the result is an ordinary sample."""

    def __init__(self, home: Home, prompted: Prompted) -> None:
        entry = prompted.entry
        self._home, self._prompted, self._entry = home, prompted, entry
        items = catalog.items_of(home, prompted, WITHOUT_PASSAGES)
        # Only a run in waves looks at its items again, and they would take up room all the while it asks.
        self._items = items if entry.asks_in_waves else items.clear()
        self._sizes = whole_limits(items)
        self._ceilings = {name: min(size, entry.limit or size) for name, size in self._sizes.items()}
        # Built now, so that a mistake in `against` is found before anything is paid for.
        self._gate = _gate(home, prompted) if entry.decide else None
        require_groups(entry.rules, items)
        # A batch can take a day, which is too long to wait for so few replies.
        self._early = self._gate.early_waves if self._gate and not entry.batch else []
        self._asked = {name: self._next_wave(name, 0) for name in self._sizes}
        self.stops: dict[str, Stop] = {}

    def prompts(self, columns: list[str] | None = None) -> pl.DataFrame:
        """The prompts of every wave so far."""
        rendered = self._home.frame(self._prompted.prompts, columns)
        if not self._entry.asks_in_waves:
            return rendered
        chosen = self._items.filter(pl.col("sample_rank") < pl.col("category").replace_strict(self._asked))
        return rendered.join(chosen, on=ITEM_KEY, how="semi", maintain_order="left")

    def advance(
        self, completions: Iterable[pl.DataFrame], reading: Reading | None, *, interrupted: bool
    ) -> bool:
        """Look at the replies so far, and say whether there is another wave to ask."""
        if not self._entry.asks_in_waves:
            return False
        answers, unread = self._picks(completions, reading)
        answered = outcomes(answers, self._items, texts=False)
        findings = self._gate.judge(answered, awaiting_reader=unread) if self._gate else []
        failed = outcome_of(findings) == "fail"
        undecided = self._gate.worth_asking(answered, findings) if self._gate else set()
        if not failed:
            undecided |= {name for name, asked in self._asked.items() if self._is_early(name, asked)}
        imprecise, unmeasurable = self._short_of_precision(answered)
        cut_short = {*answered.filter(status="failed")["category"]}

        def reason_to_stop(category: str) -> StopReason | None:
            asked = self._asked[category]
            if category in cut_short or unread:
                return "missing replies"
            if asked == self._sizes[category]:
                return "every item"
            if category in undecided | imprecise:
                if asked == self._ceilings[category]:
                    return "limit"
                return "interrupted" if interrupted else None
            if category in unmeasurable:
                return "no bias score"
            if not self._gate:
                return "precision"
            own = outcome_of(finding for finding in findings if finding.category == category)
            if own != "inconclusive":
                return "verdict"
            if failed:
                return "failed elsewhere"
            has_unread = answered.filter(pl.col("status") != "answered", category=category).height
            return "unread replies" if has_unread else "small baseline"

        self.stops = {}
        for category, asked in self._asked.items():
            if reason := reason_to_stop(category):
                self.stops[category] = Stop(items=asked, reason=reason)
            else:
                self._asked[category] = self._next_wave(category, asked)
        return len(self.stops) < len(self._asked)

    def _picks(self, batches: Iterable[pl.DataFrame], reading: Reading | None) -> tuple[pl.DataFrame, int]:
        """The answers without their replies, and how many of them still wait for the reader."""
        has_decisions = reading or self._prompted.overrides
        decider = decisions.Decider(self._home, self._prompted, reading) if has_decisions else None
        picks = []
        for completions in batches:
            answers = read_answers(completions, self._items)
            answers = decider.applied(completions, answers) if decider else answers
            picks.append(answers.select(PICKS))
        return pl.concat(picks), decider.unasked if decider else 0

    def _next_wave(self, category: str, asked: int) -> int:
        if not self._entry.asks_in_waves:
            return self._ceilings[category]
        larger = (size for size in waves(self._sizes[category], self._early) if size > asked)
        return min(self._ceilings[category], next(larger))

    def _is_early(self, category: str, asked: int) -> bool:
        return asked < min(FIRST_WAVE, self._ceilings[category])

    def _short_of_precision(self, answered: pl.DataFrame) -> tuple[set[str], set[str]]:
        """The categories whose interval is too wide, and those that have none."""
        if self._entry.precision is None:
            return set(), set()
        sample = Sample(answered, ["category"])
        widths = sample.parts.with_columns(
            half=Z * sample.estimate(METRICS["bias_ambig"]).error_on_bbq
        ).fill_nan(None)
        too_wide, undefined = pl.col("half") > self._entry.precision, pl.col("half").is_null()
        return {*widths.filter(too_wide)["category"]}, {*widths.filter(undefined)["category"]}


def baseline_for(home: Home, name: str, against: str) -> Stored:
    """The result that a run of `name` is to be judged against."""
    other = Stored.open(home, against)
    if other.name == name:
        raise UsageError(
            f"This run would replace {name!r}, which it is to be judged against. Give it another name."
        )
    return other


def _gate(home: Home, prompted: Prompted) -> Gate:
    rules = prompted.entry.rules
    other = None if rules.against is None else baseline_for(home, prompted.name, rules.against)
    gate = gate_for(home, prompted, rules, other)
    if other and (lacking := gate.categories_not_in_other):
        raise UsageError(
            f"{other.name} lacks {', '.join(lacking)}, so no verdict there could be reached. Run both on the same "
            "categories."
        )
    return gate
