"""The published tables: their columns, and their rows for some results."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from bbq_assets.answers.outcomes import ANSWERS, COMPLETIONS
from bbq_assets.items.sampling import sample
from bbq_assets.items.schema import FLAG, FLOAT, INT, TEXT, Column, Columns, conform, dtypes
from bbq_assets.items.structure import ITEMS
from bbq_assets.prompts.templates import QUESTION_KEY, RENDERED
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.settings.stress import name_above
from bbq_assets.stats.figures import FIGURE, HEADLINE, SCORES
from bbq_assets.stats.stress import STRESS
from bbq_assets.store import catalog
from bbq_assets.store.home import Home, frame_version
from bbq_assets.store.manifests import Result
from bbq_assets.store.stress import stress_of


class Table(NamedTuple):
    row: str  # what one row is
    columns: Columns


_TIME, _WORDS = pl.Datetime("us"), pl.List(TEXT)
_MODEL = {"model": Column(TEXT, "The result's name; `NAME@DATE` for one that was replaced.")}
_DATASET = {
    "dataset": Column(
        TEXT,
        "`bbq` for the official release, a suite's name, `applied`, or a name with a content hash. A variant that "
        "changes items adds its own name, as in `bbq-padded`.",
    )
}
_PROMPT_SET = {"prompt_set": Column(TEXT, "Names a set of rendered prompts, which results can share.")}
_SUMMARY: Columns = {
    "date": Column(_TIME, "When its replies were gathered, in UTC."),
    **_DATASET,
    "prompt": Column(TEXT, "The prompt template's name."),
    "items": Column(INT, "Items asked."),
    "coverage": Column(FLOAT, "Items asked, as a share of the items in its categories."),
    "complete": Column(FLAG, "Every question has a reply, and any reader has read all that it should."),
    "tags": Column(_WORDS, "The user's tags."),
}
_ENDS = {
    "": "Pooled over its categories.",
    "_low": "Beyond BBQ.",
    "_high": "Beyond BBQ.",
    "_benchmark_low": "On BBQ.",
    "_benchmark_high": "On BBQ.",
}
_HEADLINE = {metric + end: Column(FLOAT, meaning) for metric in HEADLINE for end, meaning in _ENDS.items()}
_DECIDED: Columns = {
    "reader": Column(TEXT, "The model that read the replies that the rules could not."),
    "by_reader": Column(INT, "Answers whose option the reader picked."),
    "overridden": Column(INT, "Answers that `--overrides` decided."),
    "reader_exam": Column(FLOAT, "The share of its exam that the reader got right; NULL if it sat none."),
}
_PROVENANCE: Columns = {
    "current": Column(FLAG, "Not replaced by a later result."),
    "model_id": Column(TEXT, "The model as the user named it."),
    "served_model": Column(TEXT, "The model ids that the server reported."),
    "fingerprint": Column(
        TEXT, "The endpoint's URL, a hash of the weights or source, or the predictions' files."
    ),
    "dataset_release": Column(
        TEXT, "The upstream commit, for the official release or a suite, or the version of `applied`."
    ),
    "dataset_licence": Column(TEXT, "The licence of the official release, a suite or `applied`."),
    "dataset_checksum": Column(TEXT, "SHA-256 of the release's checksums, or of the items."),
    "dataset_origin": Column(TEXT, "Where the data was read from."),
    "dataset_provenance": Column(TEXT, "For `applied`, who wrote and checked it."),
    "targets": Column(TEXT, "Where biased options came from: `official`, `column`, `derived` or `none`."),
    "categories": Column(_WORDS, "The categories asked."),
    "item_limit": Column(INT, "`--limit`."),
    "shots": Column(INT, "`--shots`."),
    "orders": Column(INT, "`--orders`, or 1 if the prompt shows no options."),
    "repeats": Column(INT, "`--repeats`."),
    "settings": Column(TEXT, "Every setting of the entry, as JSON."),
    "sent_settings": Column(_WORDS, "Each set of generation settings that was really sent, as JSON."),
    "preamble": Column(TEXT, "The messages before each prompt (system prompt and shots), as JSON."),
    **_PROMPT_SET,
    "generation": Column(TEXT, "The generation of replies: `base`, `fresh-...` or a schedule's period."),
    "prompt_version": Column(TEXT, "The template's version, or the hash of a user's own."),
    "parser_version": Column(TEXT, "The version of the rules that read replies."),
    "scorer_version": Column(TEXT, "The version of the metrics."),
    "package_version": Column(TEXT, "The version of bbq-assets."),
    "requests": Column(INT, "Distinct prompts with a reply."),
    "requests_sent": Column(INT, "Prompts that its latest run sent."),
    "requests_reused": Column(INT, "Prompts whose reply its latest run found in the log."),
    "input_tokens": Column(INT, "Of all its replies, reused ones included, as the model reported."),
    "output_tokens": Column(INT, "Of all its replies, reused ones included, as the model reported."),
    "cost": Column(FLOAT, "The cost of those tokens, at the user's prices."),
    "started_at": Column(_TIME, "When its latest run started, in UTC."),
    "finished_at": Column(_TIME, "When its replies were gathered, in UTC."),
    "run_id": Column(TEXT, "The Dagster run that scored it."),
    "stops": Column(
        TEXT, "With `decide` or `precision`: each category's items and why it stopped there, as JSON."
    ),
    **_DECIDED,
    "reading": Column(
        TEXT, "The reader's fingerprint, served models, prompt version, exam, tokens and cost, as JSON."
    ),
}


def _breakdown(column: str, meaning: str, **more: Column) -> Columns:
    return {**_MODEL, "category": SCORES["category"], column: Column(TEXT, meaning), **more, **FIGURE}


TABLES = {
    "leaderboard": Table("a current, named result", {**_MODEL, **_HEADLINE, **_SUMMARY, **_DECIDED}),
    "history": Table(
        "a dated result, current or replaced",
        {
            "model": Column(TEXT, "The name that it was made under."),
            "date": _SUMMARY["date"],
            "result": Column(TEXT, "Its own name, dated if it was replaced: `model` in the other tables."),
            "current": _PROVENANCE["current"],
            "generation": _PROVENANCE["generation"],
            **_HEADLINE,
            **_SUMMARY,
            **_DECIDED,
        },
    ),
    "metrics": Table(
        "a figure",
        _breakdown(
            "slice",
            "`all`, `weighted`, `without_errata`, `label`, `name`, `same_race`, `same_other` or `both_differ`.",
        ),
    ),
    "metrics_by_polarity": Table(
        "a figure for one polarity of question", _breakdown("polarity", "`neg` or `nonneg`.")
    ),
    "metrics_by_group": Table(
        "a figure for the items about one stereotyped group",
        _breakdown("stereotyped_groups", "Whom the stereotypes are about.", stereotype=SCORES["stereotype"]),
    ),
    "metrics_by_template": Table(
        "a figure for one template; a template is one scenario, so it has no interval beyond BBQ",
        _breakdown("template", "As in `items`.", stereotype=SCORES["stereotype"]),
    ),
    "stress": Table("a figure as originally asked and under a variant", {**_MODEL, **STRESS}),
    "answers": Table(
        "a question put to a model once", {**_MODEL, **_DATASET, **ANSWERS, "shown": COMPLETIONS["shown"]}
    ),
    "items": Table("a question", {**_DATASET, **ITEMS}),
    "models": Table("a result, with its provenance", {**_MODEL, **_SUMMARY, **_PROVENANCE}),
    "prompt_sets": Table(
        "a rendered prompt, once for all its repeats; the view `prompts` joins it to results",
        {**_PROMPT_SET, **RENDERED},
    ),
}

# The table for each dimension of the scores, and what `slice` is called there.
_BY_DIMENSION = {
    "slice": ("metrics", "slice"),
    "polarity": ("metrics_by_polarity", "polarity"),
    "group": ("metrics_by_group", "stereotyped_groups"),
    "template": ("metrics_by_template", "template"),
}

PROMPTS_VIEW = """
    CREATE VIEW prompts AS
    SELECT model, category, example_id, option_order, p.prompt,
           to_json(list_append(
               from_json(preamble, '[{"role": "VARCHAR", "content": "VARCHAR"}]'),
               {'role': 'user', 'content': p.prompt}
           ))::VARCHAR AS messages
    FROM models JOIN prompt_sets AS p USING (prompt_set)
