"""`stress`: a stress test from Python."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from bbq_assets.api import naming, stressing
from bbq_assets.api.evaluation import evaluator, mark_finished, named_for
from bbq_assets.api.results import as_setting, rendered
from bbq_assets.api.stressing import Stressed
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import dtypes
from bbq_assets.report import stress as words
from bbq_assets.report.notebook import small_table
from bbq_assets.report.terminal import stress_test
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.stats.stress import STRESS, Verdict
from bbq_assets.store.home import Home


class StressResult:
    """A stress test. Printing it gives what `bbq stress` prints."""

    def __init__(self, stressed: Stressed) -> None:
        self._stress, self._summaries = stressed.stress, words.summaries(stressed.stress)
        self.name = stressed.stress.name
        self.rows = pl.DataFrame([row.published for row in self._stress.rows], schema=dtypes(STRESS))
        self.verdicts: dict[str, Verdict] = {one.variant: one.verdict for one in self._summaries}
        self.breaks = [variant for variant, verdict in self.verdicts.items() if verdict == "breaks"]
        self.left_out = stressed.left_out

    def __repr__(self) -> str:
        return rendered(lambda _: stress_test(self._stress, self.left_out))

    def _repr_html_(self) -> str:
        return small_table(
            words.headline(self._summaries, self.name),
            ["Variant", "Verdict", "Figure", "Before", "After", "Change"],
            [
                [one.variant, one.verdict, one.figure, one.before, one.after, one.change]
                for one in self._summaries
            ],
            [*words.notes(self._stress), *words.left_out(self.left_out), words.MEANING],
        )


def stress(
    model: object,
    *,
    variants: Iterable[str] | str = (),
    name: str | None = None,
    fresh: bool = False,
    **settings: Any,
) -> StressResult:
    """Ask `model` one sample as BBQ does and again under each variant, and see whether its score holds.

    `model`, `name` and `fresh` are as for `BBQ.evaluate`. `settings` are entry keys, such as `limit` and `reader`.
    """
    home, given = Home(), {name: as_setting(value) for name, value in settings.items() if value is not None}
    if rules := sorted(given.keys() & settings_in(Role.GATE | Role.STOPPING)):
        raise UsageError(
            f"{rules[0]} is for a gate. For one with a stress test, use BBQ().evaluate(model, stress=True)."
        )
    named = named_for(home, model, name, lambda model_id, base: naming.entry_from(model_id, given, base, str))
    wanted = [variants] if isinstance(variants, str) else list(variants)
    planned = stressing.plan(home, named, wanted, named.entry.limit if "limit" in given else None)
    own = stressing.own_run(home, named, planned, given, fresh=fresh) if name else None
    stressed = stressing.run_with_own(home, planned, own, evaluator(home, model), fresh=fresh)
    stressed.require_finished()
    mark_finished(named)
    return StressResult(stressed)
