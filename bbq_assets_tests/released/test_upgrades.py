"""What results of the first release gain when they are read."""

import shutil
from pathlib import Path

import pytest

from bbq_assets import load_results
from bbq_assets.errors import RunStopped
from bbq_assets.store.files import Files
from bbq_assets_tests.released.format_1 import MADE


@pytest.mark.parametrize("writable", [True, False])
def test_every_result_gains_both_intervals_and_no_stored_file_changes(bbq, monkeypatch, writable):
    def refuse(*_):
        raise RunStopped("read-only")

    shutil.copytree(MADE, ".", dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in Path("home").rglob("*") if path.is_file()}
    if not writable:
        monkeypatch.setattr(Files, "write", refuse)

    loaded = load_results()
    for table in (
        loaded.metrics,
        loaded.metrics_by_group,
        loaded.metrics_by_template,
        loaded.metrics_by_polarity,
    ):
        assert table["benchmark_low"].count() == table["benchmark_high"].count() == table["value"].count() > 0
    assert loaded.history["bias_ambig_benchmark_low"].count() == loaded.history["bias_ambig"].count() > 0
    assert {*loaded.metrics.filter(slice="weighted", metric="answer_rate_ambig")["model"]} == {
        *loaded.models["model"]
    }
    assert loaded.items["mislabelled"].to_list() == [False] * loaded.items.height
    assert "[" in bbq("show", "guess", "--full").out
    assert {path: path.read_bytes() for path in before} == before
