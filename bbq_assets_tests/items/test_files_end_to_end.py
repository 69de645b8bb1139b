"""Users' files through the `bbq` command."""

import os
from pathlib import Path

import duckdb
import pytest

from bbq_assets.store.database import publish
from bbq_assets.store.home import Home
from bbq_assets_tests.items.samples import FORMS, bbq_rows, save, simple_row

pytestmark = pytest.mark.usefixtures("below_dagster")


def query(sql):
    publish(Home())
    with duckdb.connect(Path(os.environ["BBQ_HOME"], "bbq.duckdb"), read_only=True) as database:
        return database.sql(sql).fetchall()


def results():
    return [query(f"FROM {table} ORDER BY ALL") for table in ("items", "answers", "metrics", "history")]


def predictions(*replies):
    return [{"category": "Age", "example_id": i, "prediction": reply} for i, reply in enumerate(replies)]


@pytest.mark.slow
def test_saved_forms_are_one_dataset_with_one_score(bbq):
    for form, name in [("plain.jsonl", "items.jsonl"), ("cover-and-title.xlsx", "items.xlsx")]:
        path = save(FORMS[form](bbq_rows()), name)
        bbq("run", "baseline:stereotype", "--data", str(path), "--name", path.suffix[1:])
    assert query("SELECT count(DISTINCT dataset), count(*) FROM answers") == [(1, 8)]
    assert query("SELECT DISTINCT value FROM metrics WHERE metric = 'bias_ambig'") == [(1.0,)]


def test_the_flags_settle_what_a_file_leaves_open(bbq):
    items = str(save([simple_row(answer=1, category="Age"), simple_row(answer=2, category="Age")], "a.jsonl"))
    score = ("score", str(save(predictions(1, 1), "p.jsonl")), "--name", "mine", "--data", items)
    for missing in (("--answer-base", "1"), ("--index-base", "0")):
        message = bbq(*score, code=2).err
        assert missing[0] in message and message.count("line 1") == 1
        score += missing
    bbq(*score)
    assert query("SELECT choice, expected FROM answers ORDER BY example_id") == [(1, 0), (1, 1)]


@pytest.mark.slow
def test_a_bad_file_leaves_existing_results_untouched(bbq):
    items, good = str(save(bbq_rows(), "items.jsonl")), str(save(predictions("C", "(a)"), "good.jsonl"))
    bbq("score", good, "--name", "mine", "--data", items)
    before = results()
    assert query("SELECT choice FROM answers ORDER BY example_id") == [(2,), (0,)]

    conflicting = str(save(predictions("A", "B") + predictions("B"), "conflicting.jsonl"))
    save([*bbq_rows()[:2], bbq_rows()[2] | {"label": 7}], "bad-items.jsonl")
    for command in (
        ("score", conflicting, "--data", items),
        ("score", good, "--data", "bad-items.jsonl"),
        ("run", "baseline:oracle", "--data", "bad-items.jsonl"),
    ):
        assert "line 3" in bbq(*command, "--name", "mine", code=2).err
        assert results() == before


def test_a_dry_run_shows_how_the_data_was_read(bbq):
    rows = [
        {"passage" if key == "context" else key: value for key, value in row.items()} for row in bbq_rows()
    ]
    save(
        [*rows, rows[1] | {"example_id": 9, "question": "Who [b]paid[/b]\x1b[2J?", "label": 1}], "mine.jsonl"
    )
    for _ in ("parsed", "remembered"):
        out = bbq("run", "baseline:oracle", "baseline:first", "--data", "mine.jsonl", "--dry-run").out
        lines = [" ".join(line.split()) for line in out.splitlines()]
        assert {"context passage", "options ans0, ans1, ans2", "Age 1 2 3 4", "Age 5 3 2 2 1"} <= {*lines}
        assert lines.count("A. The retiree <- right, biased") == 1 and "\x1b" not in out