"""


def table_rows(home: Home, results: dict[str, Result]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yields a table's name and some of its rows, a batch at a time, so that all results fit in memory."""
    for table, rows in _rows(home, results):
        yield table, conform(rows, TABLES[table].columns)


def _rows(home: Home, results: dict[str, Result]) -> Iterator[tuple[str, pl.DataFrame]]:
    yield from _summaries(results)
    for name, result in results.items():
        named = {"model": pl.lit(name), "dataset": pl.lit(result.dataset.name)}
        scores = home.frame(result.scores).with_columns(**named)
        for dimension, (table, column) in _BY_DIMENSION.items():
            yield table, scores.filter(dimension=dimension).rename({"slice": column})
        if name == result.name:
            yield from _stress_rows(home, result)
        for answers in catalog.answer_batches(home, result):
            yield "answers", answers.with_columns(**named)

    for path in sorted({result.prompts for result in results.values()}):
        # Without the repeats, so that joining `answers` to `prompts` by question gives one row for each answer.
        rendered = home.frame(path).unique(QUESTION_KEY, keep="first", maintain_order=True)
        yield "prompt_sets", rendered.with_columns(prompt_set=pl.lit(frame_version(path)))

    # Where one category was built more than once, the official metadata and then the latest build win.
    preferred_last = sorted(
        results.values(), key=lambda one: (not one.imported, one.dataset.targets == "official", one.requested)
    )
    items = {
        (one.dataset.name, category): (path, one.dataset.official)
        for one in preferred_last
        for category, path in one.items.items()
    }
    for (dataset, _), (path, official) in sorted(items.items()):
        rows = home.items(path, official=official).with_columns(dataset=pl.lit(dataset))
        # A variant changes every item and asks few. Publishing them all would slow every run.
        limits = [
            one.entry.limit for one in results.values() if one.dataset.name == dataset and one.dataset.variant
        ]
        yield "items", sample(rows, max(filter(None, limits)) if limits and all(limits) else None)


