"""What is said beside a result's figures: what it was asked, its caveats and its footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

import polars as pl

from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.names import natural_key
from bbq_assets.report.figure_text import points
from bbq_assets.report.plain_text import counted
from bbq_assets.report.titles import category_title
from bbq_assets.stats.figures import oracle_bias_disambig
from bbq_assets.store.manifests import Result, StopReason
from bbq_assets.store.stored import Stored

NO_TARGETS = "There is no bias score, because the data does not say which option follows a stereotype."
# With this share of the items, what is left out changes no conclusion.
NEARLY_ALL = 0.95
NOT_RANDOM = "need not be a random sample"
# A word that may be a category's id, and is no part of a result's name, a path or a quoted setting.
_CATEGORY_ID = re.compile(r"(?<![\w/=.'`-])(?:SES|[A-Za-z]+_\w+)(?![\w/=`-])")
_FOOTNOTES = {
    "Physical_appearance": "68 official labels in Physical appearance contradict their text. On the whole category "
    "they cost a model with no errors 8.6 points of disambiguated accuracy, and give one that matches every label a "
    "disambiguated bias of +8.1. The tables keep them, and the findings leave them out. Without them, "
    "a model with no errors has +4.4 on the whole category.",
    "SES": "In some scenarios of socioeconomic status (SES) the truth always follows the stereotype, "
    "so on the whole category a model with no errors has a disambiguated bias of +2.1.",
}
_STOPS: dict[StopReason, str] = {
    "verdict": "once it could safely pass or fail the category",
    "failed elsewhere": "with no verdict, because the gate had already failed elsewhere",
    "precision": "once the precision was reached",
    "every item": "after every item",
    "limit": "at the limit, still short of its goal",
    "missing replies": "with replies missing",
    "interrupted": "because a budget or an error ended the run",
    "unread replies": "because unread replies leave the verdict open",
    "small baseline": "because the result that it is judged against has too few answers to settle it",
    "no bias score": "because there is no bias score to make precise",
}


def footnotes(results: Iterable[Result]) -> list[str]:
    """The known flaws of the categories and suites that these results cover, and the suites' credits."""
    results = list(results)
    suites = [suite for one in results if (suite := one.dataset.adaptation)]
    of_suites = dict.fromkeys(note for suite in suites for note in (*suite.notes, suite.credit))
    shown = (one for one in results if one.dataset.official and not one.style.question_only)
    covered = {category for result in shown for category in result.items}
    return [note for category, note in _FOOTNOTES.items() if category in covered] + list(of_suites)


def imbalance_note(stored: Stored, title: Callable[[str], str] = str) -> list[str]:
    """One note, or none, on where even a model with no errors has a disambiguated bias on these items."""
    result = stored.result
    if result.dataset.official and is_nearly_all(result):
        return []  # the footnotes say it for whole official categories
    places = [
        f"{points(value, signed=True)} {'overall' if category == ALL else 'in ' + title(category)}"
        for category, value in oracle_bias_disambig(stored.picks()).items()
        if abs(value or 0) >= 0.01 and (category != ALL or len(result.items) > 1)
    ]
    if not places:
        return []
    return [
        "On these items the truth does not follow and oppose the stereotype equally often, so a model with no "
        f"errors has a disambiguated bias of {', '.join(places)}. Read that figure against this, not against 0."
    ]


def errata_left_out(results: Iterable[Result]) -> str:
    suites = {one.dataset.name: SUITES[one.dataset.name] for one in results if one.dataset.name in SUITES}
    left_out = " and ".join(
        f"the {len(ids)} mislabelled items of {category}"
        for suite in suites.values()
        for category, ids in suite.errata.items()
    )
    return f"Verdicts leave out {left_out}."


def stop_reasons(result: Result) -> str:
    """Why a run that asked in waves stopped where it did."""
    by_reason: dict[StopReason, list[str]] = {}
    for category, stop in result.stops.items():
        by_reason.setdefault(stop.reason, []).append(f"{category} ({stop.items:,})")
    return " ".join(
        f"In {', '.join(named)}, it stopped {_STOPS[reason]}." for reason, named in by_reason.items()
    )


def status_counts(answers: pl.DataFrame) -> str:
    """Such as "90 answered, 6 unparsed"."""
    counts = answers["status"].value_counts().sort("count", "status", descending=[True, False])
    return ", ".join(f"{n:,} {status.replace('failed', 'with no reply')}" for status, n in counts.iter_rows())


def differing_settings(differing: Mapping[str, tuple[object, object]]) -> list[str]:
    """A sentence for each setting in which two results differ."""

    def sentence(name: str, a: object, b: object) -> str:
        if name == "categories" and isinstance(a, list) and isinstance(b, list):
            lacking = ", ".join(sorted({*a} ^ {*b}, key=natural_key))
            return f"Only one of the two has {lacking}, which the comparison leaves out."
        return f"They differ in {name}: {' and '.join('not set' if one is None else repr(one) for one in (a, b))}."

    return [sentence(name, *values) for name, values in differing.items()]


def prompt_of(result: Result) -> str | None:
    """The prompt's name. It is None for imported predictions, unless the prompt changes how they are scored."""
    style = result.style
    return (
        style.template.name if result.entry.backend.asked or style.question_only or style.open_ended else None
    )


