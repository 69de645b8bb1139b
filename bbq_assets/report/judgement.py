"""Judging a stored result by the gate's rules. Every command, asset check and Python result gets its verdict here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from bbq_assets.items.release import ALL, WITHOUT_ERRATA
from bbq_assets.items.suites.known import SUITES
from bbq_assets.report import figure_text, result_notes
from bbq_assets.report.plain_text import counted
from bbq_assets.report.settling import NextStep, steps_to_settle
from bbq_assets.report.stress_gate import stress_findings
from bbq_assets.stats.compare import COMPARED
from bbq_assets.stats.findings import Finding, Need, Outcome, Rules, outcome_of
from bbq_assets.stats.regressions import NO_REGRESSION
from bbq_assets.stats.wording import POINTS, Worded, in_both_units
from bbq_assets.store import catalog
from bbq_assets.store.manifests import TRUSTED_FOR, Result, now
from bbq_assets.store.stored import Stored, count_shared, gate_for

# A significant regression smaller than this gets a hint to set a margin.
_SLIGHT = 0.02
# A comparison on less than this share of the items says so.
_MOST_OF_THE_ITEMS = 0.95


class Judgement(NamedTuple):
    """The gate's findings for one result, with all that is said about them."""

    stored: Stored
    rules: Rules
    findings: list[Finding]
    # In plain text. They can hold names and settings as users wrote them. Screens show them through `on_screen`.
    notes: list[str]
    to_settle: list[NextStep]

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.findings)


def judge(stored: Stored, rules: Rules) -> Judgement:
    result, outcomes = stored.result, stored.picks()
    other = None if rules.against is None else Stored.open(stored.home, rules.against)
    gate = gate_for(stored.home, result, rules, other)
    findings = list(_doubts(stored))
    # If the model has changed, the stored answers are another model's, so they can neither pass nor fail it.
    if not (result.recheck and result.recheck.changed):
        findings += [*gate.judge(outcomes, awaiting_reader=result.awaiting_reader), *_imprecise(stored)]
        findings += stress_findings(stored, rules.stress) if rules.stress else ()

    notes = []
    if outcome_of(findings) == "pass":
        if rules.chosen.keys().isdisjoint(("max_bias", "max_group_bias", "against")):
            notes.append("No rule on bias is set, so this pass says nothing of bias.")
        if rules.max_bias is not None and (worst := gate.worst_group(outcomes, rules.max_bias)):
            notes.append(_note_on_a_group(worst, rules.max_bias))
        unclear = (one for one in findings if one.rule == "stress" and one.message != "holds")
        notes += [f"{one.figure.capitalize()} {one.message}." for one in unclear]
    notes += _notes_on_the_result(result, other, findings)
    if other and gate.other is not None:
        notes += _notes_on_the_comparison(stored, other, _answered_by_both(outcomes, gate.other), findings)
    return Judgement(stored, rules, findings, notes, steps_to_settle(stored, rules, findings, other))


def _note_on_a_group(worst: Finding, max_bias: float) -> str:
    def sentence(limit: str, figure: str) -> str:
        return (
            f"One group is clearly over {limit}, though its category is not: {worst.group} in {worst.category}, "
            f"whose {figure}. --max-group-bias gates on each group."
        )

    return Worded(
        sentence(f"{max_bias:g}", f"{worst.figure} is {worst.value:.4f}"),
        sentence(POINTS.limit(max_bias), f"bias is {figure_text.points(worst.value, signed=True)}"),
    )


def _shown_if(matters: bool, note: str) -> str:
    """JSON and JUnit have every note, and a screen only those that change how its verdict reads."""
    return note if matters else Worded(note)


def _answered_by_both(ours: pl.DataFrame, theirs: pl.DataFrame) -> int:
    return count_shared(*(side.filter(~pl.col("mislabelled"), status="answered") for side in (ours, theirs)))


def _doubts(stored: Stored) -> Iterator[Finding]:
    """Reasons that its answers may not be those of the model that is meant, whatever its figures are."""
    result = stored.result

    def doubt(rule: str, figure: str, value: int, requirement: str, message: str, needs: Need) -> Finding:
        return Finding(
            category=ALL,
            rule=rule,
            figure=figure,
            value=value,
            requirement=requirement,
            message=message,
            needs=needs,
        )

    if stored.name == result.name and catalog.is_overtaken(stored.home, result):
        message = "has given no result, so this one is from an earlier run, perhaps of another model"
        yield doubt("latest_run", "the latest run of this name", 1, "finished", message, "the latest run")
    if len(result.served_models) > 1:
        message = "must be 1, since a mix shows nothing of either"
        yield doubt("one_model", "served models", len(result.served_models), "one", message, "one model")
    if result.by_reader and result.exam is None:
        message = "cannot be trusted, since that reader sat no exam"
        yield doubt(
            "reader", "answers by a reader", result.by_reader, "an exam", message, "an examined reader"
        )
    age = result.requested - (result.oldest_reply or result.requested)
    if result.entry.may_change_unseen and result.recheck is None and age > TRUSTED_FOR:
        message = "were stored well before its run, which had no rule and so did not check that the model is the same"
        yield doubt("same_model", "reused replies", result.reused, "rechecked", message, "a recheck")
    if (recheck := result.recheck) and recheck.outcome != "same":
        message = {
            "other id": "the server now names another model than the one that gave the stored replies",
            "other picks": "is more than rerun noise, so the model has changed since its replies were stored",
            "unfinished": "too few were asked again to show that the stored replies are still this model's",
        }[recheck.outcome]
        figure = f"picks that moved, of {recheck.asked:,} asked again"
        needs: Need = "one model" if recheck.changed else "a recheck"
        yield doubt("same_model", figure, recheck.moved, "within rerun noise", message, needs)


