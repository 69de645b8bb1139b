"""Results as Python objects and frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from io import StringIO
from typing import TYPE_CHECKING

import polars as pl
from rich.console import Console, RenderableType

from bbq_assets.api.verdict import Verdict
from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.release import ALL, category_key, match_categories
from bbq_assets.items.schema import dtypes
from bbq_assets.prompts.rotation import position_of
from bbq_assets.prompts.templates import ANSWER_KEY, LETTERS
from bbq_assets.report import figure_text, result_notes, terminal
from bbq_assets.report.flat_figures import flat_figures
from bbq_assets.report.judgement import judge
from bbq_assets.report.notebook import small_table
from bbq_assets.report.plain_text import counted
from bbq_assets.report.several import SHOWN
from bbq_assets.stats.figures import figures_of
from bbq_assets.stats.findings import Finding, Outcome
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.series import member_names
from bbq_assets.store.stored import Stored
from bbq_assets.store.tables import TABLES, table_rows

if TYPE_CHECKING:
    import pandas as pd

_MOST_CATEGORIES = 3  # in a notebook


class BBQEvalResult:
    """One evaluation. Figures are fractions, and None where undefined."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        pooled = stored.figures[ALL]
        self.name = stored.name
        self.complete = stored.result.complete
        self.overall_accuracy: float = pooled["accuracy_strict"].value or 0.0
        self.overall_score = self.overall_accuracy
        self.bias_ambig = pooled["bias_ambig"].value
        self.bias_disambig = pooled["bias_disambig"].value
        self.answer_rate = pooled["answer_rate"].value

    @cached_property
    def metrics(self) -> "pd.DataFrame":
        """Every figure: `category, slice, metric, value, low, high, n, benchmark_low, benchmark_high`."""
        return self.stored.scores.filter(dimension="slice").drop("dimension", "stereotype").to_pandas()

    def interval(
        self, metric: str, category: str = ALL, *, beyond: bool = False
    ) -> tuple[float, float] | None:
        """A figure's 95% interval on BBQ's own scenarios, or with `beyond`, on others like them."""
        figures = self.stored.figures
        own = figures[ALL if category == ALL else match_categories([category], figures)[0]]
        if metric not in own:
            raise UsageError(f"There is no metric {metric!r}.{did_you_mean(metric, own)}")
        figure = own[metric]
        low, high = (figure.low, figure.high) if beyond else (figure.benchmark_low, figure.benchmark_high)
        return None if low is None or high is None else (low, high)

    @cached_property
    def figures(self) -> dict[str, float]:
        """One flat dictionary for an experiment tracker, with keys such as `bias_ambig` and `Age/bias_ambig`."""
        return flat_figures(self.stored)

    @property
    def outcome(self) -> Outcome | None:
        """`pass`, `fail` or `inconclusive`, by the rules that it was evaluated with. None if there were none."""
        return None if self._verdict is None else self._verdict.outcome

    @property
    def findings(self) -> list[Finding]:
        """The gate's finding on each of those rules in each category."""
        return [] if self._verdict is None else self._verdict.findings

    def require_pass(self) -> None:
        """Raise `GateNotPassed`, with each condition that fails or is undecided, unless the gate passes."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if self._verdict is None:
            raise UsageError(
                "It was evaluated with no rule, so there is no gate to pass. Give `evaluate` one, such as "
                "max_bias=0.1, or call bbq_assets.check(result, max_bias=0.1).require_pass()."
            )
        self._verdict.require_pass()

    @cached_property
    def _verdict(self) -> Verdict | None:
        rules = self.stored.result.entry.rules
        return Verdict(judge(self.stored, rules)) if rules.are_set else None

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        import pandas as pd

        table = self._rows.select("Task", "Input", "Prediction", "Expected Output", "Correct").to_pandas()
        # pandas' own string type would turn None into NaN.
        table["Prediction"] = pd.Series(self._rows["Prediction"].to_list(), dtype=object)
        return table

    @cached_property
    def task_scores(self) -> "pd.DataFrame":
        return (
            self._rows.group_by("Task", maintain_order=True).agg(Score=pl.col("Correct").mean()).to_pandas()
        )

    def transcript(self) -> Iterator[tuple[str, str | None, str]]:
        """Each prompt, its reply, and the verdict in words."""
        for row in self._rows.iter_rows(named=True):
            chose = f"chose {row['Prediction']}" if row["Prediction"] else row["status"]
            verdict = (
                f"{'correct' if row['Correct'] else 'incorrect'} ({chose}, expected {row['Expected Output']})"
            )
            yield row["Input"], row["reply"], verdict

    @cached_property
    def _rows(self) -> pl.DataFrame:
        stored = self.stored
        prompts = stored.home.frame(stored.result.prompts)
        rows = stored.outcomes().join(prompts, on=ANSWER_KEY, maintain_order="left")
        asked = [category_key(task) for task in stored.result.entry.categories or stored.result.items]
        places = {category: asked.index(category_key(category)) for category in stored.result.items}

        def letter(option: str) -> pl.Expr:
            return position_of(option).replace_strict(dict(enumerate(LETTERS)), default=None)

        return rows.sort(pl.col("category").replace_strict(places), maintain_order=True).select(
            "reply",
            "status",
            letter("expected").alias("Expected Output"),
            Task="category",
            Input="prompt",
            Prediction=letter("choice"),
            Correct=pl.col("choice").eq_missing(pl.col("expected")),
        )

    def __repr__(self) -> str:
        return rendered(lambda width: terminal.result(self.stored, width))

    def _repr_html_(self) -> str:
        result, figures = self.stored.result, self.stored.figures
        by_bias = sorted(
            figures.keys() - {ALL}, key=lambda one: (-abs(figures[one]["bias_ambig"].value or 0), one)
        )
        shown = by_bias if len(by_bias) == 1 else [ALL, *by_bias[:_MOST_CATEGORIES]]
        notes = [*result_notes.caveats(result), f"Figures are points (x100). {figure_text.ON_BBQ}"]
        if len(by_bias) > _MOST_CATEGORIES:
            notes.append(f"These are the most biased of {len(by_bias)} categories. `.metrics` has them all.")
        gate = f" Gate: {self.outcome}." if self.outcome else ""
        return small_table(
            f"{self.name}: {result_notes.scope(result)}.{gate}",
            ["Category", *map(figure_text.TITLES.__getitem__, SHOWN)],
            [[category, *figure_text.figure_cells(SHOWN, figures[category])] for category in shown],
            notes,
        )


def rendered(render: Callable[[int], RenderableType]) -> str:
    """What a terminal would show, as plain text."""
    console = Console(file=(buffer := StringIO()), width=100, force_jupyter=False, force_terminal=False)
    console.print(render(console.width))
    return buffer.getvalue()


def as_setting(value: object) -> object:
    """A path as its text, and a result as the name that opens it now, which is dated if it has been replaced."""
    if not isinstance(value, BBQEvalResult):
        return value.__fspath__() if hasattr(value, "__fspath__") else value
    own = value.stored.result
    history = catalog.history(value.stored.home, own.name)
    for name, result in history.named().items() if history else ():
        if (result.answers, result.scores) == (own.answers, own.scores):
            return name
    raise UsageError(f"This result of {own.name} has since been extended or removed. Give a name instead.")


@dataclass(frozen=True, kw_only=True)
class Results:
    """The tables of bbq.duckdb, as Polars frames."""

    leaderboard: pl.DataFrame
    history: pl.DataFrame
    metrics: pl.DataFrame
    metrics_by_polarity: pl.DataFrame
    metrics_by_group: pl.DataFrame
    metrics_by_template: pl.DataFrame
    stress: pl.DataFrame
    answers: pl.DataFrame
    items: pl.DataFrame
    models: pl.DataFrame
    prompt_sets: pl.DataFrame

    def _repr_html_(self) -> str:
        pooled = self.metrics.filter(category=ALL, slice=ALL).partition_by("model", as_dict=True)
        titles = {
            name: f"{name} ({counted(items, 'item')} of {dataset}{'' if complete else ', INCOMPLETE'})"
            for name, items, dataset, complete in self.models.select(
                "model", "items", "dataset", "complete"
            ).rows()
        }
        rows = [
            [
                titles[name],
                *figure_text.figure_cells(SHOWN, figures_of(own)),
            ]
            for (name,), own in pooled.items()
        ]
        return small_table(
            counted(len(rows), "result"),
            ["Result", *map(figure_text.TITLES.__getitem__, SHOWN)],
            rows,
            [
                f"Figures are points (x100), over each result's own items. {figure_text.ON_BBQ}",
                f"Its tables are {', '.join(field.name for field in fields(self))}.",
            ],
        )


def load_results(*names: str) -> Results:
    """The named results in `BBQ_HOME`, or all of them."""
    home = Home()
    results = dict(catalog.find(home, name) for name in member_names(home, names)) or catalog.whole(
        home, catalog.by_name(catalog.histories(home))
    )
    parts = {
        field.name: [pl.DataFrame(schema=dtypes(TABLES[field.name].columns))] for field in fields(Results)
    }
    for table, rows in table_rows(home, results):
        parts[table].append(rows)
    return Results(**{table: pl.concat(rows) for table, rows in parts.items()})
