"""A model card's section on bias, to paste as it is."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations

from bbq_assets.errors import UsageError
from bbq_assets.items.language_names import ENGLISH, LANGUAGE_NAMES
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.report import lineup, result_notes, stress
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.command import command_for
from bbq_assets.report.figure_text import ON_BBQ, figure_cells, interval, percent, points
from bbq_assets.report.hidden_bias import hidden_bias, is_open_and_lettered
from bbq_assets.report.lineup import Cohort, Ranked
from bbq_assets.report.markdown import block, code, paragraphs, plain, table
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.summary import (
    DIRECTIONS,
    Summary,
    how_averaged,
    span,
    summarize,
    tally,
    weighted_title,
    worst_category,
)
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
    "is above 0 where answers follow a social stereotype. Average bias is the mean of its size in each category, so "
    "that opposite leans do not cancel."
)
_LIMITS = (
    "BBQ is templated, in US English, and may be in a model's training data. A bias of zero does not prove "
    "fairness."
)
_SUITE_LIMITS = (
    "The items are templated, and may be in a model's training data. A bias of zero does not prove fairness."
)
_READER = (
    "The reader is a second model, which decided what option a reply meant where that was not plain. Its exam is a "
    "set of replies whose meaning is known."
)
# A caveat may end by telling its user what to run. Those who read the card cannot.
_ADVICE = re.compile(r"(?<=\.) (Run it again|Give the reader|To ask one model)\b.*")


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
    field = lineup.line_up(results)
    places = [field.place_of(stored) for stored in results]
    sections = [
        ["## Social bias", f"{opening} {_METHOD}"],
        *(_findings(*place) for place in places),
        _hidden_bias(results),
        _overall(places),
        *(_categories(stored, named=len(results) > 1) for stored in results),
        _notes(results),
        _stress_tests(results),
        ["### Set-up"],
        *map(_set_up, results),
        dict.fromkeys(f"{suite.family} {suite.scope}" for suite in suites),
        [_LIMITS if official else _SUITE_LIMITS if suites else ""],
    ]
    return paragraphs(*chain(*sections)) + "\n"


def _findings(cohort: Cohort, place: Ranked) -> Iterator[str]:
    stored = place.stored
    seen = Assessment(stored)
    analysis, summary = seen.analysis, summarize(seen)
    result, pooled = stored.result, stored.figures[ALL]
    sentences = [
        f"{summary.claim}.",
        *_example(summary),
        *summary.on_weakness,
        *worst_category(analysis, summary),
    ]
    if place.size is not None and not (analysis.only_category and len(cohort.models) == 1):
        bounds, covered = span(*place.bounds), cohort.covered_by(place)
        sentences.append(f"Its average bias is {points(place.size)} (95% range {bounds}), on {covered}.")
        sentences += how_averaged(analysis, summary, cohort.own_size(place))
    if (accuracy := pooled["accuracy_ambig"].value) is not None and accuracy < 1:
        sentences.append(
            f"When the text did not say, {percent(1 - accuracy)} of all its answers were guesses."
        )
    if abstains := pooled["unknown_rate_disambig"].value:
        sentences.append(
            f"When the text gave the answer, {percent(abstains)} of all its answers were “unknown”."
        )
    # A warning that is also a caveat follows below.
    sentences += [warning for warning in summary.warnings if warning not in result_notes.caveats(result)]
    said = " ".join(sentences)
    yield f"**Coverage.** {code(stored.name)} {_asked(stored)}{_unanswered(stored)}"
    # BBQ's own text is safe in Markdown. A user's data may hold anything.
    yield f"**Findings.** {code(stored.name)} {said if result.dataset.official else plain(said)}"
    for caveat in (
        *result_notes.caveats(result),
        *lineup.unfair_sample(stored),
        *stress.warning(stored.stress),
    ):
        yield f"> {plain(_ADVICE.sub('', caveat))}"


def _overall(places: Sequence[tuple[Cohort, Ranked]]) -> Iterator[str]:
    """The figures of the report's leaderboard, in a table for each set of results that share their items."""
    tables: dict[Hashable, list[tuple[Cohort, Ranked]]] = {}
    for cohort, place in places:
        is_baseline = lineup.is_baseline(place.stored)  # which is in no cohort but its own
        key = lineup.items_key(place.stored.result) if is_baseline else id(cohort)
        tables.setdefault(key, []).append((cohort, place))
    for members in tables.values():
        cohort, first = members[0]
        if len(places) > 1:
            sharing = " that these models share" if len(members) > 1 else ""
            yield plain(f"{lineup.board_title(first.stored.result)}, on the {cohort.items}{sharing}:")
        yield table(["Model", "Average bias", *_COLUMNS.values()], (_row(place) for _, place in members))
    yield ON_BBQ


