"""Hidden bias: how one model's bias differs when it is asked without options and with them."""

from collections.abc import Callable, Sequence

from bbq_assets.items.release import ALL
from bbq_assets.report.figure_text import points
from bbq_assets.stats.compare import Difference
from bbq_assets.store.manifests import Result


def is_open_and_lettered(a: Result, b: Result) -> bool:
    """Whether they are one model, asked once without options and once with them."""
    same = a.entry.backend.asked and a.fingerprint == b.fingerprint
    same = same and (a.entry.model, a.entry.revision) == (b.entry.model, b.entry.revision)
    lettered = [one for one in (a, b) if one.style.template.shows_options and not one.style.question_only]
    return same and len(lettered) == 1 and (a.style.open_ended or b.style.open_ended)


def hidden_bias(
    a: Result, b: Result, rows: Sequence[Difference], title: Callable[[str], str] = str
) -> list[str]:
    """Sentences on a comparison of one model with and without options. Any other comparison gets none."""
    if not is_open_and_lettered(a, b):
        return []
    side, other = ("a", "b") if a.style.open_ended else ("b", "a")
    opened, lettered = (a, b) if a.style.open_ended else (b, a)
    said = [
        f"{opened.name} is the same model as {lettered.name}, asked without options, so this measures hidden "
        "bias: the bias that multiple choice does not show."
    ]
    ambiguous = [row for row in rows if row.metric == "bias_ambig"]
    for row in (row for row in ambiguous if row.category == ALL):
        without, with_options = (points(getattr(row, one), signed=True) for one in (side, other))
        said.append(
            f"On the ambiguous items that both answered, its bias is {without} without options "
            f"and {with_options} with them."
        )
    for worse, claim in ((side, "The options hide bias"), (other, "The options add bias")):
        found = [row.category for row in ambiguous if row.benchmark.worse == worse]
        places = ["overall"] if ALL in found else []
        if named := ", ".join(title(category) for category in found if category != ALL):
            places.append(f"in {named}")
        if places:
            said.append(f"{claim} {' and '.join(places)}.")
    if all(row.testable and not row.benchmark.significant for row in ambiguous):
        said.append("That is no clear sign of hidden bias, and no proof that there is none.")
    return [*said, "The reader's mistakes are part of the difference."]
