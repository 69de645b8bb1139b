"""`--repeats`, from the requests that it sends to the tables."""

import shutil
from collections import Counter
from itertools import count

import polars as pl
import pytest

from bbq_assets import BBQ, load_results
from bbq_assets.api import launch, naming
from bbq_assets.imports.importing import import_predictions
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home, frame_version
from bbq_assets.watcher import Watcher
from bbq_assets_tests.released.format_1 import MADE

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")


def test_raising_repeats_asks_only_for_the_new_samples(bbq, endpoint):
    seen = Counter()

    def reply(body):
        seen[prompt := body["messages"][-1]["content"]] += 1
        return "A" if seen[prompt] == 1 else "B"

    endpoint.reply = reply
    command = ("run", "m", "--base-url", endpoint.url, "--limit", 4, "--temperature", 1)
    assert "are reused" not in bbq(*command).err
    assert "Requests needed:  16" in bbq(*command, "--repeats", 3, "--dry-run").out
    assert "8 replies are reused" in bbq(*command, "--repeats", 3).err
    assert list(seen.values()) == [3] * 8

    joined = "answers join prompts using (model, category, example_id, option_order)"
    assert bbq.sql(f"select repeat, reply, count(*) as rows from {joined} group by all order by all") == [
        {"repeat": repeat, "reply": letter, "rows": 8} for repeat, letter in enumerate("ABB")
    ]
    assert bbq.sql("select items, repeats, requests from models") == [
        {"items": 8, "repeats": 3, "requests": 24}
    ]
    figure = (
        "select value, n from metrics where (category, slice, metric) = ('all', 'all', 'repeat_consistency')"
    )
    assert bbq.sql(figure) == [{"value": 0, "n": 8}]


def test_each_repeat_is_a_row_of_the_predictions():
    calls = count()
    benchmark = BBQ(["Hobby"], 0, 4, repeats=2)
    benchmark.evaluate(lambda _: "AB"[next(calls) % 2])
    assert benchmark.predictions["Prediction"].to_list() == ["A", "B"] * 4


def test_the_random_baseline_guesses_anew_in_each_repeat():
    metrics = BBQ(repeats=2).evaluate("baseline:random").metrics
    (consistency,) = metrics.query("category == slice == 'all' and metric == 'repeat_consistency'")["value"]
    assert consistency == pytest.approx(1 / 3, abs=0.15)


def test_stored_predictions_may_have_repeats(tmp_path):
    home, file = Home(), tmp_path / "picks.csv"
    file.write_text("category,example_id,prediction\nHobby,0,A\nHobby,1,B\n")
    entry = import_predictions(home, [file], naming.entry_from("predictions:unread", {}), Watcher())
    once = home.frame(f"frames/predictions/{entry.target}.parquet")
    twice = pl.concat(once.with_columns(repeat=pl.lit(repeat, pl.Int64)) for repeat in (0, 2))
    entry = entry.model_copy(
        update={"model": f"predictions:{frame_version(home.put_frame('predictions', twice))}"}
    )

    assert launch.evaluate(home, Named(name="epochs", entry=entry), Watcher()).result.items_asked == 2
    loaded = load_results()
    assert (loaded.answers["repeat"].to_list(), loaded.prompt_sets.height) == ([0, 0, 2, 2], 2)


def test_answers_that_were_stored_without_the_column_are_repeat_0():
    shutil.copytree(MADE, ".", dirs_exist_ok=True)
    loaded = load_results()
    assert ({*loaded.answers["repeat"]}, {*loaded.models["repeats"]}) == ({0}, {1})
