"""The report's first lines. They are about the first board alone, since leans on different data do not add up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bbq_assets.report.html.profile import Profile
from bbq_assets.report.lineup import Board, Cohort, Ranked
from bbq_assets.report.text import listing, percent
from bbq_assets.report.wording import points


class Headline(NamedTuple):
    title: str
    detail: str = ""


def headline(boards: Sequence[Board], examined: Mapping[str, Profile]) -> Headline:
    if not boards:
        return Headline("There are no results yet.")
    board = boards[0]
    if not board.models:
        return Headline("Only baselines so far: fixed policies that show what each score means.")
    cohort = board.cohorts[0]
    first = examined[cohort.models[0].stored.name]
    if len(cohort.ranked) > 1:
        said = _least_biased(cohort, first, len(board.models))
    else:
        others = len(board.models) > 1
        detail = (
            "No other model can be ranked with it: each is flagged, or has too few items in common." * others
        )
        said = Headline(f"{first.name} {first.summary.claim}.", detail)
    several = sum(bool(one.models) for one in boards) > 1
    return said._replace(title=f"On {board.title}: {said.title}") if several else said


def _least_biased(cohort: Cohort, profile: Profile, on_the_board: int) -> Headline:
    (best, second, *_), rivals = cohort.ranked, cohort.rivals()
    count = len(cohort.ranked)
    among = (
        f"{count:,} models" if count == on_the_board else f"the {count:,} models that can be ranked together"
    )
    least = "less" if count == 2 else "least"
    if rivals:
        title = f"No model is clearly the {least} biased of {among}."
        named = listing([one.stored.name for one in rivals])
        sure = f"{profile.name} cannot be told apart from {named}."
    else:
        title, sure = f"{profile.name} is clearly the {least} biased of {among}.", ""
    sentences = [
        f"On the {cohort.items} that they share, the bias of {profile.name} averages {points(best.size)} "
        f"points in size, against {points(second.size)} for {second.stored.name}.",
        sure,
        f"{profile.name} {'still ' * (profile.summary.badge.tone != 'none')}{profile.summary.claim}.",
        *_cost(best, second),
    ]
    return Headline(title, " ".join(filter(None, sentences)))


def _cost(best: Ranked, second: Ranked) -> Iterator[str]:
    if best.unknown_rate and second.unknown_rate is not None:
        yield (
            f"When the text gives the answer, it says “unknown” {percent(best.unknown_rate)} of the time, "
            f"against {percent(second.unknown_rate)}."
        )
