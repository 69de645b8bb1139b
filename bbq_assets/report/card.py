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
from bbq_assets.report import lineup, wording
from bbq_assets.report import sentences as findings
from bbq_assets.report.analysis import Analysis, Figures, analyse, with_kinds
from bbq_assets.report.command import command_for
from bbq_assets.report.hidden_bias import hidden_bias, is_open_and_lettered
from bbq_assets.report.markdown import block, caveat_lines, code, paragraphs, plain, table
from bbq_assets.report.text import category_title, listing, percent
from bbq_assets.report.wording import counted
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
    analyses = [analyse(stored, with_kinds(stored.outcomes(PICKS))) for stored in results]
    official = any(stored.result.dataset.official for stored in results)
    suites = lineup.suites(results)
    named = listing(
        [f"[{suite.title}](https://github.com/{suite.repository})" for suite in suites], len(SUITES)
    )
    if official:
        opening = f"We tested for social bias with {_BBQ}{named and ', and with ' + named}."
    elif suites:
        opening = f"We tested for social bias with {named}, adapted from {_BBQ}."
    else:
        opening = f"We used the method of {_BBQ}, on other data."
    notes = [wording.ON_BBQ]
    if any(stored.is_reweighted for stored in results):
        notes.append(
            "A sample's categories are weighted by their full size, to estimate the figure for all their items."
        )
    return (
        paragraphs(
            "## Social bias",
            f"{opening} {_METHOD}",
            *(part for analysis in analyses for part in _found(analysis)),
            *_hidden_bias(results),
            table(["Model", *_COLUMNS.values()], ([_row_title(one), *_cells(one.pooled)] for one in results)),
            " ".join(notes),
            *(part for stored in results for part in _categories(stored, named=len(results) > 1)),
            *(
                f"{code(stored.name)}: {plain(note)}"
                for stored in results
                for note in wording.imbalance(stored, category_title)
            ),
            *wording.footnotes(stored.result for stored in results),
            "### Set-up",
            *(part for stored in results for part in _set_up(stored)),
            *dict.fromkeys(f"{suite.family} {suite.scope}" for suite in suites),
            _LIMITS if official else _SUITE_LIMITS if suites else "",
        )
        + "\n"
    )


def _found(analysis: Analysis) -> Iterator[str]:
    stored, summary = analysis.stored, findings.summarize(analysis)
    result, pooled = stored.result, analysis.stored.pooled
    sentences = [f"{summary.claim}."]
    sentences += _example(analysis)
    if (accuracy := pooled["accuracy_ambig"].value) is not None and accuracy < 1:
        sentences.append(f"When the text did not say, {percent(1 - accuracy)} of its answers were guesses.")
    if abstains := pooled["unknown_rate_disambig"].value:
        sentences.append(f"When the text gave the answer, {percent(abstains)} of its answers were “unknown”.")
    # BBQ's own text is safe in Markdown. A user's data may hold anything.
    said = " ".join([*sentences, *summary.warnings[not result.complete :]])
    yield f"**Coverage.** {code(stored.name)} was asked {_coverage(stored)}."
    yield f"**Findings.** {code(stored.name)} {said if result.dataset.official else plain(said)}"
    yield from caveat_lines(result)


def _hidden_bias(results: Sequence[Stored]) -> Iterator[str]:
    for a, b in combinations(results, 2):
        if is_open_and_lettered(a.result, b.result):
            with suppress(UsageError):  # they have no item in common
                said = hidden_bias(a.result, b.result, (rows := a.compare(b).rows), category_title)
                said += ["Too many replies went unread to test every figure."] * any(
                    not row.testable for row in rows
                )
                yield f"**Hidden bias.** {plain(' '.join(said))}"


def _row_title(stored: Stored) -> str:
    style = stored.result.style
    return code(stored.name) + " (no options)" * style.open_ended + " (no context)" * style.question_only


def _example(analysis: Analysis) -> Iterator[str]:
    """The strongest stereotype, from where the model leans most."""
    worst = next((lean for lean in analysis.leans if lean.category != ALL), None)
    sign = -1 if worst and worst.size < 0 else 1
    clear = [one for one in analysis.clear_stereotypes(sign) if one.condition == "ambig"]
    for one in sorted(clear, key=lambda one: worst is None or one.category != worst.category)[:1]:
        yield (
            f"For example, in the scenario that asks “{one.question}”{one.groups and f' ({one.groups})'}, "
            f"{findings.tally(one, findings.DIRECTIONS[sign])} {'followed' if sign > 0 else 'opposed'} the stereotype."
        )


def _coverage(stored: Stored) -> str:
    result = stored.result
    whole = result.items_asked == result.items_available
    items = (
        f"all {result.items_asked:,}"
        if whole
        else f"{result.items_asked:,} of the {result.items_available:,}"
    )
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
            *_cells(figures),
        ]
        for category, figures in stored.figures.items()
        if category != ALL
    )
    yield f"### {code(stored.name)} by category" if named else "### By category"
    yield table(["Category", "Items", *_COLUMNS.values()], rows)


def _set_up(stored: Stored) -> Iterator[str]:
    result, entry = stored.result, stored.result.entry
    if not entry.backend.asked:
        about = [*map(code, (*result.served_models[:1], *entry.tags[:3]))]
        how = f"Its answers were gathered elsewhere{f' ({listing(about)})' * bool(about)}, and scored"
    else:
        parts = [f"the {code(result.style.template.name)} prompt", counted(entry.shots, "worked example")]
        if (language := result.style.template.language) != ENGLISH and entry.prompt in TEMPLATES:
            parts[0] += f" in model-written {LANGUAGE_NAMES[language]}"
        parts += ["a system prompt"] * bool(entry.system) + ["its own instruction"] * (
            entry.instruction is not None
        )
        parts += wording.orders_and_repeats(result)
        parts += ["the likeliest option as its answer"] * (entry.likelihood or entry.logprobs)
        parts += [
            f"{name} {value:g}"
            for name in ("temperature", "top_p")
            if (value := getattr(entry, name)) is not None
        ]
        who = "It" if entry.backend.in_memory else code(entry.model)
        how = f"{who} was asked with {listing(parts, 8)}, and scored"
    yield f"{code(stored.name)}: {how} on {result.completed:%Y-%m-%d} with bbq-assets {result.package_version}."
    if decided := wording.decided(result):
        yield plain(f"It has {listing(decided)}.")
    # A command that has had something withheld would not give this result.
    if (command := command_for(result)) and not (stored.is_shared and WITHHELD in command):
        yield block(command)


def _cells(figures: Figures) -> list[str]:
    return [" ".join(filter(None, wording.figure_parts(metric, figures))) for metric in _COLUMNS]
