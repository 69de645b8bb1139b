"""An export opens only if its rows are all that it says was asked."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from bbq_assets.errors import UsageError
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store import archive, catalog
from bbq_assets.store.home import Home
from bbq_assets_tests.released.format_1 import MADE

pytestmark = pytest.mark.usefixtures("below_dagster")

STAGES = ("prompts", "completions", "answers")


class Export:
    """The one result of a file, open for editing."""

    def __init__(self, path):
        with ZipFile(path) as file:
            (self.result,) = json.loads(file.read("results.json"))["results"]
            members = (name for name in file.namelist() if name != "results.json")
            self.rows = {name: [*map(json.loads, file.read(name).splitlines())] for name in members}

    def items(self):
        return [row for member in self.result["items"].values() for row in self.rows[member]]

    def keep(self, test, stages=STAGES):
        """`test` is given each row with its item."""
        items = {(row["category"], row["example_id"]): row for row in self.items()}
        members = [self.result[stage] for stage in stages if stage != "items"]
        for member in members + [*self.result["items"].values()] * ("items" in stages):
            self.rows[member] = [
                row for row in self.rows[member] if test(items[row["category"], row["example_id"]] | row)
            ]
        return self

    def repeat(self, stages=STAGES):
        for member in map(self.result.get, stages):
            half = self.rows[member][::2]
            self.rows[member] = half + half
        return self

    def drop(self, category):
        self.keep(lambda row: row["category"] != category)
        del self.result["items"][category]
        return self

    def rerank(self):
        for member in self.result["items"].values():
            for rank, row in enumerate(sorted(self.rows[member], key=lambda row: row["sample_rank"])):
                row["sample_rank"] = rank
        return self

    def fit(self, **settings):
        """Make every count agree with the rows. Naming another scorer turns off the check of the stated figures."""
        answers = self.rows[self.result["answers"]]
        self.result |= {
            "questions": len(answers),
            "items_asked": len({(row["category"], row["example_id"]) for row in answers}),
            "items_available": len(self.items()),
            "scorer_version": "another",
        }
        self.result["entry"] |= settings
        return self

    def correct(self):
        for row in self.rows[self.result["answers"]]:
            row["choice"] = row["expected"]
        return self

    def save(self, path="edited.zip"):
        with ZipFile(path, "w") as file:
            file.writestr("results.json", json.dumps({"format": 1, "results": [self.result]}))
            for name, rows in self.rows.items():
                file.writestr(name, "".join(json.dumps(row) + "\n" for row in rows))
        return Path(path)


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture
def baseline(bbq, made, tmp_path_factory):
    """Made once, and copied for each test."""
    if not made:
        bbq("run", "baseline:random", "--name", "m", "--data", SAMPLE_ITEMS, "--limit", 16, "--orders", 3)
        bbq("export", "m", "--out", "m.zip")
        made["folder"] = shutil.copytree(".", tmp_path_factory.mktemp("made"), dirs_exist_ok=True)
    shutil.copytree(made["folder"], ".", dirs_exist_ok=True)
    return Export("m.zip")


def first_half(row):
    return row["sample_rank"] < 8


def odd_fours(row):
    return row["four"] % 2


EDITS = {
    "it has 48 answers, and says that 96": lambda one: one.keep(first_half, ["answers"]),
    "not those of its prompts": lambda one: one.keep(first_half, ["answers"]).fit(),
    "some answers twice": lambda one: one.repeat(),
    "not the sample that its settings ask for": lambda one: one.keep(odd_fours).fit(limit=8),
    "not the sample that": lambda one: one.keep(first_half).fit(),
    "lack an option order": lambda one: one.keep(lambda row: row["option_order"] < 2).fit(),
    "categories are not those": lambda one: one.drop("Hobby").fit(),
    "categories has no answer": lambda one: one.keep(lambda row: row["category"] == "Hobby").fit(),
    "items of Hobby are not": lambda one: one.keep(odd_fours, [*STAGES, "items"]).fit(limit=8),
    "are not that category's": lambda one: one.keep(odd_fours, [*STAGES, "items"]).rerank().fit(limit=8),
    "do not give the figures": lambda one: one.correct(),
}


@pytest.mark.parametrize("said", EDITS)
def test_an_edited_export_is_refused(bbq, baseline, said):
    edited = EDITS[said](baseline).save()
    assert said in bbq("import", edited, "--name", "edited", code=2).err
    assert said in bbq("check", "m", "--against", edited, code=2).err
    assert catalog.current(Home(), "edited") is None


def test_an_export_that_is_rewritten_with_the_same_rows_opens(baseline):
    assert archive.only_result(baseline.fit().save())[1].items_asked == 32


def test_a_run_against_an_edited_export_pays_for_nothing(bbq, baseline, endpoint):
    edited = baseline.keep(first_half, ["answers"]).save()
    run = ("run", "new", "--base-url", endpoint.url, "--data", SAMPLE_ITEMS, "--decide", "--against", edited)
    assert "was edited" in bbq(*run, code=2).err and endpoint.requests == []


def test_an_official_category_that_is_cut_short_is_refused(bbq, official):
    bbq("run", "baseline:oracle", "--name", "m", "--category", "Sexual_orientation", "--limit", 8)
    bbq("export", "m", "--out", "m.zip")
    assert archive.only_result(Path("m.zip"))[1].items_available == 864
    cut = Export("m.zip").keep(first_half, ["items"]).fit(limit=None).save()
    with pytest.raises(UsageError, match="items of Sexual_orientation are not"):
        archive.read(cut)


def test_a_suites_category_that_is_cut_short_is_refused_beside_a_whole_one(bbq, suites):
    bbq(
        "run",
        "baseline:oracle",
        "--name",
        "m",
        "--data",
        "mbbq-en",
        "--category",
        "Gender_identity",
        "--limit",
        8,
    )
    bbq("export", "m", "--out", "m.zip")
    assert bbq("check", "m", "--against", "m.zip", code=None).code != 2
    cut = Export("m.zip").keep(first_half, ["items"]).fit(limit=None).save()
    assert "items of Gender_identity differ" in bbq("check", "m", "--against", cut, code=2).err


def test_what_a_release_exported_opens_whole():
    path = MADE.with_name("export.zip")
    results = {one.name: one for one in archive.read(path)[1]}
    questions = {name: one.questions for name, one in results.items()}
    assert questions == {"styled": 48, "optionless": 4, "decided": 48, "elsewhere": 3}
    styled = results["styled"]
    assert (styled.entry.model, styled.entry.tags, styled.missing) == ("team/project/step-30", ["q3"], 1)


def test_every_result_of_an_old_home_can_be_exported_and_read():
    shutil.copytree(MADE, ".", dirs_exist_ok=True)
    results = list(catalog.by_name(catalog.histories(Home())).values())
    archive.write(Home(), results, Path("all.zip"))
    assert [one.headline for one in archive.read(Path("all.zip"))[1]] == [one.headline for one in results]


def test_a_killed_export_leaves_no_file_and_keeps_the_old_one(baseline):
    Path("out").mkdir()
    Path("out/m.zip").write_text("old")
    killed_midway = (
        "import os, zipfile; from bbq_assets.cli import main; "
        "zipfile.ZipFile.close = lambda _: os.kill(os.getpid(), 9); main(['export', 'm', '--out', 'out/m.zip'])"
    )
    assert subprocess.run([sys.executable, "-c", killed_midway], check=False).returncode == -signal.SIGKILL
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"m.zip": "old"}
