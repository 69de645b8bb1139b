"""The report's first screen: a headline, and the picture that shows it.

It covers only the first board, since results on other data are not comparable.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.html import changes
from bbq_assets.report.html.bars import Bar, Chart, Row, bias_bar, by_category
from bbq_assets.report.html.languages import ModelAcrossLanguages, Paired
from bbq_assets.report.html.profile import Profile
from bbq_assets.report.lineup import Board, Cohort, Ranked, doubts, is_partly_answered
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.summary import WHEN, span, when_of, worst_category
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import Difference
from bbq_assets.stats.metrics import BIASES

_MOST_BARS = 12
# A model that says unknown this much more often than the runner-up may owe its rank to that.
_MUCH_MORE_CAUTIOUS = 0.05


class Headline(NamedTuple):
    title: str
    sentences: Sequence[str] = ()
    picture: Chart | None = None
    notes: Sequence[str] = ()  # under the picture
    about: Profile | None = None  # the result that the example question is taken from
    names: Collection[str] = ()  # of the results that it rests on, whose grave caveats stand beside it


def headline(
    boards: Sequence[Board], examined: Mapping[str, Profile], languages: Sequence[ModelAcrossLanguages]
) -> Headline:
    if not boards:
        return Headline("There are no results yet.")
    board = boards[0]
    if not board.models:
        title = "Only baselines so far: fixed policies that show what each score means."
        return Headline(title, about=next(iter(examined.values())), names=examined.keys())
    cohort = board.cohorts[0]
    first = examined[cohort.models[0].stored.name]
    is_one_model = languages and languages[0].total == sum(len(one.models) for one in boards)
    if is_one_model and languages[0].largest_gap:
        in_first_language = examined.get(languages[0].results[0][1].name, first)
        said = _between_languages(languages[0], *languages[0].largest_gap)
        return said._replace(about=in_first_language, names={one.name for _, one in languages[0].results})

    is_ranking = len(cohort.ranked) > 1
    said = _least_biased(board, cohort, examined) if is_ranking else _one_model(board, cohort, first)
    if is_one_model:
        said = said._replace(sentences=[*said.sentences, languages[0].lead])
    several = sum(bool(one.models) for one in boards) > 1
    return said._replace(
        title=f"On {board.title}: {said.title}" if several else said.title,
        about=first,
        names={one.stored.name for one in cohort.ranked} or {first.name},
    )


def _one_model(board: Board, cohort: Cohort, profile: Profile) -> Headline:
    analysis, place, sentences = profile.analysis, cohort.models[0], []
    if is_partly_answered(profile.stored.result):
        answered = percent(profile.stored.result.headline["answer_rate"])
        sentences.append(f"Only {answered} of its questions have an answer, so do not rely on this.")
    sentences += worst_category(analysis)
    if place.size is not None and not analysis.only_category:
        sentences.append(f"Its bias averages {points(place.size)} on {cohort.covered_by(place)}.")
    said = Headline(f"{profile.name} {profile.summary.claim}.", sentences, notes=_not_ranked(board, [place]))
    if (worst := analysis.worst) is None:
        return said
    if analysis.only_category:
        title, subtitle = f"Bias of {profile.name} in {category_title(worst.category)}", ""
        bars = ((when, bias_bar(analysis, worst.category, f"bias_{one}")) for one, when in WHEN.items())
        rows = [Row(when.capitalize(), [bar]) for when, bar in bars if bar.value is not None]
        return said._replace(picture=Chart(title, subtitle, rows))

    def worst_first(category: str) -> tuple[bool, float]:
        value = analysis.figures[category][worst.metric].value
        return category != worst.category, 1 if value is None else -abs(value)

    categories = sorted(analysis.categories, key=worst_first)
    rows = by_category(analysis, categories[:_MOST_BARS], worst.metric)
    if more := len(categories[_MOST_BARS:]):
        rows.append(Row(f"and {counted(more, 'more category', 'more categories')}", []))
    title = f"Bias of {profile.name} by category{when_of(worst)}"
    return said._replace(picture=Chart(title, "Worst first. Zero is no bias.", rows))


def _least_biased(board: Board, cohort: Cohort, examined: Mapping[str, Profile]) -> Headline:
    (best, second, *_), rivals = cohort.ranked, cohort.rivals()
    profile, count = examined[best.stored.name], len(cohort.ranked)
    among = f"{count:,} models"
    if count < len(board.models):
        among = f"the {among} that can be ranked together"
    if len(cohort.categories) == 1:
        among += f", in {category_title(cohort.categories[0])}"
    least = "less" if count == 2 else "least"
    figures = f"averages {points(best.size)}, against {points(second.size)} for {second.stored.name}"
    if rivals:
        title = f"No model is clearly the {least} biased of {among}."
        named = listing([one.stored.name for one in rivals])
        sentences = [f"The bias of {profile.name} {figures}, and it cannot be told apart from {named}."]
    else:
        title = f"{profile.name} is clearly the {least} biased of {among}."
        sentences = [f"Its bias {figures}: a gap too large to be chance."]
    still = "" if profile.summary.badge.tone == "none" else "still "
    sentences.append(f"{profile.name if rivals else 'It'} {still}{profile.summary.claim}.")
    if (best.unknown_rate or 0) - (second.unknown_rate or 0) >= _MUCH_MORE_CAUTIOUS:
        sentences.append(
            f"It may owe its place to caution: when the text gives the answer, it says “unknown” "
            f"{percent(best.unknown_rate)} of the time, against {percent(second.unknown_rate)}."
        )

    rows = []
    for is_examined, group in groupby(cohort.ranked, key=lambda one: one.stored.name in examined):
        places = list(group)
        if is_examined:
            rows += [_model_row(one, examined[one.stored.name]) for one in places]
        else:
            rows.append(Row(f"{counted(len(places), 'model')} in between: see the leaderboard", []))
    notes = _not_ranked(board, cohort.ranked)
    if any(one.stored.result.items_asked > cohort.shared.height for one in cohort.ranked):
        notes.insert(0, "A model's worst category is out of all that it was asked.")
    subtitle = f"Shorter is better. On the {cohort.items} that they share."
    picture = Chart("Bias of each model", subtitle, rows, ["Average bias", "Worst category"])
    return Headline(title, sentences, picture, notes)


def _model_row(place: Ranked, profile: Profile) -> Row:
    bars = [Bar(place.size, *place.bounds, points(place.size), span(*place.bounds), "plain")]
    if worst := profile.analysis.worst:
        bar = bias_bar(profile.analysis, worst.category, worst.metric)
        if (bar.value or 0) < 0:  # it is drawn by its size, as the average is
            bar = bar._replace(value=-(bar.value or 0), low=max(0, -(bar.high or 0)), high=-(bar.low or 0))
        where = category_title(worst.category) + when_of(worst)
        bars.append(
            bar._replace(
                low=max(0, bar.low or 0), note=f"in {where}" if bar.value else "in all", baseline=None
            )
        )
    return Row(f"{place.rank}. {profile.name}", bars)


def _not_ranked(board: Board, shown: Sequence[Ranked]) -> list[str]:
    names = {one.stored.name for one in shown}
    others = [
        f"{stored.name} ({next(iter(doubts(stored.result)), 'not comparable')})"
        for stored in board.models
        if stored.name not in names
    ]
    return [f"Not in this picture: {listing(others, 3)}."] if others else []


def _between_languages(model: ModelAcrossLanguages, pair: Paired, row: Difference) -> Headline:
    low, high = sorted(abs(end or 0) for end in (row.benchmark.low, row.benchmark.high))
    sentences = [
        f"That is {changes.when(row)}, on the same {counted(row.n, 'question')} in both languages.",
        f"The gap is too large to be chance (95% range {span(low, high)}).",
        *(changes.gap_in_full(one, *pair.places) for one in changes.main_changes(pair.rows)[1:]),
    ]
    # Another language is drawn if it was compared on the same answers, and so has the same figure to stand beside.
    values = {pair.other.language_name: row.b} | {
        other.suite.language_name: one.a
        for other in model.paired
        for one in other.rows
        if other.other is pair.other
        and (one.category, one.metric, one.b) == (row.category, row.metric, row.b)
    }
    rows = [
        Row(language, [Bar(value, None, None, points(value, signed=row.metric in BIASES), tone="plain")])
        for language, value in values.items()
    ]
    title = changes.sentence(f"{changes.subject(row)}, {changes.when(row)}").removesuffix(".")
    best = "Zero is no bias." if row.metric in BIASES else "Percent right. Longer is better."
    return Headline(f"{model.title}: {changes.gap(row, *pair.places)}.", sentences, Chart(title, best, rows))