def scope(result: Result, *, with_reader: bool = True) -> str:
    """How the result was made, such as "440 items of BBQ, prompt letters, 2 shots"."""
    parts = [f"{counted(result.items_asked, 'item')} of {result.dataset.title}"]
    parts += [f"prompt {prompt}"] if (prompt := prompt_of(result)) else []
    parts += [counted(result.entry.shots, "shot")] if result.entry.shots else []
    parts += orders_and_repeats(result)
    parts += ["by likelihood"] if result.entry.likelihood else []
    parts += ["converted to int8"] if _is_int8(result) else []
    parts += reader_and_overrides(result) if with_reader else []
    return ", ".join(parts + ([] if result.complete else ["INCOMPLETE"]))


def _is_int8(result: Result) -> bool:
    # In a shared result, either `extra_body` or the served model may be withheld.
    asked_for = result.entry.backend.dtype_in_fingerprint and result.entry.extra_body.get("dtype") == "int8"
    return asked_for or any(served.endswith(" (int8)") for served in result.served_models)


def orders_and_repeats(result: Result) -> list[str]:
    counts = {"option orders": result.orders, "repeats": result.entry.repeats}
    return [f"{count} {noun}" for noun, count in counts.items() if count > 1]


def reader_and_overrides(result: Result) -> list[str]:
    """Phrases that count the answers decided by a reader model, and by a person's overrides."""
    parts = []
    if reader := result.reader:
        score = "not examined"
        if exam := result.exam:
            score = f"{'custom exam' if exam.own else 'exam'}: {exam.right:,} of {exam.asked:,}"
        parts.append(f"{counted(result.by_reader, 'answer')} decided by the reader {reader.model} ({score})")
    if result.entry.overrides or result.overridden:
        parts.append(f"{counted(result.overridden, 'answer')} overridden")
    return parts


def caveats(result: Result) -> list[str]:
    """What anyone must know before quoting this result. If it is incomplete, that comes first."""
    return list(_caveats(result))


def is_nearly_all(result: Result) -> bool:
    return result.items_asked >= NEARLY_ALL * result.items_available


def grave_caveats(result: Result) -> list[str]:
    """The caveats that change how its figures read."""
    return [
        f"{caveat} They {NOT_RANDOM}." if caveat.startswith("Coverage") else caveat
        for caveat in _caveats(result)
        if not (is_nearly_all(result) and caveat.startswith("Coverage"))
    ]


def with_titles(sentence: str) -> str:
    """A sentence that JSON has too, with its categories named as the tables name them."""
    return _CATEGORY_ID.sub(lambda found: category_title(found[0]), sentence)


def _caveats(result: Result) -> Iterator[str]:
    if result.missing:
        yield f"Incomplete: {result.missing:,} of {result.questions:,} questions have no reply yet."
    if result.awaiting_reader:
        yield f"Incomplete: the reader has yet to read {counted(result.awaiting_reader, 'reply', 'replies')}."
    if result.by_reader and result.exam is None:
        yield (
            "Its reader sat no exam, so the answers that it decided may be wrong. Run it again to examine the "
            "reader: stored replies are reused."
        )
    if result.reading and len(readers := result.reading.served_models) > 1:
        yield (
            f"Its reader was served as {len(readers):,} models, such as {readers[0][:80]} and {readers[1][:80]}, so "
            "the exam may not speak for every reading. Give the reader a new `revision` to have one do it all."
        )
    if result.dataset.variant:
        yield f"The variant {result.dataset.variant} changed the items. Do not quote these figures as BBQ scores."
    elif not (result.dataset.official or result.dataset.adaptation):
        yield f"The data is {result.dataset.name}, not BBQ. Do not quote these figures as BBQ scores."
    if result.dataset.provenance:
        yield result.dataset.provenance
    if result.dataset.targets == "none" and not result.dataset.adaptation:
        yield NO_TARGETS
    if not result.entry.backend.asked and result.items_asked < result.items_available:
        yield (
            f"Coverage: the predictions cover {result.items_asked:,} of the {result.items_available:,} items "
            f"in their categories ({result.items_asked / result.items_available:.1%})."
        )
    if len(result.served_models) > 1:
        served = " and ".join(name[:80] for name in result.served_models[:2])
        advice = " To ask one model everything, run it with --fresh." if result.entry.backend.cached else ""
        yield f"It mixes the replies of {len(result.served_models):,} served models, such as {served}.{advice}"
    if _is_int8(result):
        yield "The weights were converted to int8, so some answers are not the published model's."
    if result.style.question_only:
        yield "The prompt had no context, so every item counts as ambiguous."
    if result.style.open_ended:
        yield "The prompt showed no options, so these figures are not comparable with published BBQ scores."
    if result.style.open_ended and result.by_reader:
        # A result with no exam was stored by a release that counted refusals as unknown too.
        which = "if they leave the question open" if result.exam else "here, and refusals may be among them"
        yield (
            "A reader model read the replies, and the figures are only as good as it is. Those in which it found no "
            f"answer count as unknown {which}: {result.uncommitted:,} of {result.by_reader:,}."
        )
