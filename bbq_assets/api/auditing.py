"""`compare` and `check`: the commands of those names, as functions."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from bbq_assets.api import gating
from bbq_assets.api.results import BBQEvalResult, as_setting, rendered
from bbq_assets.api.verdict import Verdict
from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.release import ALL
from bbq_assets.report import several
from bbq_assets.report.comparing import Pair, compare_pairs
from bbq_assets.report.figure_text import interval, points
from bbq_assets.report.notebook import small_table
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.stats.metrics import BIASES
from bbq_assets.store.home import Home
from bbq_assets.store.series import member_names
from bbq_assets.store.stored import Stored

if TYPE_CHECKING:
    import pandas as pd

# A result, its name, or the path of an exported file.
ResultOrName = BBQEvalResult | str | os.PathLike[str]


class Comparison:
    """Paired differences, each of a `model` minus the one that it is `against`."""

    def __init__(self, pairs: list[Pair], by: str | None) -> None:
        self._pairs, self._by = pairs, by
        self.rows = [row for pair in pairs for row in pair.as_json(by)]
        self.notes = [note for pair in pairs for note in pair.bought_notes()]
        self.notes += [f"{pair.a.name}: {' '.join(said)}" for pair in pairs if (said := pair.cautions())]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The rows, with the columns of `bbq compare --format csv`."""
        import pandas as pd

        return pd.json_normalize(self.rows, sep="_")

    def __repr__(self) -> str:
        return rendered(lambda width: several.comparison(self._pairs, width, by=self._by))

    def _repr_html_(self) -> str:
        rows = [
            [
                pair.a.name,
                row.metric,
                *(points(value, signed=row.metric in BIASES) for value in (row.a, row.b)),
                f"{points(row.difference, signed=True)} {interval(*row.benchmark[:2], signed=True)}",
                f"worse in {row.category}: {row.part}" if self._by else pair.findings(row.metric),
            ]
            for pair in self._pairs
            for row in pair.rows
            if (row.benchmark.worse == "a" if self._by else row.category == ALL)
        ]
        against = self._pairs[0].b.name
        shown = f"Each {self._by} that is shown to be worse" if self._by else "Over all categories"
        return small_table(
            f"Against {against}",
            ["Result", "Metric", "It", against, "Difference", "Verdict"],
            rows,
            [*self.notes, f"{shown}, in points (x100), with 95% intervals. `.table` has every row."],
        )


def compare(*results: ResultOrName, by: Literal["group", "template"] | None = None) -> Comparison:
    """Of two results, the first minus the second. Of more, or of a matrix's name, each minus the first."""
    if by not in (None, "group", "template"):
        raise UsageError("by must be 'group' or 'template'.")
    sides, _ = sides_to_compare(results)
    return Comparison(compare_pairs(sides, by), by)


def check(result: ResultOrName, **rules: Any) -> Verdict:
    """Judge a result by rules such as `max_bias` and `against`, or else by those of its entry."""
    allowed = settings_in(Role.GATE)
    for name in rules.keys() - allowed:
        raise UsageError(f"{name} is not a rule of the gate.{did_you_mean(name, allowed)}")
    given = {name: as_setting(value) for name, value in rules.items() if value is not None}
    stored = result.stored if isinstance(result, BBQEvalResult) else gating.open_one(Home(), _name(result))
    return Verdict(gating.check(stored, given, spell=str))


def sides_to_compare(given: Sequence[ResultOrName]) -> tuple[list[tuple[Stored, Stored]], bool]:
    """Each A with its B, and whether they are just two results that were named one by one."""
    home, opened, has_matrix = Home(), [], False
    for one in given:
        if isinstance(one, BBQEvalResult):
            opened.append(one.stored)
        else:
            names = member_names(home, [_name(one)])
            opened += [Stored.open(home, name) for name in names]
            has_matrix |= names != [_name(one)]
    if len(opened) == 2 and not has_matrix:
        return [(opened[0], opened[1])], True
    # So `compare sweep/b sweep` takes the member b as the one to compare with.
    distinct = list({(stored.name, stored.result.run_id): stored for stored in opened}.values())
    if len(distinct) < 2:
        raise UsageError(
            "There is nothing to compare with. Name two or more results, or a matrix that has them."
        )
    return [(other, distinct[0]) for other in distinct[1:]], False


def _name(given: object) -> str:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"Give a result of `evaluate` or the name of one, not a {type(given).__name__}.")
    return str(os.fspath(given))