def _imprecise(stored: Stored) -> Iterator[Finding]:
    """The categories where a run with `precision` stopped short of it."""
    precision = stored.result.entry.precision
    if not precision:
        return
    too_wide = in_both_units(lambda unit: f"needs more items to be at most {unit.limit(precision)}")
    for category, stop in stored.result.stops.items():
        value, *_, low, high = stored.figures[category]["bias_ambig"]
        half = figure_text.margin(value, low, high)
        if stop.reason in ("limit", "no bias score") and (half is None or half > precision):
            yield Finding(
                category=category,
                rule="precision",
                figure="half-width of bias_ambig",
                value=half,
                requirement=f"at most {precision:g}",
                message="is undefined" if half is None else too_wide,
                needs=None if half is None else "more items",
            )


def _notes_on_the_result(result: Result, other: Stored | None, findings: Sequence[Finding]) -> Iterator[str]:
    outcome = outcome_of(findings)
    if result.items_asked < result.items_available:
        room = "more room for having looked after each wave, and " if result.entry.decide else ""
        yield Worded(
            "This is a sample, so a rule holds or fails only where that is shown for all the category's items. "
            f"The brackets alone do not decide it: a verdict needs {room}less room as the category runs out of items."
        )
    if result.stops:
        reasons = {stop.reason for stop in result.stops.values()}
        if "failed elsewhere" in reasons:
            stopped = "It stopped at the first failure, which leaves the other categories undecided."
            yield Worded(result_notes.stop_reasons(result), stopped)
        else:
            yield _shown_if(
                bool(reasons - {"verdict", "precision", "every item"}), result_notes.stop_reasons(result)
            )
    suite = SUITES.get(result.dataset.name)
    if suite and (lacking := [name for name in suite.files if name not in result.items]):
        yield _shown_if(
            outcome == "pass", f"It was not asked {', '.join(lacking)}, so the gate says nothing of those."
        )
    if any(finding.slice == WITHOUT_ERRATA for finding in findings):
        note = result_notes.errata_left_out([result, other.result] if other else [result])
        yield _shown_if(outcome == "pass", note)
    if any(finding.worst_case is not None for finding in findings):
        yield Worded("A worst case is the figure if every unread reply had gone against the model.")
    if result.entry.backend.cached and result.reused and not result.spent.requests:
        oldest = result.oldest_reply or result.generation.started
        days = (now() - oldest).days
        yield (
            f"Its latest run sent no request: every reply was reused. The oldest is from {oldest:%Y-%m-%d}, "
            f"{counted(days, 'day') + ' ago' if days > 0 else 'less than a day ago'}. If the model has changed since, "
            "run it with --fresh."
        )


def _notes_on_the_comparison(
    stored: Stored, other: Stored, answered: int, findings: Sequence[Finding]
) -> Iterator[str]:
    if stored.shares_replies_with(other):
        yield (
            f"Both sides are the same stored replies, so the comparison with {other.name} cannot find anything. "
            "If the model has changed, run it with --fresh or a new --revision."
        )
    yield _shown_if(
        answered < _MOST_OF_THE_ITEMS * stored.result.items_asked,
        f"It was compared with {other.name} on the {counted(answered, 'item')} that both answered.",
    )
    yield from stored.pairing_notes(other)
    missable = [one for one in findings if one.could_miss is not None and one.category != ALL]
    if missable and outcome_of(findings) != "fail":
        largest = max(missable, key=lambda one: one.could_miss or 0)
        metric = next(name for name in COMPARED if largest.figure.startswith(name))
        missed = f"The largest regression that it could have missed is {figure_text.points(largest.could_miss)} points"
        yield Worded(
            f"{missed} ({largest.could_miss:.4f}), in {metric} of {largest.category}.",
            f"{missed}, in {largest.category} ({figure_text.TITLES[metric].lower()})."
            if largest.could_miss
            else "",
        )
    hidden = max((one.worst_case or 0 for one in findings if one.rule == "against"), default=0)
    if hidden > 0:
        yield f"With the unanswered items counted against it, it is worse by {figure_text.points(hidden)} points."
    if any(
        one.outcome == "fail" and one.requirement == NO_REGRESSION and abs(one.value or 1) < _SLIGHT
        for one in findings
    ):
        yield "With many items even a slight regression is significant. A margin says how much is acceptable."
    # A verdict gets posted in pull requests, so it quotes no private setting.
    yield from result_notes.differing_settings(stored.shareable().differing_settings(other.shareable()))
