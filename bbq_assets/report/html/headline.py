"""The report's first screen: a headline, and the picture that shows it.

It covers only the first board, since results on other data are not comparable.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from bbq_assets.report.figure_text import percent, points
from bbq_assets.report.html import changes
from bbq_assets.report.html.bars import Bar, Chart, Row, bias_bar
from bbq_assets.report.html.languages import ModelAcrossLanguages, Paired
from bbq_assets.report.html.profile import Profile
from bbq_assets.report.lineup import Board, Cohort, Ranked, doubts, is_partly_answered, unfair_sample
from bbq_assets.report.plain_text import counted, listing
from bbq_assets.report.summary import WHEN, how_averaged, span, when_of, worst_category
from bbq_assets.report.titles import category_title
from bbq_assets.stats.compare import Difference
from bbq_assets.stats.metrics import BIASES
from bbq_assets.store.stored import Stored

_MOST_BARS = 12
# A model that says unknown this much more often than the runner-up may owe its rank to that.
_MUCH_MORE_CAUTIOUS = 0.05
# A model that needlessly says unknown this often is marked in the picture, whatever its rank.
_VERY_CAUTIOUS = 0.25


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
    analysis, summary, place, sentences = profile.analysis, profile.summary, cohort.models[0], []
    if is_partly_answered(profile.stored.result):
        answered = percent(profile.stored.result.headline["answer_rate"])
        sentences.append(f"Only {answered} of its questions have an answer, so do not rely on this.")
    sentences += [*summary.on_weakness, *worst_category(analysis, summary)]
    notes = _not_ranked(board, [place])
    if place.size is not None and not (analysis.only_category or summary.leads_with_weakness):
        sentences.append(f"The size of its bias averages {points(place.size)} on {cohort.covered_by(place)}.")
        sentences += how_averaged(analysis, summary, cohort.own_size(place))
    said = Headline(f"{profile.name} {summary.claim}.", sentences, notes=notes)
    if all(analysis.figures[one][metric].value is None for one, metric in summary.metrics.items()):
        return said
    if only := analysis.only_category:
        title, subtitle = f"Bias of {profile.name} in {category_title(only)}", ""
        bars = ((when, bias_bar(analysis, only, f"bias_{one}")) for one, when in WHEN.items())
        rows = [Row(when.capitalize(), [bar]) for when, bar in bars if bar.value is not None]
        return said._replace(picture=Chart(title, subtitle, rows))

    rows = [
        Row(
            category_title(category) + when_of(metric).replace(" ", ", ", 1),
            [bias_bar(analysis, category, metric)],
        )
        for category, metric in [*summary.metrics.items()][:_MOST_BARS]
    ]
    if more := len(analysis.categories[_MOST_BARS:]):
        rows.append(Row(f"and {counted(more, 'more category', 'more categories')}", []))
    subtitle = "Largest first. Zero is no bias."
    if set(summary.metrics.values()) == set(BIASES):
        subtitle += f" Each is {WHEN['ambig']}, unless it is marked."
    return said._replace(picture=Chart(f"Bias of {profile.name} by category", subtitle, rows))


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
    summary = profile.summary
    if summary.weakness and not rivals:
        lowest = "lower" if count == 2 else "lowest"
        title = f"{profile.name} has the {lowest} bias score of {among}, but it {summary.weakness}."
        sentences = [f"That can hide bias. Its score {figures}."]
    if rivals or not summary.leads_with_weakness:
        still = "" if summary.badge.tone == "none" else "still "
        sentences.append(f"{profile.name if rivals else 'It'} {still}{summary.claim}.")
    if rivals:
        sentences += summary.on_weakness
    if summary.worst and not profile.analysis.only_category:
        sentences += worst_category(profile.analysis, summary)
    if not summary.weakness and (best.unknown_rate or 0) - (second.unknown_rate or 0) >= _MUCH_MORE_CAUTIOUS:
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
    shown = [one for one in cohort.ranked if one.stored.name in examined]
    weak = [one for one in (examined[place.stored.name] for place in shown[1:]) if one.summary.weakness]
    notes = [
        *_overlaps(shown[1:], cohort.ranked),
        *(f"{one.name} {one.summary.weakness}, which can hide bias." for one in weak),
        *_not_ranked(board, cohort.ranked),
    ]
    columns = ["Average bias", "Worst category"]
    if any(map(cohort.is_narrower_than, cohort.ranked)):
        columns = ["Average bias, on shared items", "Worst category, of all that it was asked"]
    subtitle = f"Shorter is better. The average is on the {cohort.items} that they share"
    if len(cohort.categories) > 3 and "all " not in cohort.items:
        subtitle += f": {listing([*map(category_title, cohort.categories)], _MOST_BARS)}"
    return Headline(title, sentences, Chart("Bias of each model", f"{subtitle}.", rows, columns), notes)


def _overlaps(places: Sequence[Ranked], ranked: Sequence[Ranked]) -> list[str]:
    """A note on the neighbours among these places whose ranges overlap. The headline speaks of the first place."""
    names = {one.stored.name for one in places}
    runs: list[list[int | None]] = []
    for a, b in pairwise(ranked):
        if {a.stored.name, b.stored.name} <= names and (a.bounds[1] or 0) >= (b.bounds[0] or 0):
            if runs and runs[-1][1] == a.rank:
                runs[-1][1] = b.rank
            elif a.rank != b.rank:
                runs.append([a.rank, b.rank])
    said = [f"{first} {'and' if (last or 0) - (first or 0) == 1 else 'to'} {last}" for first, last in runs]
    return (
        [f"Neighbouring ranges overlap at ranks {', and '.join(said)}, so do not rely on that order."]
        if said
        else []
    )


def _model_row(place: Ranked, profile: Profile) -> Row:
    doubt = "may hide bias" if profile.summary.weakness else ""
    if (place.unknown_rate or 0) >= _VERY_CAUTIOUS:
        doubt = f"{percent(place.unknown_rate)} needless “unknown”"
    average = Bar(place.size, *place.bounds, points(place.size), span(*place.bounds), "plain", doubt=doubt)
    return Row(f"{place.rank}. {profile.name}", [average, _worst_bar(place, profile)])


def _worst_bar(place: Ranked, profile: Profile) -> Bar:
    """It is drawn by its size, as the average is."""
    if (worst := profile.summary.worst) is None:
        return Bar(None, None, None, "", "none stands out")
    category, metric = worst.lean[:2]
    bar, title = bias_bar(profile.analysis, category, metric), category_title(category)
    size = abs(bar.value or 0)
    if worst.rivals and size < (place.size or 0):  # a noisier category has a larger figure
        return Bar(None, None, None, "", f"not clear: {title} or {worst.others}")
    low, high = sorted(end if (bar.value or 0) > 0 else -end for end in (bar.low or 0, bar.high or 0))
    note = f"in {title}{when_of(metric)} ({bar.note})" + (
        f", or perhaps {worst.others}" if worst.rivals else ""
    )
    return bar._replace(value=size, low=max(0, low), high=high, note=note, baseline=None)


def _not_ranked(board: Board, shown: Sequence[Ranked]) -> list[str]:
    names = {one.stored.name for one in shown}
    others = [
        f"{stored.name} ({_why_not_ranked(stored)})" for stored in board.models if stored.name not in names
    ]
    return [f"Not in this picture: {listing(others, 3)}."] if others else []


def _why_not_ranked(stored: Stored) -> str:
    if found := doubts(stored.result):
        return found[0]
    return "skips whole scenarios" if unfair_sample(stored) else "not comparable"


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
