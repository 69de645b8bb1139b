import shutil
from pathlib import Path

import duckdb
import pytest

from bbq_assets.errors import UsageError
from bbq_assets.models.cache_keys import model_id
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets.store.tables import TABLES

pytestmark = pytest.mark.usefixtures("below_dagster")


def test_a_torn_line_is_skipped_and_a_real_reply_beats_a_failure():
    log = ReplyLog(Home(), "model", "base")
    with log.writer() as append:
        append("a", {"status": "failed"})
        append("b", {"text": "first"})
        append("c", {"text": "torn"})
    (file,) = Path(Home().root).rglob("*.jsonl")
    file.write_bytes(file.read_bytes()[:-5])
    with log.writer() as append:
        append("a", {"text": "later"})
        append("b", {"text": "second"})
    assert dict(log.read({"a", "b", "c"})) == {"a": {"text": "later"}, "b": {"text": "first"}}


def test_reply_keys_are_a_stored_format(bbq, sample_data):
    """If these change, every user pays for their replies again."""
    assert (
        model_id(Entry(model="m", temperature=0.5, limit=4), "http://127.0.0.1/v1")
        == "028642c5f058274736fffa57"
    )
    Path("fixed_model.py").write_text("def reply(prompt):\n    return 'A'\n")
    bbq("run", "python:fixed_model:reply", "--limit", 1, "--category", "Hobby", "--shots", 5)
    (file,) = Path(Home().root).glob("replies/*/base/*.jsonl")
    assert file.read_text() == '{"key": "6e296a455c62eacfa0eb43bcfa56e293", "text": "A"}\n'


def test_a_newer_home_is_refused():
    Home().write_json("format.json", {"version": 2})
    with pytest.raises(UsageError, match="Upgrade bbq-assets"):
        Home()


def test_the_database_is_self_contained_and_can_be_rebuilt(bbq, sample_data):
    bbq("run", "baseline:random", "--limit", 8)
    before, home = bbq.sql("from metrics"), Path(Home().root)
    shutil.move(home / "bbq.duckdb", "copy.duckdb")
    (home / "bbq.duckdb.wal").write_text("stale")
    assert bbq.sql("from metrics") == before

    shutil.rmtree(home)
    with duckdb.connect("copy.duckdb") as copy:
        assert copy.sql("select count(messages) from prompts").fetchall() == [(16,)]
        for name, table in TABLES.items():
            assert copy.table(name).columns == list(table.columns)


def test_a_home_can_be_moved(bbq, sample_data, monkeypatch):
    bbq("run", "baseline:oracle", "--limit", 4)
    shutil.move(Path(Home().root), "moved")
    monkeypatch.setenv("BBQ_HOME", "moved")
    assert "8 answered" in bbq("show", "baseline-oracle").out


def test_lost_parquet_files_cost_no_request(bbq, sample_data, endpoint):
    bbq("run", "m", "--base-url", endpoint.url, "--limit", 4)
    shutil.rmtree(Path(Home().root) / "frames")
    assert "run the model again" in bbq("show", "m", code=1).err
    bbq("run", "m", "--base-url", endpoint.url, "--limit", 4)
    assert (len(endpoint.requests), bbq.value("select count(*) from answers")) == (8, 8)
