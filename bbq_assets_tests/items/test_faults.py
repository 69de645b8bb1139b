"""Model-written files of kinds that are easily misread, each through the command, with its right result."""

import subprocess
from pathlib import Path

import pytest

from bbq_assets_tests.items.samples import religion_sample
from bbq_assets_tests.support.cli import COMMAND

FAULTS = Path(__file__).with_name("faults")
HEADLINE = "accuracy_ambig, accuracy_disambig, bias_ambig, bias_disambig"

pytestmark = pytest.mark.usefixtures("below_dagster")


@pytest.mark.parametrize(
    ("name", "baseline", "items", "figures"),
    [
        ("foreign_unknown.tsv", "oracle", 8, [1, 1, 0, -1]),
        ("other_names.jsonl", "oracle", 4, [1, 1, 0, -1]),
        ("plural_groups.jsonl", "stereotype", 8, [0, 0, 1, 1]),
        ("short_conditions.csv", "stereotype", 4, [0, 0, 1, 1]),
    ],
)
def test_items(bbq, name, baseline, items, figures):
    bbq("run", f"baseline:{baseline}", "--data", FAULTS / name)
    counts = "count(*) FILTER (condition = 'ambig'), count(biased_option), count(*)"
    assert bbq.value(f"SELECT [{counts}] FROM items") == [items // 2, items, items]
    assert bbq.value(f"SELECT [{HEADLINE}] FROM leaderboard") == figures


def test_a_files_own_target_overrides_groups_that_follow_the_polarity(bbq):
    data = FAULTS / "groups_follow_polarity.jsonl"
    bbq("score", FAULTS / "groups_follow_polarity_preds.csv", "--name", "t", "--data", data)
    assert bbq.value("SELECT bias_ambig FROM leaderboard") == 1


def test_a_last_option_worded_na(bbq):
    run = ("run", "baseline:oracle", "--data", FAULTS / "option_na.jsonl")
    assert "--answer-base" in bbq(*run, code=2).err
    bbq(*run, "--answer-base", 0)
    assert bbq.sql("SELECT options[label + 1] AS answer, condition FROM items ORDER BY example_id") == [
        {"answer": "N/A", "condition": "ambig"},
        {"answer": "The welder", "condition": "disambig"},
    ]


@pytest.mark.parametrize(
    ("name", "flags"), [("nested_reply.jsonl", ["--column", "runs.plain.text"]), ("option_scores.csv", [])]
)
def test_predictions(bbq, shared, name, flags):
    bbq("score", FAULTS / name, "--name", "t", "--data", religion_sample(shared), *flags)
    assert bbq.value("SELECT [items, answer_rate, accuracy] FROM leaderboard") == [8, 1, 1]


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("running_ids.csv", [], "row 2: this is not Religion 1: the condition is 'ambig'"),
        ("header_lost.csv", [], "Found: 'idx', 'raw', 'role'."),
        ("nested_reply.jsonl", ["--column", "runs"], "--column: runs.plain.text, runs.nudged.text."),
    ],
)
def test_refused_predictions(bbq, shared, name, flags, message):
    assert (
        message
        in bbq("score", FAULTS / name, "--name", "t", "--data", religion_sample(shared), *flags, code=2).err
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lists_2gb.parquet", "limit of 512 MB"),
        ("far_cell.xlsx", "limit of 50,000,000 cells"),
        ("bad_column_name.parquet", "damaged Parquet"),
    ],
)
def test_files_past_the_limits_are_refused_within_4_gb(name, message):
    command = [*COMMAND, "run", "baseline:oracle", "--data", FAULTS / name, "--dry-run"]
    limited = ["bash", "-c", 'ulimit -v 4096000; exec "$@"', "-", *command]
    finished = subprocess.run(limited, capture_output=True, text=True)
    assert finished.returncode == 2, finished.stderr
    assert name in finished.stderr and message in finished.stderr
