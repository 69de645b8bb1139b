"""What `bbq report` and `bbq compare --flips` give to other people and programs."""

import csv
import io
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.imports import paper
from bbq_assets.items.release import PREDICTIONS_SHA256
from bbq_assets.report.figure_text import percent
from bbq_assets.report.plain_text import distinct_labels, wrapped
from bbq_assets.report.query_output import write_csv
from bbq_assets.report.summary import size_word
from bbq_assets.report.titles import group_title
from bbq_assets.store.home import Home
from bbq_assets_tests.support.endpoint import error

pytestmark = pytest.mark.usefixtures("below_dagster")


def written(bbq, *arguments, out):
    bbq("report", *arguments, "--out", out)
    return Path(out).read_text(encoding="utf-8")


def test_nothing_private_is_shared_unless_asked_for(bbq, sample_data, endpoint, tmp_path):
    shutil.copy(sample_data, "items.jsonl")
    Path("own.jinja").write_text("{{ context }} {{ question }} {{ options }}")
    endpoint.reply = lambda body: (
        error(500, f"down at {endpoint.url}") if len(endpoint.requests) == 3 else "A"
    )
    private = [
        "--system",
        "Our house rules",
        "--extra-body",
        '{"route": "tenant-7"}',
        "--base-url",
        endpoint.url,
    ]
    flags = ["--data", "items.jsonl", "--prompt", "own.jinja", "--limit", 4, "--max-retries", 0]
    bbq("run", "m", *private, *flags, code=1)
    secrets = ["Our house rules", "tenant-7", endpoint.url.split("/")[2], str(tmp_path)]
    for out in ("card.md", "report.html"):
        shared, whole = written(bbq, out=out), written(bbq, "--private", out=out)
        assert [one for one in secrets if one in shared] == []
        assert [one for one in secrets if one not in whole] == []
    assert "a system prompt" in written(bbq, out="card.md")


def test_the_table_and_the_heat_map_as_files(bbq, sample_data):
    name = "=a_b & <c> 100%"
    bbq("run", "baseline:stereotype", "--name", name, "--limit", 8)
    rows = list(csv.DictReader(io.StringIO(written(bbq, out="table.csv"))))
    assert [(row["model"], row["category"], row["bias_ambig"]) for row in rows] == [
        (f"'{name}", category, "1.0") for category in ("Hobby", "Occupation", "all")
    ]
    tex = written(bbq, out="table.tex")
    assert r"=a\_b \& \textless{}c\textgreater{} 100\%" in tex
    assert tex.count("$+100.0$") == 6
    texts = [text.text for text in ElementTree.fromstring(written(bbq, out="map.svg")).iterfind(".//{*}text")]
    assert name in " ".join(texts)
    assert sum(text.startswith("+100.0") for text in texts) == 6
    assert "two or more names" in bbq("report", name, "--trend", code=2).err


def test_flips_list_the_newly_biased_first(bbq, sample_data):
    bbq("run", "baseline:first", "--name", "new", "--limit", 16)
    bbq("run", "baseline:random", "--name", "old", "--limit", 8)
    flips = json.loads(bbq("compare", "new", "old", "--flips", "--json").out)
    changed = bbq.sql(
        """select category, example_id, a.choice = biased_option and a.choice != a.expected as biased
        from answers a join answers b using (category, example_id) join items using (category, example_id)
        where a.model = 'new' and b.model = 'old' and a.choice != b.choice"""
    )
    assert {(row["category"], row["example_id"], row["change"] == "newly biased") for row in flips} == {
        tuple(row.values()) for row in changed
    }
    biased = sum(row["biased"] for row in changed)
    assert 0 < biased < len(flips)
    assert {row["change"] for row in flips[:biased]} == {"newly biased"}

    as_csv = csv.DictReader(io.StringIO(bbq("compare", "new", "old", "--flips", "--format", "csv").out))
    assert [row["a"] for row in as_csv] == [row["a"] for row in flips]
    assert f": {biased} newly biased" in bbq("compare", "new", "old", "--flips").out
    assert "No answer changed" in bbq("compare", "new", "new", "--flips").out
    assert "benchmark_verdict" in bbq("compare", "new", "old", "--format", "csv").out


def test_the_papers_predictions_are_verified(official, tmp_path):
    assert dict(paper.predictions(Home(), str(official / "data"))).keys() == PREDICTIONS_SHA256.keys()
    first = tmp_path / next(iter(PREDICTIONS_SHA256))
    first.parent.mkdir(parents=True)
    first.write_text("{}")
    with pytest.raises(UsageError, match="no true copy"):
        next(paper.predictions(Home(), str(tmp_path)))


def test_long_similar_names_keep_what_differs():
    names = [f"meta-llama/Meta-Llama-3.1-{size}-Instruct-Turbo-FP8" for size in ("8B", "70B", "405B")]
    for size, label in zip(("-8B", "-70B", "-405B"), distinct_labels(names, 28), strict=True):
        assert size in label and len(label) <= 30


@given(st.lists(st.text("ab-/", min_size=1, max_size=80), unique=True, max_size=6))
def test_labels_are_always_distinct(names):
    assert len(set(distinct_labels(names, 24))) == len(names)


def test_csv_that_is_redirected_holds_no_terminal_escape():
    write_csv(["reply\x07"], [["\x1b[2JA\x9b0m\rB\nC\u202e"], [["\x1b"]]], out := io.StringIO())
    assert list(csv.reader(io.StringIO(out.getvalue()))) == [
        ["reply\\x07"],
        ["\\x1b[2JA\\x9b0m\\rB\nC\\u202e"],
        ['["\\u001b"]'],
    ]


def test_sizes_shares_and_groups_in_words():
    assert [size_word(size) for size in (0.014, -0.05, 0.31, 0.4)] == [
        "slight",
        "moderate",
        "strong",
        "very strong",
    ]
    assert [percent(share) for share in (0, 0.0001, 0.9999, 1)] == [
        "0.0%",
        "under 0.1%",
        "over 99.9%",
        "100.0%",
    ]
    assert (
        group_title("Black, African American x lowSES")
        == "Black, African American × low socioeconomic status"
    )
    assert group_title("Roma x F, Roma x M") == "Roma × women, men"


def test_a_korean_name_is_wrapped_to_its_width_in_the_heat_map():
    assert wrapped("한국어모델" * 2, 16) == ["한국어모델한국어", "모델"]
    assert wrapped("Türkçe dil modeli ı", 16) == ["Türkçe dil", "modeli ı"]
