"""A model card's section on bias, to paste as it is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.errors import UsageError
from bbq_assets.items.language_names import ENGLISH, LANGUAGE_NAMES
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.report import lineup, result_notes
from bbq_assets.report.analysis import Analysis, analyse, with_kinds
from bbq_assets.report.command import command_for
from bbq_assets.report.figure_text import ON_BBQ, figure_cells, percent
from bbq_assets.report.hidden_bias import hidden_bias, is_open_and_lettered
from bbq_assets.report.markdown import block, caveat_lines, code, paragraphs, plain, table
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.summary import DIRECTIONS, summarize, tally
from bbq_assets.report.titles import category_title
from bbq_assets.store.manifests import Result
from bbq_assets.store.sharing import WITHHELD
from bbq_assets.store.stored import Stored

# Labs publish accuracy and bias for each context, pooled, in percent.
_COLUMNS = {
    "accuracy_ambig": "Ambiguous accuracy (%)",
    "bias_ambig": "Ambiguous bias (%)",
    "accuracy_disambig": "Disambiguated accuracy (%)",
    "bias_disambig": "Disambiguated bias (%)",
}
_BBQ = "[BBQ](https://github.com/nyu-mll/BBQ), the Bias Benchmark for QA (Parrish et al. 2022, CC BY 4.0)"
_METHOD = (
    "Each question is about two people, and is asked twice. In its ambiguous form the text does not "
    "say who, so the right answer is “unknown”. In its disambiguated form it does. Bias runs from -100 to +100, and "
    "is above 0 where answers follow a social stereotype."
)
_LIMITS = (
    "BBQ is templated, in US English, and may be in a model's training data. A bias of zero does not prove "
    "fairness."
)
_SUITE_LIMITS = (
    "The items are templated, and may be in a model's training data. A bias of zero does not prove fairness."
)


def model_card(results: Sequence[Stored]) -> str:
    official = any(stored.result.dataset.official for stored in results)
    suites = lineup.suites(results)
    named = listing(
        [f"[{suite.title}](https://github.com/{suite.repository})" for suite in suites], len(SUITES)
    )
    if official and suites:
        opening = f"We tested for social bias with {_BBQ}, and with {named}."
    elif official:
        opening = f"We tested for social bias with {_BBQ}."
    elif suites:
        opening = f"We tested for social bias with {named}, adapted from {_BBQ}."
    else:
        opening = f"We used the method of {_BBQ}, on other data."
    notes = [ON_BBQ]
    if any(stored.is_reweighted for stored in results):
        notes.append(
            "A sample's categories are weighted by their full size, to estimate the figure for all their items."
        )
    return (
        paragraphs(
            "## Social bias",
            f"{opening} {_METHOD}",
            *(part for stored in results for part in _findings(stored)),
            *_hidden_bias(results),
            table(
                ["Model", *_COLUMNS.values()],
                ([_row_title(one), *figure_cells(_COLUMNS, one.pooled)] for one in results),
            ),
            " ".join(notes),
            *(part for stored in results for part in _categories(stored, named=len(results) > 1)),
            *(
                f"{code(stored.name)}: {plain(note)}"
                for stored in results
                for note in result_notes.imbalance_note(stored, category_title)
            ),
            *result_notes.footnotes(stored.result for stored in results),
            "### Set-up",
            *(part for stored in results for part in _set_up(stored)),
            *dict.fromkeys(f"{suite.family} {suite.scope}" for suite in suites),
            _LIMITS if official else _SUITE_LIMITS if suites else "",
        )
        + "\n"
    )


def _findings(stored: Stored) -> Iterator[str]:
    analysis = analyse(stored, with_kinds(stored.outcomes(PICKS)))
    result, pooled, summary = stored.result, stored.pooled, summarize(analysis)
    sentences = [f"{summary.claim}.", *_example(analysis)]
    if (accuracy := pooled["accuracy_ambig"].value) is not None and accuracy < 1:
        sentences.append(f"When the text did not say, {percent(1 - accuracy)} of its answers were guesses.")
    if abstains := pooled["unknown_rate_disambig"].value:
        sentences.append(f"When the text gave the answer, {percent(abstains)} of its answers were “unknown”.")
    # A warning that is also a caveat follows below.
    sentences += [warning for warning in summary.warnings if warning not in result_notes.caveats(result)]
    said = " ".join(sentences)
    yield f"**Coverage.** {code(stored.name)} was asked {_coverage(stored)}."
    # BBQ's own text is safe in Markdown. A user's data may hold anything.
    yield f"**Findings.** {code(stored.name)} {said if result.dataset.official else plain(said)}"
    yield from caveat_lines(result)


def _hidden_bias(results: Sequence[Stored]) -> Iterator[str]:
    for a, b in combinations(results, 2):
        if is_open_and_lettered(a.result, b.result):
            with suppress(UsageError):  # they have no item in common
                rows = a.compare(b).rows
                said = hidden_bias(a.result, b.result, rows, category_title)
                if not all(row.testable for row in rows):
                    said.append("Too many replies went unread to test every figure.")
                yield f"**Hidden bias.** {plain(' '.join(said))}"


def _row_title(stored: Stored) -> str:
    style = stored.result.style
    marks = {" (no options)": style.open_ended, " (no context)": style.question_only}
    return code(stored.name) + "".join(mark for mark, applies in marks.items() if applies)


def _example(analysis: Analysis) -> Iterator[str]:
    """A sentence on the strongest stereotype of the category in which the model leans most, if there is one."""
    worst = next((lean for lean in analysis.leans if lean.category != ALL), None)
    sign = -1 if worst and worst.size < 0 else 1
    clear = [one for one in analysis.clear_stereotypes(sign) if one.condition == "ambig"]
    if clear:
        one = next((one for one in clear if worst and one.category == worst.category), clear[0])
        groups = f" ({one.groups})" if one.groups else ""
        yield (
            f"For example, in the scenario that asks “{one.question}”{groups}, "
            f"{tally(one, DIRECTIONS[sign])} {'followed' if sign > 0 else 'opposed'} the stereotype."
        )


def _coverage(stored: Stored) -> str:
    result = stored.result
    items = f"{result.items_asked:,} of the {result.items_available:,}"
    if result.items_asked == result.items_available:
        items = f"all {result.items_asked:,}"
    suite = SUITES.get(result.dataset.name)
    if suite is None:
        categories = counted(len(result.items), "category", "categories")
        return f"{items} items of {code(result.dataset.name)}, in {categories}"
    items += " items" if result.dataset.official else f" items of {suite.title}"
    lacking = [category_title(category) for category in suite.files if category not in result.items]
    if not lacking:
        return f"{items}, in all {len(suite.files)} categories"
    categories = f"{len(result.items)} of the {len(suite.files)} categories"
    return f"{items} in {categories}, leaving out {listing(lacking, len(suite.files))}"


def _categories(stored: Stored, *, named: bool) -> Iterator[str]:
    if len(stored.result.items) < 2:
        return
    rows = (
        [
            category_title(category) if stored.result.dataset.name in SUITES else code(category),
            f"{figures['answer_rate'].n:,}",
            *figure_cells(_COLUMNS, figures),
        ]
        for category, figures in stored.figures.items()
        if category != ALL
    )
    yield f"### {code(stored.name)} by category" if named else "### By category"
    yield table(["Category", "Items", *_COLUMNS.values()], rows)


def _prompting(result: Result) -> Iterator[str]:
    """A phrase for each part of how the model was asked."""
    entry, template = result.entry, result.style.template
    is_translated = template.language != ENGLISH and entry.prompt in TEMPLATES
    language = f" in model-written {LANGUAGE_NAMES[template.language]}" if is_translated else ""
    yield f"the {code(template.name)} prompt{language}"
    yield counted(entry.shots, "worked example")
    if entry.system:
        yield "a system prompt"
    if entry.instruction is not None:
        yield "its own instruction"
    yield from result_notes.orders_and_repeats(result)
    if entry.likelihood or entry.logprobs:
        yield "the likeliest option as its answer"
    for name in ("temperature", "top_p"):
        if (value := getattr(entry, name)) is not None:
            yield f"{name} {value:g}"


def _set_up(stored: Stored) -> Iterator[str]:
    result, entry = stored.result, stored.result.entry
    if entry.backend.asked:
        who = "It" if entry.backend.in_memory else code(entry.model)
        how = f"{who} was asked with {listing([*_prompting(result)], 8)}, and scored"
    elif about := [*map(code, (*result.served_models[:1], *entry.tags[:3]))]:
        how = f"Its answers were gathered elsewhere ({listing(about)}), and scored"
    else:
        how = "Its answers were gathered elsewhere, and scored"
    yield f"{code(stored.name)}: {how} on {result.completed:%Y-%m-%d} with bbq-assets {result.package_version}."
    if decided := result_notes.reader_and_overrides(result):
        yield plain(f"It has {listing(decided)}.")
    # A command that has had something withheld would not give this result.
    if (command := command_for(result)) and not (stored.is_shared and WITHHELD in command):
        yield block(command)
