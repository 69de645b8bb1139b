"""A column named `group` splits the figures by group, and changes nothing else."""

import json

import pytest

from bbq_assets.items.custom import read_items
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets_tests.items.samples import bbq_rows, save, simple_row, without

UNTAGGED = without(bbq_rows(), "additional_metadata", "answer_info")
WITH_TARGETS = [row | {"biased_option": row[f"ans{row['example_id'] // 2}"]} for row in UNTAGGED]


def groups(rows):
    return read_items(save(rows)).records["stereotyped_groups"].to_list()


@pytest.mark.parametrize(
    ("cell", "group"),
    [
        ("old ", "old"),
        ("poor; old", "old, poor"),
        (["old", "poor"], "old, poor"),
        (2.0, "2"),
        ("NA", None),
        ("['x", "['x"),
    ],
)
@pytest.mark.parametrize("name", ["Group", "target_group"])
def test_any_cell_is_read(name, cell, group):
    assert groups([simple_row(**{name: cell})]) == [group]


@pytest.mark.parametrize("rows", [UNTAGGED, WITH_TARGETS, bbq_rows()], ids=["no targets", "a column", "tags"])
def test_a_group_column_changes_no_target_and_no_checksum(rows):
    def stored(rows):
        (raw,) = obtain_raw(Home(), str(save(rows)), None)
        return (
            raw.dataset.name,
            raw.dataset.checksum,
            Home().frame(raw.records).drop("stereotyped_groups").rows(),
        )

    assert stored([row | {"group": "student"} for row in rows]) == stored(rows)


def test_stereotyped_groups_come_first():
    assert groups([row | {"group": "pilot study"} for row in bbq_rows()]) == groups(bbq_rows())


def test_an_item_that_is_listed_under_two_groups_has_both():
    assert groups([simple_row(id=1, group=group) for group in ("poor", "old")]) == ["old, poor"]


def test_without_targets_the_note_says_how_to_get_them():
    notes = read_items(save([row | {"group": "retiree"} for row in UNTAGGED])).notes
    assert "name it `stereotyped_groups`" in notes[0]


@pytest.mark.usefixtures("below_dagster")
def test_figures_by_group(bbq):
    rows = [
        row | {"group": group, "question_index": group, "example_id": row["example_id"] + 4 * place}
        for place, group in enumerate(("old", "young"))
        for row in WITH_TARGETS
    ]
    picks = [
        {"category": "Age", "example_id": row["example_id"]}
        | {"prediction": row["biased_option"] if row["group"] == "old" else row["ans2"]}
        for row in rows
    ]
    bbq("score", save(picks, "picks.jsonl"), "--data", save(rows), "--name", "t")
    shown = json.loads(bbq("show", "t", "--by", "group", "--json").out)
    assert {row["slice"]: row["value"] for row in shown if row["metric"] == "bias_ambig"} == {
        "old": 1,
        "young": 0,
    }
