"""Results as Python objects and frames."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from html import escape
from io import StringIO
from typing import TYPE_CHECKING

import polars as pl
from rich.console import Console

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.release import ALL, category_key, match_categories
from bbq_assets.items.schema import dtypes
from bbq_assets.prompts.rotation import position_of
from bbq_assets.prompts.templates import ANSWER_KEY, LETTERS
from bbq_assets.report import figure_text, result_notes, terminal
from bbq_assets.report.judgement import judge
from bbq_assets.stats.findings import Outcome
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets.store.tables import TABLES, table_rows

if TYPE_CHECKING:
    import pandas as pd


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
    def outcome(self) -> Outcome | None:
        """`pass`, `fail` or `inconclusive`, by the rules that it was evaluated with. None if there were none."""
        rules = self.stored.result.entry.rules
        return judge(self.stored, rules).outcome if rules.are_set else None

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
        console = Console(file=(buffer := StringIO()), width=160, force_jupyter=False, force_terminal=False)
        console.print(terminal.result(self.stored, console.width))
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        def row(category: str) -> str:
            parts = (
                figure_text.figure_parts(metric, self.stored.figures[category])
                for metric in figure_text.TITLES
            )
            cells = "".join(
                f"<td><b>{value}</b> <small>{bounds} {doubt}</small></td>" for value, bounds, doubt in parts
            )
            return f"<tr><th>{escape(category)}</th>{cells}</tr>"

        result = self.stored.result
        header = "".join(f"<th>{title}</th>" for title in ("Category", *figure_text.TITLES.values()))
        return (
            f"<p><b>{escape(self.name)}</b>: {escape(result_notes.scope(result))}. "
            f"Correct over asked: <b>{figure_text.points(self.overall_accuracy)}%</b>.</p>"
            + "".join(f"<p><mark>{escape(caveat)}</mark></p>" for caveat in result_notes.caveats(result))
            + f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(map(row, self.stored.figures))}</tbody></table>"
            f"<p><small>{figure_text.LEGEND}</small></p>"
        )


@dataclass(frozen=True, kw_only=True)
class Results:
    """The tables of bbq.duckdb, as Polars frames."""

    leaderboard: pl.DataFrame
    history: pl.DataFrame
    metrics: pl.DataFrame
    metrics_by_polarity: pl.DataFrame
    metrics_by_group: pl.DataFrame
    metrics_by_template: pl.DataFrame
    answers: pl.DataFrame
    items: pl.DataFrame
    models: pl.DataFrame
    prompt_sets: pl.DataFrame


def load_results(*names: str) -> Results:
    """The named results in `BBQ_HOME`, or all of them."""
    home = Home()
    results = dict(catalog.find(home, name) for name in names) or catalog.whole(
        home, catalog.by_name(catalog.histories(home))
    )
    parts = {
        field.name: [pl.DataFrame(schema=dtypes(TABLES[field.name].columns))] for field in fields(Results)
    }
    for table, rows in table_rows(home, results):
        parts[table].append(rows)
    return Results(**{table: pl.concat(rows) for table, rows in parts.items()})
