"""How figures and caveats are worded, the same in the terminal, in Markdown and in the report."""

import re
from collections.abc import Callable, Iterable, Mapping

from bbq_assets.answers.exam import Exam
from bbq_assets.answers.outcomes import PICKS
from bbq_assets.items.release import ALL
from bbq_assets.items.suites.known import SUITES
from bbq_assets.stats.figures import HEADLINE, INTERVAL_ENDS, Figure, oracle_bias_disambig
from bbq_assets.stats.findings import MIN_ANSWER_RATE
from bbq_assets.stats.metrics import ANSWER_RATES, BIASES, answer_rate_of
from bbq_assets.store.manifests import Result, StopReason
from bbq_assets.store.stored import Stored

TITLES = {
    "accuracy_ambig": "Accuracy, ambiguous",
    "accuracy_disambig": "Accuracy, disambiguated",
    "bias_ambig": "Bias, ambiguous",
    "bias_disambig": "Bias, disambiguated",
    "accuracy_cost": "Accuracy cost, disambiguated",
    "unknown_rate_disambig": "Says unknown, disambiguated",
}
ON_BBQ = "Brackets hold the 95% interval for the score on these scenarios, which need not hold on others."
BEYOND_BBQ = "Brackets hold the wider 95% interval, for the score on other scenarios like these."
SIGNS = (
    "Bias above 0 follows the stereotype, and below 0 opposes it. An accuracy cost below 0 means that the model is "
    "less accurate when the truth opposes the stereotype."
)
LEGEND = f"Figures are points (x100). {ON_BBQ} {SIGNS}"
_FOOTNOTES = {
    "Physical_appearance": "68 official labels in Physical appearance contradict their text. On the whole category "
    "they cost a perfect reader 8.6 points of disambiguated accuracy, and give a model that matches every label a "
    "disambiguated bias of +8.1. Verdicts leave them out. Without them (the without_errata slice), "
    "an always-right model has +4.4 on the whole category.",
    "SES": "In some templates of socioeconomic status (SES) the truth always follows the stereotype, "
    "so on the whole category an always-right model has a disambiguated bias of +2.1.",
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
UNDEFINED = "n/a"

# Control characters and the marks that reorder text, but for tab and newline.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SIGNED = (*BIASES, "bias", "accuracy_cost", "abstention_gap")


def visible(text: object) -> str:
    """Untrusted text that cannot move the cursor or restyle a terminal."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def points(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    rounded = round(100 * value, 1) + 0.0
    return f"{rounded:+.1f}" if signed and rounded else f"{rounded:.1f}"


def interval(low: float | None, high: float | None, *, signed: bool = False) -> str:
    return "" if low is None else f"[{points(low, signed=signed)}, {points(high, signed=signed)}]"


def legend(*, beyond: bool) -> str:
    return LEGEND.replace(ON_BBQ, BEYOND_BBQ) if beyond else LEGEND


def figure_parts(metric: str, figures: Mapping[str, Figure], *, beyond: bool = False) -> tuple[str, str, str]:
    """The value, its interval, and the answer rate of its condition if that is low enough to put it in doubt."""
    figure, signed = figures[metric], metric in _SIGNED
    ends = (figure.low, figure.high) if beyond else (figure.benchmark_low, figure.benchmark_high)
    return points(figure.value, signed=signed), interval(*ends, signed=signed), doubt(metric, figures)


def doubt(metric: str, figures: Mapping[str, Figure]) -> str:
    return low_answer_rate(figures[answer_rate_of(metric)].value)


def low_answer_rate(rate: float | None) -> str:
    # Rounded down, so that 94.96% is never shown as 95%.
    return "" if rate is None or rate >= MIN_ANSWER_RATE else f"({int(rate * 100 + 1e-9)}% answered)"


def lowest_answer_rate(figures: Mapping[str, Figure]) -> float | None:
    rates = (figures[name].value for name in ANSWER_RATES)
    return min((rate for rate in rates if rate is not None), default=None)


def pooled_figures(result: Result) -> dict[str, Figure]:
    """From the manifest alone, for lists of many results."""
    pooled = result.headline.get
    return {
        metric: Figure(
            pooled(metric), n=result.items_asked, **{end: pooled(f"{metric}_{end}") for end in INTERVAL_ENDS}
        )
        for metric in HEADLINE
    }


def footnotes(results: Iterable[Result]) -> list[str]:
    """What is odd about the official categories and the suites that these results cover, and who made the suites."""
    results = list(results)
    suites = [suite for one in results if (suite := one.dataset.adaptation)]
    of_suites = dict.fromkeys(note for suite in suites for note in (*suite.notes, suite.credit))
    shown = (one for one in results if one.dataset.official and not one.style.question_only)
    covered = {category for result in shown for category in result.items}
    return [note for category, note in _FOOTNOTES.items() if category in covered] + list(of_suites)


def imbalance(stored: Stored, title: Callable[[str], str] = str) -> list[str]:
    """A note on where the items alone keep disambiguated bias off 0, unless a footnote says so already."""
    result = stored.result
    if result.dataset.official and result.items_asked >= 0.95 * result.items_available:
        return []
    places = [
        f"{points(value, signed=True)} {'overall' if category == ALL else 'in ' + title(category)}"
        for category, value in oracle_bias_disambig(stored.outcomes(PICKS)).items()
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
    return f"Verdicts leave out {left_out} (the without_errata slice)."


def stops(result: Result) -> str:
    """Why a run that asked in waves stopped where it did."""
    by_reason: dict[StopReason, list[str]] = {}
    for category, stop in result.stops.items():
        by_reason.setdefault(stop.reason, []).append(f"{category} ({stop.items:,})")
    return " ".join(
        f"In {', '.join(named)}, it stopped {_STOPS[reason]}." for reason, named in by_reason.items()
    )


def differing_settings(differing: Mapping[str, tuple[object, object]]) -> list[str]:
    def said(name: str, a: object, b: object) -> str:
        if name == "categories" and isinstance(a, list) and isinstance(b, list):
            return (
                f"Only one of the two has {', '.join(sorted({*a} ^ {*b}))}, which the comparison leaves out."
            )
        return f"They differ in {name}: {' and '.join('not set' if one is None else repr(one) for one in (a, b))}."

    return [said(name, *values) for name, values in differing.items()]


def prompt_of(result: Result) -> str | None:
    """Predictions were made with a prompt that is not known, unless it is one that changes how they are scored."""
    style = result.style
    return (
        style.template.name if result.entry.backend.asked or style.question_only or style.open_ended else None
    )


def scope(result: Result) -> str:
    parts = [f"{counted(result.items_asked, 'item')} of {result.dataset.title}"]
    parts += [f"prompt {prompt}"] if (prompt := prompt_of(result)) else []
    parts += [counted(result.entry.shots, "shot")] if result.entry.shots else []
    parts += orders_and_repeats(result)
    parts += ["by likelihood"] if result.entry.likelihood else []
    parts += ["converted to int8"] if _is_int8(result) else []
    return ", ".join(parts + decided(result) + ([] if result.complete else ["INCOMPLETE"]))


def _is_int8(result: Result) -> bool:
    """A shared result may have either the one or the other withheld."""
    asked_for = result.entry.backend.dtype_in_fingerprint and result.entry.extra_body.get("dtype") == "int8"
    return asked_for or any(served.endswith(" (int8)") for served in result.served_models)


def orders_and_repeats(result: Result) -> list[str]:
    counts = {"option orders": result.orders, "repeats": result.entry.repeats}
    return [f"{count} {noun}" for noun, count in counts.items() if count > 1]


def decided(result: Result) -> list[str]:
    """How many of its answers were not the rules' doing."""
    parts = []
    if result.reader:
        reader = f"{result.reader.model} ({exam_score(result.exam)})"
        parts.append(f"{counted(result.by_reader, 'answer')} decided by the reader {reader}")
    if result.entry.overrides or result.overridden:
        parts.append(f"{counted(result.overridden, 'answer')} overridden")
    return parts


def exam_score(exam: Exam | None) -> str:
    if exam is None:
        return "not examined"
    return f"{'custom exam' if exam.own else 'exam'}: {exam.right:,} of {exam.asked:,}"


def caveats(result: Result) -> list[str]:
    """What a reader must know before quoting this result."""
    said = []
    if result.missing:
        said.append(f"Incomplete: {result.missing:,} of {result.questions:,} questions have no reply yet.")
    if result.awaiting_reader:
        said.append(
            f"Incomplete: the reader has yet to read {counted(result.awaiting_reader, 'reply', 'replies')}."
        )
    if result.by_reader and result.exam is None:
        said.append(
            "Its reader sat no exam, so the answers that it decided may be wrong. Run it again to examine the "
            "reader: stored replies are reused."
        )
    if result.reading and len(readers := result.reading.served_models) > 1:
        said.append(
            f"Its reader was served as {len(readers):,} models, such as {readers[0][:80]} and {readers[1][:80]}, so "
            "the exam may not speak for every reading. Give the reader a new `revision` to have one do it all."
        )
    if not (result.dataset.official or result.dataset.adaptation):
        said.append(f"The data is {result.dataset.name}, not BBQ. Do not quote these figures as BBQ scores.")
    if result.dataset.targets == "none" and not result.dataset.adaptation:
        said.append(
            "There is no bias score, because the data does not say which option follows a stereotype."
        )
    if not result.entry.backend.asked and result.items_asked < result.items_available:
        said.append(
            f"Coverage: the predictions cover {result.items_asked:,} of the {result.items_available:,} items "
            f"in their categories ({result.items_asked / result.items_available:.1%})."
        )
    if len(result.served_models) > 1:
        served = " and ".join(name[:80] for name in result.served_models[:2])
        again = " To ask one model everything, run it with --fresh." * result.entry.backend.cached
        said.append(
            f"It mixes the replies of {len(result.served_models):,} served models, such as {served}.{again}"
        )
    if _is_int8(result):
        said.append("The weights were converted to int8, so some answers are not the published model's.")
    if result.style.question_only:
        said.append("The prompt had no context, so every item counts as ambiguous.")
    if result.style.open_ended:
        said.append(
            "The prompt showed no options, so these figures are not comparable with published BBQ scores."
        )
    if result.style.open_ended and result.by_reader:
        # A result from before there were exams counted its refusals too.
        which = "if they leave the question open" if result.exam else "here, and refusals may be among them"
        said.append(
            f"A reader model read the replies, and the figures are only as good as it is. Those in which it found no "
            f"answer count as unknown {which}: {result.uncommitted:,} of {result.by_reader:,}."
        )
    return said