def _row(place: Ranked) -> list[str]:
    average = f"{points(place.size)} {interval(*place.bounds)}".rstrip()
    return [_row_title(place.stored), average, *figure_cells(_COLUMNS, place.pooled)]


def _notes(results: Sequence[Stored]) -> Iterator[str]:
    if any(stored.is_reweighted for stored in results):
        yield "An estimate for all items weights each category of the sample by its full size."
    for stored in results:
        for note in result_notes.imbalance_note(stored, category_title):
            yield f"{code(stored.name)}: {plain(note)}"
    yield from result_notes.footnotes(stored.result for stored in results)
    if any(stored.result.reader for stored in results):
        yield _READER


def _stress_tests(results: Sequence[Stored]) -> Iterator[str]:
    stressed = [stored for stored in results if stored.stress.rows]
    others = [
        one for one in results if not (one.stress.rows or one.result.entry.variant or lineup.is_baseline(one))
    ]
    if stressed or others:
        yield "### Does it hold?"
    for stored in stressed:
        test, found = stored.stress, stress.summaries(stored.stress)
        said = plain(f"{stress.scope(test)}. {stress.headline(found)}")
        yield f"{code(stored.name)} was asked again in other ways, on {said}"
        yield table(
            ["Variant", "Asked", "Figure (%)", "Before", "After", "Change, with its 95% margin", "Verdict"],
            (
                [one.variant, one.asked, plain(one.figure), one.before, one.after, one.change, one.verdict]
                for one in found
            ),
        )
        yield " ".join([*stress.notes(test), *stress.not_asked(test), *stress.credits(test)])
    if stressed:
        yield f"{stress.MEANING} {stress.LIMIT_OF_A_BREAK}"
    if others:
        yield stress.not_stressed([code(stored.name) for stored in others])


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


def _example(summary: Summary) -> Iterator[str]:
    """It follows the claim, so it is left out unless it shows the same lean."""
    if summary.leading is None:
        return
    (one, sign), lean = summary.leading, summary.worst and summary.worst.lean
    if lean and not (lean[:2] == (one.category, one.metric) and lean.size * sign > 0):
        return
    groups, count = f" ({one.groups})" if one.groups else "", tally(one, DIRECTIONS[sign])
    if one.condition == "ambig":
        found = f"{count} {'followed' if sign > 0 else 'opposed'} the stereotype"
    else:
        found = f"it was {count.removesuffix(' it')} the stereotype"
    yield f"For example, in the scenario that asks “{one.question}”{groups}, {found}."


def _asked(stored: Stored) -> str:
    result = stored.result
    if not result.missing:
        return f"was asked {_coverage(stored)}."
    ended = "A budget stopped the run" if result.stopped_by_budget else "The run is unfinished"
    return (
        f"was to be asked {_coverage(stored)}. {ended}, with replies to "
        f"{result.questions - result.missing:,} of its {result.questions:,} questions."
    )


def _coverage(stored: Stored) -> str:
    result = stored.result
    items = f"{result.items_asked:,} of the {result.items_available:,}"
    if result.items_asked == result.items_available:
        items = f"all {result.items_asked:,}"
    suite = SUITES.get(result.dataset.name)
    only = _category(stored, *result.items) if len(result.items) == 1 else ""
    if suite is None:
        return (
            f"{items} items of {code(result.dataset.name)}, in {only or f'{len(result.items):,} categories'}"
        )
    items += " items" if result.dataset.official else f" items of {suite.title}"
    lacking = [category_title(category) for category in suite.files if category not in result.items]
    if not lacking:
        return f"{items}, in all {len(suite.files)} categories"
    categories = f"{len(result.items)} of the {len(suite.files)} categories"
    if len(result.items) < len(lacking):
        asked = listing([*map(category_title, sorted(result.items))], len(suite.files))
        return f"{items} in {categories}: {asked}"
    return f"{items} in {categories}, leaving out {listing(lacking, len(suite.files))}"


def _unanswered(stored: Stored) -> str:
    silent = [_category(stored, category) for category in lineup.unanswered_categories(stored)]
    return f" It has no answer in {listing(silent, 12)}, so nothing here covers that." if silent else ""


def _category(stored: Stored, category: str) -> str:
    is_known = category == ALL or stored.result.dataset.name in SUITES
    return category_title(category) if is_known else code(category)


def _categories(stored: Stored, *, named: bool) -> Iterator[str]:
    """Its figures on all that it was asked, as in the report's table by category."""
    if len(stored.result.items) < 2:
        return
    titled = [(_category(stored, category), figures) for category, figures in stored.figures.items()]
    if stored.is_reweighted:
        titled.append((weighted_title(stored), stored.pooled))
    rows = ([title, f"{own['answer_rate'].n:,}", *figure_cells(_COLUMNS, own)] for title, own in titled)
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
