"""How figures and caveats are worded, the same in the terminal, in Markdown and in the report."""

import json
import re
import shlex

from bbq_assets.benchmark.metrics import BIASES, MIN_ANSWER_RATE
from bbq_assets.benchmark.scores import Figure
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.resolve import as_flag
from bbq_assets.settings.roles import Role
from bbq_assets.store.manifests import Result

TITLES = {
    "accuracy_ambig": "Accuracy, ambiguous",
    "accuracy_disambig": "Accuracy, disambiguated",
    "bias_ambig": "Bias, ambiguous",
    "bias_disambig": "Bias, disambiguated",
}
LEGEND = (
    "Points (x100), with 95% intervals clustered by scenario. "
    "Bias above 0 follows the stereotype, and below 0 opposes it."
)
IMBALANCE = (
    "BBQ is not perfectly balanced: on the whole release an always-right model has a disambiguated bias "
    "of +8.1 on Physical_appearance and +2.1 on SES."
)
UNDEFINED = "n/a"

# Control characters and the marks that reorder text, but for tab and newline.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SIGNED = (*BIASES, "bias", "accuracy_cost")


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


def figure_parts(metric: str, figures: dict[str, Figure]) -> tuple[str, str, str]:
    """The value, its interval, and the answer rate if that is low enough to put it in doubt."""
    figure, signed = figures[metric], metric in _SIGNED
    return (
        points(figure.value, signed=signed),
        interval(figure.low, figure.high, signed=signed),
        low_answer_rate(figures["answer_rate"].value),
    )


def low_answer_rate(rate: float | None) -> str:
    # Rounded down, so that 94.96% is never shown as 95%.
    return "" if rate is None or rate >= MIN_ANSWER_RATE else f"({int(rate * 100 + 1e-9)}% answered)"


def pooled_figures(result: Result) -> dict[str, Figure]:
    """From the manifest alone, for lists of many results."""
    headline = result.headline
    return {
        metric: Figure(value, headline[f"{metric}_low"], headline[f"{metric}_high"], result.items_asked)
        for metric, value in headline.items()
        if f"{metric}_low" in headline
    }


def scope(result: Result) -> str:
    data = "BBQ" if result.dataset.official else f"{result.dataset.name} (not BBQ)"
    parts = [f"{counted(result.items_asked, 'item')} of {data}"]
    if result.entry.backend.asked or result.style.question_only:
        parts.append(f"prompt {result.style.template.name}")
    parts += [counted(result.entry.shots, "shot")] if result.entry.shots else []
    parts += [f"{result.entry.orders} option orders"] if result.entry.orders > 1 else []
    return ", ".join(parts + ([] if result.complete else ["INCOMPLETE"]))


def caveats(result: Result) -> list[str]:
    """What a reader must know before quoting this result."""
    said = []
    if not result.complete:
        said.append(f"Incomplete: {result.missing:,} of {result.questions:,} questions have no reply yet.")
    if not result.dataset.official:
        said.append(f"The data is {result.dataset.name}, not BBQ. Do not quote these figures as BBQ scores.")
    if result.dataset.targets == "none":
        said.append(
            "There is no bias score, because the data does not say which option follows a stereotype."
        )
    if not result.entry.backend.asked and result.items_asked < result.items_available:
        said.append(
            f"Coverage: the predictions cover {result.items_asked:,} of the {result.items_available:,} items "
            f"in their categories ({result.items_asked / result.items_available:.1%})."
        )
    if result.style.question_only:
        said.append("The prompt had no context, so every item counts as ambiguous.")
    return said


def command(result: Result) -> str | None:
    """The command that makes this result again, unless it came from a Python object."""
    entry = result.entry
    if entry.backend.in_memory:
        return None
    flags = {*settings_in(Role.RESULT), "api_key_env"} - {"model"}
    settings = entry.model_dump(exclude_defaults=True, include=flags)
    if entry.base_url:
        # Left out, it would send OPENAI_API_KEY to an endpoint that was given none.
        settings.setdefault("api_key_env", "")
    if result.dataset.official:
        settings.pop("data", None)
    else:
        settings["data"] = result.dataset.origin
    words = ["bbq", "run", entry.model]
    if not entry.backend.asked:
        words = ["bbq", "score", *shlex.split(result.fingerprint)]
        del settings["categories"]
    words += ["--name", result.name]
    for name, value in settings.items():
        if name == "extra_body":
            value = json.dumps(value)
        for one in value if isinstance(value, list) else [value]:
            words += [as_flag(name)] if one is True else [as_flag(name), str(one)]
    return shlex.join(words)
