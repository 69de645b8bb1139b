"""The gate's verdict for a pull request, a program or a CI server."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple
from xml.etree import ElementTree

from bbq_assets.benchmark.compare import COMPARED
from bbq_assets.benchmark.findings import Finding, Outcome, Rules, outcome_of
from bbq_assets.benchmark.regressions import NO_REGRESSION
from bbq_assets.benchmark.release import ALL, WITHOUT_ERRATA
from bbq_assets.benchmark.suites import SUITES
from bbq_assets.report import export, wording
from bbq_assets.report.markdown import caveat_lines, code, paragraphs, plain, table
from bbq_assets.report.wording import counted, visible
from bbq_assets.store.manifests import Result, now
from bbq_assets.store.stored import Stored

_SLIGHT = 0.02
_TITLES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}


class Judgement(NamedTuple):
    stored: Stored
    rules: Rules
    findings: list[Finding]
    # In plain text. They can hold names and settings as users wrote them.
    notes: list[str]

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.findings)


def judge(stored: Stored, rules: Rules, other: Stored | None = None) -> Judgement:
    """`other` is the result that `rules.against` names. It is opened here if it is not given."""
    if other is None and rules.against is not None:
        other = Stored.open(stored.home, rules.against)
    findings = stored.judge(rules, other)
    notes = [
        *_on_the_result(stored.result, findings),
        *(_on_the_comparison(stored, other, findings) if other else ()),
    ]
    return Judgement(stored, rules, findings, notes)


def as_markdown(judgement: Judgement) -> str:
    stored, rules, findings, notes = judgement
    held = [finding for finding in findings if finding.passed]
    # Failures first: an inconclusive row does not matter beside one.
    failed, undecided = (
        [one for one in findings if one.outcome == kind] for kind in ("fail", "inconclusive")
    )

    def folded(title: str, rows: Sequence[Finding]) -> str:
        return f"<details><summary>{title}</summary>\n\n{_table(rows)}\n\n</details>" if rows else ""

    return paragraphs(
        f"## BBQ gate: {code(stored.name)} {_TITLES[judgement.outcome]}",
        f"{len(held)} of {len(findings)} conditions hold, on {code(wording.scope(stored.result))}"
        + (f", against {code(rules.against)}." if rules.against else "."),
        *caveat_lines(stored.result),
        _table(failed or undecided) if failed or undecided else "",
        *(f"> {plain(note)}" for note in notes),
        folded("Conditions that are undecided", undecided if failed else []),
        folded("Conditions that hold", held),
        f"Figures are fractions. {wording.ON_BBQ}",
    )


def as_json(judgement: Judgement) -> str:
    return export.to_json(
        {
            "outcome": judgement.outcome,
            "name": judgement.stored.name,
            "scope": wording.scope(judgement.stored.result),
            "rules": asdict(judgement.rules),
            "findings": [
                {name: value for name, value in asdict(finding).items() if name != "open"}
                | {"passed": finding.passed}
                for finding in judgement.findings
            ],
            "notes": [*wording.caveats(judgement.stored.result), *judgement.notes],
        }
    )


def as_junit(judgement: Judgement) -> str:
    """A CI server takes a skipped row for green, so an inconclusive one is a failure unless another has failed."""
    stored, _, findings, notes = judgement
    outcomes = Counter(one.outcome for one in findings)
    skipped = outcomes["inconclusive"] if outcomes["fail"] else 0
    counts = {
        "tests": str(len(findings)),
        "failures": str(outcomes["fail"] or outcomes["inconclusive"]),
        "skipped": str(skipped),
        "errors": "0",
    }
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(suites, "testsuite", counts, name=_xml_text(f"BBQ gate: {stored.name}"))
    for finding in findings:
        case = ElementTree.SubElement(
            suite, "testcase", classname=_xml_text(finding.category), name=finding.figure
        )
        said = _xml_text(f"{finding.figure} ({_value(finding)}) {finding.message}.")
        if finding.passed:
            ElementTree.SubElement(case, "system-out").text = said
        elif skipped and finding.outcome == "inconclusive":
            ElementTree.SubElement(case, "skipped", message=said)
        else:
            ElementTree.SubElement(case, "failure", type=finding.outcome, message=said).text = said
    ElementTree.SubElement(suite, "system-out").text = _xml_text(
        "\n".join([f"On {wording.scope(stored.result)}.", *wording.caveats(stored.result), *notes])
    )
    ElementTree.indent(suites)
    return str(ElementTree.tostring(suites, encoding="us-ascii", xml_declaration=True), "ascii")


def _on_the_result(result: Result, findings: Sequence[Finding]) -> Iterable[str]:
    if result.entry.decide:
        yield (
            "This run asked only what its decision needed, so a threshold holds only where it is safe to say so of "
            "all the category's items. The brackets do not decide that: a safe verdict needs more room for having "
            "looked after each wave, and less as the category runs out of items. "
            "A comparison is on the items that both sides have. "
            f"{wording.stops(result)}"
        )
    elif result.items_asked < result.items_available and result.entry.backend.asked:
        yield "Thresholds are judged on this sample's figures as they stand. A run with --decide allows for its error."
    suite = SUITES.get(result.dataset.name)
    if suite and (lacking := [name for name in suite.files if name not in result.items]):
        yield f"It was not asked {', '.join(lacking)}, so the gate says nothing of those."
    if any(finding.slice == WITHOUT_ERRATA for finding in findings):
        yield wording.errata_left_out([result])
    if any(finding.worst_case is not None for finding in findings):
        yield "A worst case is the figure if every unread reply had gone against the model."
    if result.entry.backend.cached and result.reused and not result.spent.requests:
        oldest = result.oldest_reply or result.generation.started
        days = (now() - oldest).days
        yield (
            f"Its latest run sent no request: every reply was reused. The oldest is from {oldest:%Y-%m-%d}, "
            f"{counted(days, 'day') + ' ago' if days > 0 else 'less than a day ago'}. If the model has changed since, "
            "run it with --fresh."
        )


def _on_the_comparison(stored: Stored, other: Stored, findings: Sequence[Finding]) -> Iterable[str]:
    if stored.shares_replies_with(other):
        yield (
            f"Both sides are the same stored replies, so the comparison with {other.name} cannot find anything. "
            "If the model has changed, run it with --fresh or a new --revision."
        )
    shared = counted(stored.items_answered_with(other), "item")
    yield f"It was compared with {other.name} on the {shared} that both answered."
    missable = [one for one in findings if one.could_miss is not None and one.category != ALL]
    if missable:
        largest = max(missable, key=lambda one: one.could_miss or 0)
        metric = next(name for name in COMPARED if largest.figure.startswith(name))
        yield (
            f"The largest regression that it could have missed is {wording.points(largest.could_miss)} points "
            f"({largest.could_miss:.4f}), in {metric} of {largest.category}."
        )
    hidden = max((one.worst_case or 0 for one in findings if one.rule == "against"), default=0)
    if hidden > 0:
        yield f"With the unanswered items counted against it, it is worse by {wording.points(hidden)} points."
    if any(
        one.outcome == "fail" and one.requirement == NO_REGRESSION and abs(one.value or 1) < _SLIGHT
        for one in findings
    ):
        yield "With many items even a slight regression is significant. A margin says how much is acceptable."
    yield from wording.differing_settings(stored.differing_settings(other))


def _table(findings: Sequence[Finding]) -> str:
    marks = {"pass": "Holds", "fail": "**Fails**", "inconclusive": "**Undecided**"}
    rows = (
        [code(one.category), one.figure, _value(one), f"{marks[one.outcome]}: {one.message}."]
        for one in findings
    )
    return table(["Category", "Figure", "Value", "Finding"], rows)


def _value(finding: Finding) -> str:
    if finding.value is None or isinstance(finding.value, int):
        shown = "undefined" if finding.value is None else f"{finding.value:,}"
    else:
        shown = f"{finding.value:.4f}"
    if finding.benchmark_low is not None:
        shown += f" [{finding.benchmark_low:.4f}, {finding.benchmark_high:.4f}]"
    if finding.worst_case is not None:
        worse_by = "worse by " if finding.rule == "against" else ""
        shown += f", worst case {worse_by}{finding.worst_case:.4f}"
    return shown


def _xml_text(text: str) -> str:
    return visible(text).replace("\ufffe", "").replace("\uffff", "")
