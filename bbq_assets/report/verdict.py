"""A judgement as Markdown for a pull request, as JSON for a program, or as JUnit XML for a CI server."""

from collections import Counter
from dataclasses import asdict
from xml.etree import ElementTree

from bbq_assets.report import open_conditions, query_output, result_notes
from bbq_assets.report.judgement import Judgement
from bbq_assets.report.markdown import code, commands, paragraphs, plain, table
from bbq_assets.report.plain_text import visible
from bbq_assets.stats.findings import Finding


def as_markdown(judgement: Judgement) -> str:
    rows = [
        [row.place, row.figure, row.value, f"**{open_conditions.MARKS[row.outcome]}**: {row.message}"]
        for row in open_conditions.rows(judgement, code)
    ]
    return paragraphs(
        f"## BBQ gate: {code(judgement.stored.name)} {open_conditions.TITLES[judgement.outcome]}",
        open_conditions.tally(judgement, code),
        table(open_conditions.HEADER, rows) if rows else "",
        *(f"> {plain(note)}" for note in open_conditions.notes(judgement)),
        "### To settle it" if judgement.to_settle else "",
        *(
            paragraphs(plain(result_notes.with_titles(step.advice)), commands(step.commands))
            for step in judgement.to_settle
        ),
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
            suite, "testcase", classname=_xml_text(open_conditions.place(finding)), name=finding.figure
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
