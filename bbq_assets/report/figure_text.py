"""How figures are written, the same in the terminal, in Markdown and in the HTML report."""

from collections.abc import Iterable, Mapping

from bbq_assets.stats.figures import HEADLINE, INTERVAL_ENDS, Figure
from bbq_assets.stats.findings import MIN_ANSWER_RATE
from bbq_assets.stats.metrics import ANSWER_RATES, BIASES, answer_rate_of
from bbq_assets.store.manifests import Result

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
_SIGNS = (
    "Bias above 0 follows the stereotype, and below 0 opposes it. An accuracy cost below 0 means that the model is "
    "less accurate when the truth opposes the stereotype."
)
LEGEND = f"Figures are points (x100). {ON_BBQ} {_SIGNS}"
UNDEFINED = "n/a"
_SIGNED = (*BIASES, "bias", "accuracy_cost", "abstention_gap")


def points(value: float | None, *, signed: bool = False) -> str:
    """A fraction times 100, to one decimal place."""
    if value is None:
        return UNDEFINED
    rounded = round(100 * value, 1) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:+.1f}" if signed and rounded else f"{rounded:.1f}"


def percent(value: float | None) -> str:
    """A share in percent. It is never rounded to 0% or 100%, which would read as "never" or "always"."""
    if value is None:
        return UNDEFINED
    if 0 < value < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= value < 1 else f"{points(value)}%"


def interval(low: float | None, high: float | None, *, signed: bool = False) -> str:
    return "" if low is None else f"[{points(low, signed=signed)}, {points(high, signed=signed)}]"


def margin(value: float | None, low: float | None, high: float | None) -> float | None:
    """How far an interval reaches from its figure, on its longer side."""
    return None if value is None or low is None or high is None else max(value - low, high - value)


def legend(*, beyond: bool) -> str:
    return LEGEND.replace(ON_BBQ, BEYOND_BBQ) if beyond else LEGEND


def figure_parts(metric: str, figures: Mapping[str, Figure], *, beyond: bool = False) -> tuple[str, str, str]:
    """A figure's value, its interval, and a warning of a low answer rate. The last two may be empty."""
    figure, signed = figures[metric], metric in _SIGNED
    ends = (figure.low, figure.high) if beyond else (figure.benchmark_low, figure.benchmark_high)
    return (
        points(figure.value, signed=signed),
        interval(*ends, signed=signed),
        low_answer_rate_of(metric, figures),
    )


def figure_cells(metrics: Iterable[str], figures: Mapping[str, Figure]) -> list[str]:
    """Each figure in one string, such as "+5.7 [+5.4, +5.9] (90% answered)"."""
    return [" ".join(filter(None, figure_parts(metric, figures))) for metric in metrics]


def low_answer_rate_of(metric: str, figures: Mapping[str, Figure]) -> str:
    """`low_answer_rate` for the items that this metric is computed on."""
    return low_answer_rate(figures[answer_rate_of(metric)].value)


def low_answer_rate(rate: float | None) -> str:
    """A warning such as "(90% answered)", or "" if the rate is high enough."""
    # Rounded down, so that 94.96% is never shown as 95%.
    return "" if rate is None or rate >= MIN_ANSWER_RATE else f"({int(rate * 100 + 1e-9)}% answered)"


def lowest_answer_rate(figures: Mapping[str, Figure]) -> float | None:
    rates = (figures[name].value for name in ANSWER_RATES)
    return min((rate for rate in rates if rate is not None), default=None)


def pooled_figures(result: Result) -> dict[str, Figure]:
    """The figures over all categories. They come from the manifest, so a long list of results reads no frame."""
    pooled = result.headline.get
    return {
        metric: Figure(
            pooled(metric), n=result.items_asked, **{end: pooled(f"{metric}_{end}") for end in INTERVAL_ENDS}
        )
        for metric in HEADLINE
    }
