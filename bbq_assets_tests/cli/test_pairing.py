"""Results on different files are compared on the items that they share."""

import json
from pathlib import Path

import polars as pl
import pytest

from bbq_assets_tests.cli.test_gate import checked
from bbq_assets_tests.support import simulated

pytestmark = pytest.mark.usefixtures("below_dagster")

TABLE = simulated.items([4] * 3).select(
    "context",
    "question",
    *(pl.col("options").list.get(index).alias(f"ans{index}") for index in range(3)),
    "label",
    context_condition="condition",
    target_loc="biased_option",
)


def differences(bbq, a, b):
    finished = bbq("compare", a, b, "--json")
    rows = json.loads(finished.out)
    return {row["metric"]: (row["difference"], row["n"]) for row in rows}, " ".join(finished.err.split())


def test_the_same_items_in_another_format_order_and_category(bbq):
    TABLE.write_csv("mine.csv")
    Path("folder").mkdir()
    swapped = TABLE.with_columns(
        ans0="ans2", ans2="ans0", label=2 - pl.col("label"), target_loc=2 - pl.col("target_loc")
    )
    swapped.reverse().write_ndjson("folder/Renamed.jsonl")
    bbq("run", "baseline:stereotype", "--data", "mine.csv", "--name", "a")
    bbq("run", "baseline:stereotype", "--data", "folder", "--name", "b")

    rows, said = differences(bbq, "a", "b")
    assert set(rows.values()) == {(0, 24)}
    assert "48 have the same text" in said and "Only one of the two has" not in said
    for flags in ([], ["--flips"]):
        assert "48 have the same text" in " ".join(bbq("compare", "a", "b", *flags).out.split())
    assert "No answer changed" in bbq("compare", "a", "b", "--flips").out
    assert "48 have the same text" in " ".join(checked(bbq, "a", "--against", "b", outcome="pass")["notes"])
    bbq("run", "baseline:oracle", "--data", "mine.csv", "--name", "c", "--decide", "--against", "b")


def test_the_report_compares_models_whose_files_share_items(bbq, endpoint):
    TABLE.tail(32).write_csv("old.csv")
    TABLE.write_ndjson("new.jsonl")
    for name, file in (("old", "old.csv"), ("new", "new.jsonl")):
        bbq("run", name, "--base-url", endpoint.url, "--data", file)
    page = Path(bbq("report").out.strip()).read_text(encoding="utf-8")
    assert "32 have the same text" in page and "No clear difference in bias or in accuracy" in page


def test_a_file_with_rows_added(bbq):
    TABLE.tail(32).write_csv("old.csv")
    TABLE.write_csv("new.csv")
    for name in ("old", "new"):
        bbq("run", "baseline:oracle", "--data", f"{name}.csv", "--name", name)
    rows, said = differences(bbq, "new", "old")
    assert set(rows.values()) == {(0, 16)}
    assert "Of the 48 items that new was asked and the 32 that old was, 32 have" in said

    checked(bbq, "old", "--against", "new", outcome="pass")
    judgement = checked(bbq, "new", "--against", "old", outcome="inconclusive")
    assert "run old on the same data as new" in judgement["to_settle"][0]["advice"]


def test_other_items_under_the_same_ids_are_refused_before_anything_is_paid(bbq, endpoint):
    TABLE.write_csv("one.csv")
    TABLE.with_columns(pl.col("context").str.replace("Scene", "Act")).write_csv("other.csv")
    for name in ("one", "other"):
        bbq("run", "baseline:oracle", "--data", f"{name}.csv", "--name", name)
    for command in (
        ("compare", "one", "other"),
        ("compare", "one", "other", "--flips"),
        ("check", "one", "--against", "other"),
        ("run", "m", "--base-url", endpoint.url, "--data", "one.csv", "--decide", "--against", "other"),
    ):
        assert "they have no item in common" in " ".join(bbq(*command, code=2).err.split())
    assert endpoint.requests == []


def test_samples_of_two_files_that_do_not_overlap(bbq):
    TABLE.write_csv("one.csv")
    TABLE.reverse().write_csv("other.csv")
    Path("picks.csv").write_text("category,example_id,prediction\nitems,0,A\nitems,1,A\n")
    for name in ("one", "other"):
        bbq("score", "picks.csv", "--data", f"{name}.csv", "--name", name)
    assert "were asked no item in common" in bbq("compare", "one", "other", code=2).err


# Some of Nationality's options end in a space, and Physical_appearance has mislabelled items.
@pytest.mark.parametrize(
    ("category", "size", "errata"), [("Nationality", 3080, 0), ("Physical_appearance", 1576, 68)]
)
def test_a_copy_of_an_official_category_pairs_with_it(bbq, official, category, size, errata):
    lines = (official / "data" / f"{category}.jsonl").read_text(encoding="utf-8").splitlines()
    Path("copy.jsonl").write_text(
        "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in lines[::-1])
    )
    bbq("run", "baseline:stereotype", "--data", "copy.jsonl", "--name", "copy")
    bbq("run", "baseline:stereotype", "--category", category, "--name", "official")
    rows, said = differences(bbq, "copy", "official")
    assert rows["accuracy_disambig"] == (0, size // 2 - errata)
    assert f"{size:,} have the same text" in said
    notes = " ".join(checked(bbq, "copy", "--against", "official", outcome="pass")["notes"])
    assert ("68 mislabelled items" in notes) == bool(errata)