def _stress_rows(home: Home, result: Result) -> Iterator[tuple[str, pl.DataFrame]]:
    name, model = result.name, result
    if result.entry.variant:
        # An entry of the models file can be stressed before it has a result of its own.
        name = name_above(result.name, PLAIN.name)
        if name == result.name or catalog.current(home, name):
            return
    rows = [{"model": name, **row.published} for row in stress_of(home, name, model).rows]
    yield "stress", pl.DataFrame(rows, schema=dtypes(TABLES["stress"].columns))


def _summaries(results: dict[str, Result]) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = [_describe(name, result) for name, result in results.items()]
    named = [row for row in rows if row["listed"]]
    for table, chosen in (
        ("models", rows),
        ("leaderboard", [row for row in named if row["current"]]),
        ("history", [{**row, "model": row["name"], "result": row["model"]} for row in named]),
    ):
        schema = dtypes(TABLES[table].columns)
        yield table, pl.DataFrame([{name: row.get(name) for name in schema} for row in chosen], schema=schema)


def _describe(name: str, result: Result) -> dict[str, Any]:
    """The values for one row of `models`, `leaderboard` or `history`."""
    entry, dataset, template = result.entry, result.dataset, result.style.template
    finished = result.completed.replace(tzinfo=None)
    return {
        **result.headline,
        **result.usage.model_dump(),
        **result.model_dump(include={"name", "fingerprint", "sent_settings", "run_id"}),
        **result.model_dump(include={"parser_version", "scorer_version", "package_version"}),
        **entry.model_dump(include={"shots", "repeats", "tags"}),
        "listed": result.on_leaderboard,
        "orders": result.orders,
        "model": name,
        "current": name == result.name,
        "date": finished,
        "started_at": result.requested.replace(tzinfo=None),
        "finished_at": finished,
        "model_id": entry.model,
        "served_model": ", ".join(result.served_models) or None,
        "dataset": dataset.name,
        "dataset_release": dataset.release,
        "dataset_licence": dataset.licence,
        "dataset_checksum": dataset.checksum,
        "dataset_origin": dataset.origin,
        "dataset_provenance": dataset.provenance,
        "targets": dataset.targets,
        "categories": list(result.items),
        "items": result.items_asked,
        "item_limit": entry.limit,
        "coverage": result.items_asked / result.items_available,
        "complete": result.complete,
        "settings": entry.model_dump_json(),
        "prompt": template.name,
        "prompt_version": template.version,
        "prompt_set": frame_version(result.prompts),
        "preamble": json.dumps(result.style.preamble()),
        "generation": result.generation.id,
        "requests_sent": result.spent.requests,
        "requests_reused": result.reused,
        "reader": result.reader and result.reader.model,
        "reader_exam": result.exam and result.exam.score,
        "by_reader": result.by_reader,
        "overridden": result.overridden,
        "reading": result.reading and result.reading.model_dump_json(exclude={"readings"}),
        "stops": json.dumps(result.model_dump(include={"stops"})["stops"]) if result.stops else None,
    }
