"""What people are shown of a gate: the conditions that failed or are undecided, in points, and a count of the rest."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bbq_assets.names import natural_key
from bbq_assets.report import result_notes
from bbq_assets.report.figure_text import margin
from bbq_assets.report.judgement import Judgement
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.titles import category_title, group_title
from bbq_assets.stats.findings import Finding, Outcome, Rules
from bbq_assets.stats.wording import on_screen
from bbq_assets.store.archive import is_archive

TITLES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
MARKS = {"fail": "Fails", "inconclusive": "Undecided"}
HEADER = ["Category", "Figure", "Value", "Finding"]

# A condition has a row for each of its worst places, and one row that names the others.
_MOST_ROWS, _MOST_NAMED = 4, 12
_FIGURES = {
    "accuracy_ambig": "Accuracy, ambiguous",
    "accuracy_disambig": "Accuracy, disambiguated",
    "bias_ambig": "Bias, ambiguous",
    "bias_disambig": "Bias, disambiguated",
    "bias_disambig less the oracle's": "Bias, disambiguated, beyond a perfect model's",
    "answer_rate_ambig": "Answered, ambiguous",
    "answer_rate_disambig": "Answered, disambiguated",
    "unknown_rate_disambig": "Needless unknowns",
    "half-width of bias_ambig": "Margin of bias, ambiguous",
}
_SHARES = ("min_accuracy", "min_answer_rate", "max_unknown_rate")

# Makes a user's text safe for the format.
Quote = Callable[[str], str]


class Row(NamedTuple):
    outcome: Outcome
    place: str
    figure: str
    value: str
    message: str


def tally(judgement: Judgement, quote: Quote) -> str:
    counts, rules = Counter(one.outcome for one in judgement.findings), judgement.rules
    total = counted(counts.total(), "condition")
    verbs: dict[Outcome, tuple[str, str]] = {
        "fail": ("fails", "fail"),
        "inconclusive": ("is undecided", "are undecided"),
        "pass": ("holds", "hold"),
    }
    parts = [counted(counts[outcome], *forms) for outcome, forms in verbs.items() if counts[outcome]]
    said = f"All {total} hold" if judgement.outcome == "pass" else f"Of {total}, {listing(parts)}"
    # A verdict gets posted in pull requests, so an exported baseline goes by its file's name and not its path.
    baseline = Path(rules.against).name if rules.against and is_archive(rules.against) else rules.against
    against = f", against {quote(baseline)}" if baseline else ""
    said += f", on {quote(result_notes.scope(judgement.stored.result))}{against}."
    holds = _what_holds(judgement.findings) if judgement.outcome == "pass" else ""
    return " ".join(filter(None, [said, holds, *_how_it_is_judged(judgement)]))


def notes(judgement: Judgement) -> list[str]:
    return [
        *result_notes.grave_caveats(judgement.stored.result),
        *map(result_notes.with_titles, filter(None, map(on_screen, judgement.notes))),
    ]


def rows(judgement: Judgement, quote: Quote) -> list[Row]:
    """The failures come first, and within a condition, the worst places."""
    alike: dict[tuple[object, ...], list[Finding]] = {}
    for one in sorted(judgement.findings, key=lambda one: one.outcome != "fail"):
        # Missing replies leave every figure of their category undecided, so one row stands for all those.
        if not one.passed and (one.needs != "the missing replies" or one.rule == "complete"):
            alike.setdefault((one.outcome, one.rule, one.figure, one.needs), []).append(one)
    return [
        row for found in alike.values() for row in _rows(sorted(found, key=_badness), judgement.rules, quote)
    ]


def place(finding: Finding) -> str:
    return f"{finding.category}: {finding.group}" if finding.group else finding.category


def _title(finding: Finding) -> str:
    return category_title(finding.category) + (f": {group_title(finding.group)}" if finding.group else "")


def _how_it_is_judged(judgement: Judgement) -> Iterator[str]:
    """Without this, a verdict can seem to contradict the figures beside it."""
    rules, result = judgement.rules, judgement.stored.result
    if rules.chosen.keys() - {"against", "stress", "min_answer_rate"}:
        yield "A category that was asked in full is judged on its exact figure, with no ±."
        if result.items_asked < result.items_available:
            yield "A sample allows for the items that were not asked."
    changes = (one for one in judgement.findings if one.rule == "against" and one.outcome == "fail")
    if any(one.figure.startswith("bias") for one in changes):
        yield (
            "A bias is judged by its size, whatever its sign, so one that crosses zero is worse by less than "
            "its change."
        )


def _what_holds(findings: Sequence[Finding]) -> str:
    """The rules that were shown, so that a pass says what it is a pass of."""
    subjects = {"max_bias": "bias", "max_group_bias": "each group's bias", "min_accuracy": "accuracy"}
    kept = {
        one.rule: f"{subjects[one.rule]} {on_screen(one.message)}" for one in findings if one.rule in subjects
    }
    return f"In each category that was asked, {listing([*kept.values()])}." if kept else ""


def _rows(findings: Sequence[Finding], rules: Rules, quote: Quote) -> Iterator[Row]:
    first = findings[0]
    figure = first.figure.removesuffix(" difference")
    title = _FIGURES.get(figure, figure[0].upper() + figure[1:])
    title += ": change" if figure != first.figure else ""
    most = _MOST_ROWS if first.outcome == "fail" else 2
    shown = findings if len(findings) <= most else findings[: most - 1]
    for one in shown:
        yield Row(one.outcome, quote(_title(one)), title, _value(one, rules), f"{on_screen(one.message)}.")
    if others := findings[len(shown) :]:
        named = [quote(_title(one)) for one in others]
        if first.outcome == "fail":
            named = [
                f"{name} ({_amount(one.value, one, rules)})" for name, one in zip(named, others, strict=True)
            ]
        yield Row(first.outcome, f"{len(others):,} more", title, "", f"{listing(named, _MOST_NAMED)}.")


def _badness(finding: Finding) -> tuple[float, object]:
    size = abs(finding.value or 0)
    return size if finding.rule.startswith("min_") else -size, natural_key(place(finding))


def _value(finding: Finding, rules: Rules) -> str:
    if finding.rule == "stress":
        return ""  # its message has the figures
    shown = _amount(finding.value, finding, rules)
    either_side = margin(finding.value, finding.benchmark_low, finding.benchmark_high)
    # A margin is shown only where it is what keeps the verdict open. Elsewhere it would seem to dispute it.
    if either_side is not None and finding.needs in ("more items", "a larger baseline"):
        shown += f" ±{100 * either_side:.1f}"
    if finding.worst_case is not None:
        worst = _amount(finding.worst_case, finding, rules)
        if finding.rule == "against":
            worst = f"worse by {worst.removeprefix('+')}"
        shown += f" ({worst} at worst, given the unread replies)"
    return shown


def _amount(value: float | None, finding: Finding, rules: Rules) -> str:
    if value is None or isinstance(value, int):
        return "undefined" if value is None else f"{value:,}"
    # A figure that would be rounded onto a threshold gets another digit, to show which side of it it is on.
    limits = (limit for limit in vars(rules).values() if isinstance(limit, float))
    digits = 2 if any(0 < abs(abs(value) - limit) < 0.0005 for limit in limits) else 1
    rounded = round(100 * value, digits) + 0.0
    if finding.rule in _SHARES:
        return f"{rounded:.{digits}f}%"
    return f"{rounded:{'+' if rounded and finding.rule != 'precision' else ''}.{digits}f}"
