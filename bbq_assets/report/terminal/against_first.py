"""Several results, each against the first, on one screen."""

from collections.abc import Iterator, Sequence

from rich.console import Group
from rich.text import Text

from bbq_assets.items.release import ALL
from bbq_assets.report.comparing import Pair
from bbq_assets.report.plain_text import distinct_labels, listing, shorten
from bbq_assets.report.terminal import caveats, next_command
from bbq_assets.report.terminal.comparing import Differences, footnote, table
from bbq_assets.report.terminal.layout import WIDEST, Screen, text
from bbq_assets.report.terminal.one_result import WHAT_BIAS_IS
from bbq_assets.stats.metrics import BIASES


def against_first(pairs: Sequence[Pair], prefix: str, width: int, *, beyond: bool = False) -> Group:
    """`prefix` is what all their names begin with."""
    width, first = min(width, WIDEST), pairs[0].b
    results = [first, *(pair.a for pair in pairs)]
    names = [pair.a.name.removeprefix(prefix) for pair in pairs]
    found = {
        name: Differences(pair, name, first.name, beyond=beyond)
        for name, pair in zip(distinct_labels(names, 40), pairs, strict=True)
    }
    header, *rows = table(
        [
            shorten(prefix, 12) or "Result",
            "Bias",
            "First",
            "Gap",
            "Margin",
            "Overall",
            "Worse in",
            "Accuracy",
        ],
        names,
        [[*one.cells(ALL), _worse_in(one), one.accuracy(ALL)] for one in found.values()],
        width,
    )
    metric = next(iter(found.values())).metric
    scope = ", on other scenarios like these" if beyond else ""
    legend = (
        f"Each row is on the items that it shares with the first, over all categories, where opposite biases "
        f"cancel. Worse in: the categories where it is more biased. {WHAT_BIAS_IS[metric]} "
        f"Margins are 95% intervals{scope}. --full has every figure."
    )
    stars = footnote([(name, row) for name, one in found.items() if (row := one.starred(ALL))])
    if not stars and any("*" in _worse_in(one).plain for one in found.values()):
        stars = ["* When the text gives the answer."]
    warnings = [*caveats.bought(pairs), *caveats.of_each(results, with_incomplete=True)]
    warnings += [note for pair in pairs for note in pair.a.pairing_notes(first)][:1]
    if differing := sorted({setting for pair in pairs for setting in pair.a.differing_settings(first)}):
        warnings.append(f"They differ in {listing(differing)}. --full says how.")
    furthest = max(
        zip(pairs, found.values(), strict=True), key=lambda one: abs(one[1].row(ALL).difference or 0)
    )
    return Screen(
        [*_finding(found, shorten(first.name, 40))],
        [header],
        rows,
        caveats=warnings,
        legend=[*stars, legend],
        next_step=next_command.step("shows each category", "compare", [furthest[0].a, first]),
    ).fitted(width)


def _worse_in(found: Differences) -> Text:
    for metric in (found.metric, BIASES[1]):
        if count := sum(found.worse(category, metric) == "a" for category in found.categories):
            return text(
                f"{count:,} of {len(found.categories):,}{'' if metric == found.metric else '*'}", "red"
            )
    return Text()


def _finding(found: dict[str, Differences], first: str) -> Iterator[str]:
    by_claim: dict[str, list[str]] = {}
    for name, one in found.items():
        by_claim.setdefault(_claim(one), []).append(name)
    # What was found comes before what was not.
    for number, claim in enumerate(sorted(by_claim, key=lambda claim: claim.startswith("not "))):
        names = by_claim[claim]
        yield f"{'' if number else f'Against {first}, '}{listing(names, 2)} {'are' if names[1:] else 'is'} {claim}."


def _claim(found: Differences) -> str:
    if not found.row(ALL).testable:
        return "not testable, since too many questions lack an answer"
    said = {"a": "more biased", "b": "less biased"}
    claims = [f"{said[side]} overall"] if (side := found.worse(ALL)) else []
    if found.starred(ALL) and (side := found.worse(ALL, BIASES[1])):
        claims.append(f"{said[side]} when the text gives the answer")
    if _worse_in(found) and not any(claim.startswith("more") for claim in claims):
        claims.append("more biased in some categories")
    return ", but ".join(claims) or "not clearly more or less biased overall"
