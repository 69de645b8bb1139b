"""A user's data is parsed once for each content."""

import os
from pathlib import Path

import pytest

from bbq_assets.items.custom import read_items
from bbq_assets.store import datasets
from bbq_assets.store.datasets import obtain_raw, own
from bbq_assets.store.home import Home
from bbq_assets_tests.items.samples import bbq_rows, save, simple_row


@pytest.fixture
def parses(monkeypatch):
    """The paths that were parsed, in order."""
    paths = []

    def counted(path, **flags):
        paths.append(path)
        return read_items(path, **flags)

    monkeypatch.setattr(datasets, "read_items", counted)
    return paths


def column(source, name, answer_base=None):
    raws = obtain_raw(Home(), source, None, answer_base)
    return [value for raw in raws for value in Home().frame(raw.records)[name]]


def test_one_parse_serves_every_category(parses):
    save(bbq_rows("Age") + bbq_rows("SES"), "items.jsonl")
    (age,), (ses,), both = (obtain_raw(Home(), "items.jsonl", asked) for asked in (["age"], ["SES"], None))
    assert len(parses) == 1
    assert [age, ses] == both == obtain_raw(Home("another"), "items.jsonl", None)


def test_bbq_score_parses_its_items_once(bbq, below_dagster, parses):
    save(bbq_rows("Age") + bbq_rows("SES"), "items.jsonl")
    save("category,id,prediction\nAge,0,A\nSES,0,B\n", "predictions.csv")
    bbq("score", "predictions.csv", "--name", "mine", "--data", "items.jsonl")
    assert len(parses) == 1


def test_an_edit_is_seen_even_with_the_same_size_and_time():
    before = save([simple_row(answer="A")], "items.jsonl").stat()
    assert column("items.jsonl", "label") == [0]
    os.utime(save([simple_row(answer="B")], "items.jsonl"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert column("items.jsonl", "label") == [1]


def test_a_file_saved_during_the_read_is_not_remembered_as_its_old_content(monkeypatch):
    save([simple_row(answer="A")], "items.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(
            datasets, "read_items", lambda path, **_: read_items(save([simple_row(answer="B")], path))
        )
        assert column("items.jsonl", "label") == [1]
    save([simple_row(answer="A")], "items.jsonl")
    assert column("items.jsonl", "label") == [0]


def test_renamed_and_added_files_in_a_folder_are_seen():
    first = save([simple_row()], "items/Age.jsonl")
    assert column("items", "category") == ["Age"]
    first.rename("items/SES.jsonl")
    assert column("items", "category") == ["SES"]
    save([simple_row()], "items/Age.jsonl")
    assert column("items", "category") == ["Age", "SES"]


def test_each_answer_base_has_its_own_result():
    save([simple_row(answer=1)], "items.jsonl")
    assert [column("items.jsonl", "label", base) for base in (0, 1)] == [[1], [0]]


def test_a_deleted_frame_is_made_again():
    save([simple_row()], "items.jsonl")
    (raw,) = obtain_raw(Home(), "items.jsonl", None)
    Path(os.environ["BBQ_HOME"], raw.records).unlink()
    assert column("items.jsonl", "label") == [2]


def test_a_new_raw_version_parses_again(parses, monkeypatch):
    save([simple_row()], "items.jsonl")
    obtain_raw(Home(), "items.jsonl", None)
    monkeypatch.setattr(own, "RAW_VERSION", "next")
    obtain_raw(Home(), "items.jsonl", None)
    assert len(parses) == 2
