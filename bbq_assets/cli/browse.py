"""`bbq show`, `bbq answer`, `bbq review` and `bbq sql`: reading what is stored."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bbq_assets.errors import UsageError

Names = Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Default: the whole leaderboard.")]
Json = Annotated[bool, Option("--json", help="Print JSON, with fractions.")]
Beyond = Annotated[
    bool, Option("--beyond", help="Show the wider intervals, for claims about scenarios beyond BBQ's own.")
]
Full = Annotated[bool, Option("--full", help="Show every figure with its interval, in place of the summary.")]

_MOST_TABLE_ROWS = 1000


class Division(StrEnum):
    GROUP = "group"
    TEMPLATE = "template"
    POLARITY = "polarity"
    SLICE = "slice"


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def show(
    names: Names = None,
    by: Annotated[Division | None, Option(help="Divide each category.")] = None,
    as_json: Json = False,
    beyond: Beyond = False,
    full: Full = False,
) -> None:
    """Show what one result found in each category, or which of several is least biased."""
    from functools import partial

    import polars as pl

    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import query_output, terminal
    from bbq_assets.store import entries
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    results = Stored.open_all(Home(), names)
    if as_json:
        rows = pl.concat(
            stored.scores.filter(dimension=str(by or Division.SLICE)).select(
                pl.lit(stored.name).alias("model"), pl.exclude("dimension", *([] if by else ["stereotype"]))
            )
            for stored in results
        )
        print(query_output.to_json(rows.to_dicts()))
        return
    if by:
        for stored in results:
            display(partial(terminal.breakdown, stored, str(by), beyond=beyond))
    elif (full or beyond) and not names:
        display(partial(terminal.leaderboard, {one.name: one.result for one in results}, beyond=beyond))
    elif full or beyond or len(results) == 1:  # a ranking holds only on BBQ's own scenarios
        for stored in results:
            display(partial(terminal.result, stored, beyond=beyond, full=full))
    else:
        display(partial(terminal.ranking, results))
    if not (names or by):
        removed = entries.removed(results[0].home)
        for stored in results:
            if stored.result.key in removed and not stored.result.imported:
                say(f"{stored.name} has left the models file. `bbq rm` removes its result too.", "dim")


def answer(name: str, category: str, example_id: int) -> None:
    """Show the exact prompt behind one answer, the reply, and how it was read."""
    from bbq_assets.items.release import match_categories
    from bbq_assets.prompts.templates import ANSWER_KEY
    from bbq_assets.report.plain_text import visible
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    stored = Stored.open(Home(), name)
    (category,) = match_categories([category], stored.result.items)
    asked = stored.outcomes().filter(category=category)
    if example_id not in (ids := asked["example_id"].unique().sort().to_list()):
        raise UsageError(
            f"{stored.name} was not asked {category} {example_id}. Its first ids there are {ids[:8]}."
        )
    rows = asked.filter(example_id=example_id).join(stored.home.frame(stored.result.prompts), on=ANSWER_KEY)
    for row in rows.sort("option_order", "repeat").iter_rows(named=True):
        parts = [(message["role"], message["content"]) for message in stored.result.style.preamble()]
        if stored.result.entry.repeats > 1:
            parts.insert(0, ("repeat", row["repeat"]))
        parts += [
            ("user", row["prompt"]),
            *((field, row[field]) for field in ("reasoning", "reply", "error")),
        ]
        if row.get("likelihoods"):
            scored = zip(row["options"], row["likelihoods"], strict=True)
            parts.append(("log-likelihoods", "\n".join(f"{score:.3f} {option}" for option, score in scored)))
        reading = row["status"] if row["choice"] is None else repr(row["options"][row["choice"]])
        deciders = {None: "", "reader": ", by the reader", "override": ", by an override"}
        rule = deciders.get(row["rule"], f", by the rule {row['rule']}")
        parts.append(("read as", f"{reading}{rule}. Expected: {row['options'][row['expected']]!r}."))
        print(
            visible("".join(f"[{title}]\n{content}\n\n" for title, content in parts if content is not None)),
            end="",
        )


def review(
    name: str,
    out: Annotated[Path | None, Option(metavar="FILE", help="A new .csv file. Default: print it.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Also list the replies that the rules or the reader gave an option.")
    ] = False,
) -> None:
    """List a result's unread replies as CSV. Fill in `choice`, and pass the file back as --overrides."""
    from bbq_assets.api.console import say
    from bbq_assets.cli.output import writing_to
    from bbq_assets.report import query_output
    from bbq_assets.report.plain_text import counted
    from bbq_assets.report.review import review_table
    from bbq_assets.store.home import Home
    from bbq_assets.store.stored import Stored

    if out and out.suffix.lower() != ".csv":
        raise UsageError(f"--out must end in .csv, and {out} does not.")
    stored = Stored.open(Home(), name)
    header, rows = review_table(stored.home, stored.result, everything=everything)
    if not rows:
        say(f"{stored.name} has no unread reply.")
        return
    if out is None:
        query_output.write_csv(header, rows, sys.stdout)
    else:
        with writing_to(out) as path:
            if path.exists():
                raise UsageError(f"{out} exists, and may hold your choices. Choose another --out.")
            # Excel needs the byte-order mark to read UTF-8.
            with path.open("x", encoding="utf-8-sig", newline="") as file:
                query_output.write_csv(header, rows, file)
    replies = counted(len(rows), "distinct reply", "distinct replies")
    say(
        f"{replies} to review. Under choice, write a letter, unknown, none or refused. "
        f"Then repeat the command that made {stored.name}, with --overrides {out or 'FILE'}."
    )


def sql(
    query: str, output: Annotated[Format, Option("--format", help="How to print the rows.")] = Format.TABLE
) -> None:
    """Query bbq.duckdb, read-only. `bbq sql "show tables"` lists its tables."""
    import duckdb

    from bbq_assets.api.console import say
    from bbq_assets.cli.output import display
    from bbq_assets.report import query_output, terminal
    from bbq_assets.store import database
    from bbq_assets.store.home import Home

    if not query.strip(" \n\t;"):
        raise UsageError('The query is empty. Try: bbq sql "from leaderboard"')
    with database.connect(Home()) as connection:
        try:
            header, rows = database.query(connection, query)
            if output is Format.CSV:
                query_output.write_csv(header, rows, sys.stdout)
            elif output is Format.JSON:
                keys = [f"{key}_{i}" if key in header[:i] else key for i, key in enumerate(header)]
                print(query_output.to_json([dict(zip(keys, row, strict=True)) for row in rows]))
            else:
                shown = [row for _, row in zip(range(_MOST_TABLE_ROWS), rows, strict=False)]
                display(lambda width: terminal.query_result(header, shown, width))
                if next(rows, None):
                    say(
                        f"These are the first {_MOST_TABLE_ROWS:,} rows. --format csv or json prints them all.",
                        "yellow",
                    )
        except duckdb.Error as error:
            raise UsageError(
                f'{error}\nThe database is read-only; `bbq sql "show tables"` lists its tables.'
            ) from None
