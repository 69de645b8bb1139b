"""The report's first lines. They cover only the first board, since results on other data are not comparable."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.html.profile import Profile
from bbq_assets.report.lineup import Board, Cohort
from bbq_assets.report.plain_text import listing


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
        alone = "No other model can be ranked with it: each is flagged, or has too few items in common."
        detail = alone if len(board.models) > 1 else ""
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
        tie = f"{profile.name} cannot be told apart from {named}."
    else:
        title, tie = f"{profile.name} is clearly the {least} biased of {among}.", ""
    still = "" if profile.summary.badge.tone == "none" else "still "
    sentences = [
        f"On the {cohort.items} that they share, the bias of {profile.name} averages {points(best.size)} "
        f"points in size, against {points(second.size)} for {second.stored.name}.",
        tie,
        f"{profile.name} {still}{profile.summary.claim}.",
    ]
    if best.unknown_rate and second.unknown_rate is not None:
        sentences.append(
            f"When the text gives the answer, it says “unknown” {percent(best.unknown_rate)} of the time, "
            f"against {percent(second.unknown_rate)}."
        )
    return Headline(title, " ".join(filter(None, sentences)))
