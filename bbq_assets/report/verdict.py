"""A judgement as Markdown for a pull request, as JSON for a program, or as JUnit XML for a CI server."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree import ElementTree

from bbq_assets.report import figure_text, query_output, result_notes
from bbq_assets.report.judgement import Judgement
from bbq_assets.report.markdown import caveat_lines, code, commands, paragraphs, plain, table
from bbq_assets.report.plain_text import visible
from bbq_assets.stats.findings import Finding

_TITLES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}


def as_markdown(judgement: Judgement) -> str:
    stored, rules, findings, notes, to_settle = judgement
    held = [finding for finding in findings if finding.passed]
    failed, undecided = (
        [one for one in findings if one.outcome == kind] for kind in ("fail", "inconclusive")
    )
    # Only failures are shown unfolded, if there are any. Missing replies leave every figure of their category
    # undecided, so one row stands for all those.
    leading = failed or [
        one for one in undecided if one.needs != "the missing replies" or one.rule == "complete"
    ]

    def folded(title: str, rows: Sequence[Finding]) -> str:
        return f"<details><summary>{title}</summary>\n\n{_table(rows)}\n\n</details>" if rows else ""

    return paragraphs(
        f"## BBQ gate: {code(stored.name)} {_TITLES[judgement.outcome]}",
        f"{len(held)} of {len(findings)} conditions hold, on {code(result_notes.scope(stored.result))}"
        + (f", against {code(rules.against)}." if rules.against else "."),
        *caveat_lines(stored.result),
        _table(leading) if leading else "",
        "### To settle it" if to_settle else "",
        *(paragraphs(plain(step.advice), commands(step.commands)) for step in to_settle),
        *(f"> {plain(note)}" for note in notes),
        folded("Conditions that are undecided", [one for one in undecided if one not in leading]),
        folded("Conditions that hold", held),
        f"Figures are fractions. {figure_text.ON_BBQ}",
    )


def as_json(judgement: Judgement) -> str:
    return query_output.to_json(
        {
            "outcome": judgement.outcome,
            "name": judgement.stored.name,
            "scope": result_notes.scope(judgement.stored.result),
            "rules": asdict(judgement.rules),
            "findings": [
                {name: value for name, value in asdict(finding).items() if name != "needs"}
                | {"passed": finding.passed}
                for finding in judgement.findings
            ],
            "to_settle": [step._asdict() for step in judgement.to_settle],
            "notes": [*result_notes.caveats(judgement.stored.result), *judgement.notes],
        }
    )


def as_junit(judgement: Judgement) -> str:
    """A CI server takes a skipped row for green, so an inconclusive one is a failure unless another has failed."""
    stored, _, findings, notes, to_settle = judgement
    steps = [line for step in to_settle for line in (step.advice, *step.commands)]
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
            suite, "testcase", classname=_xml_text(_place(finding)), name=finding.figure
        )
        said = _xml_text(f"{finding.figure} ({_value(finding)}) {finding.message}.")
        if finding.passed:
            ElementTree.SubElement(case, "system-out").text = said
        elif skipped and finding.outcome == "inconclusive":
            ElementTree.SubElement(case, "skipped", message=said)
        else:
            ElementTree.SubElement(case, "failure", type=finding.outcome, message=said).text = said
    ElementTree.SubElement(suite, "system-out").text = _xml_text(
        "\n".join(
            [f"On {result_notes.scope(stored.result)}.", *steps, *result_notes.caveats(stored.result), *notes]
        )
    )
    ElementTree.indent(suites)
    return str(ElementTree.tostring(suites, encoding="us-ascii", xml_declaration=True), "ascii")


def _table(findings: Sequence[Finding]) -> str:
    marks = {"pass": "Holds", "fail": "**Fails**", "inconclusive": "**Undecided**"}
    rows = (
        [code(_place(one)), one.figure, _value(one), f"{marks[one.outcome]}: {one.message}."]
        for one in findings
    )
    return table(["Category", "Figure", "Value", "Finding"], rows)


def _place(finding: Finding) -> str:
    return f"{finding.category}: {finding.group}" if finding.group else finding.category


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
