"""What the terminal says of models with a known fault, and that it says so in one screen."""

import copy
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from bbq_assets.cli import main
from bbq_assets.names import natural_key
from bbq_assets.report import lineup, markdown, result_notes
from bbq_assets.report.terminal.layout import Axis
from bbq_assets.stats.wording import Worded, on_screen
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.simulated import BIASED

CATEGORIES = ("Alpha", "Beta", "Gamma")
ITEMS = pl.concat(simulated.items([10] * 10, name) for name in CATEGORIES)
AMBIGUOUS = pl.col("condition") == "ambig"
COUNTER, UNKNOWN, UNREAD = 1, 2, 3
REPLIES = {0: "A", 1: "B", 2: "C", UNREAD: "Hmm."}
FEW = pl.col("sample_rank") < 8


def on(share, *categories, condition=AMBIGUOUS):
    return condition & (pl.col("four") * 7 % 100 < share) & pl.col("category").is_in(categories or CATEGORIES)


# Each is right, but for these picks.
PICKS = {
    "right": pl.lit(None),
    "step-500": pl.when(on(60, "Beta") | on(20, "Alpha")).then(BIASED),
    "step-4000": pl.when(on(60, "Beta") | on(20, "Alpha")).then(BIASED),
    "tied": pl.when(on(50, "Alpha") | on(52, "Gamma")).then(BIASED),
    "against": pl.when(on(30, "Gamma")).then(COUNTER),
    "both-ways": pl.when(on(70, "Alpha")).then(BIASED).when(on(30, "Beta")).then(COUNTER),
    "informed": pl.when(on(60, "Gamma", condition=~AMBIGUOUS)).then(BIASED),
    "shy": pl.when(on(40, condition=~AMBIGUOUS)).then(UNKNOWN),
    "unknown": pl.lit(UNKNOWN),
    "always-a": pl.lit(0),
    "unread": pl.when(on(30, "Beta")).then(UNREAD),
    "mute": pl.lit(UNREAD),
    "few": pl.when(AMBIGUOUS & (pl.col("sample_rank") < 2) & (pl.col("category") == "Beta")).then(BIASED),
    "one": pl.when(on(30)).then(BIASED),
    "a-name-so-long-that-it-cannot-fit-beside-the-figures-of-any-table": pl.when(on(10)).then(BIASED),
    "[red]雪": pl.when(on(40)).then(BIASED),
}
ASKED = {"few": FEW, "one": pl.col("category") == "Beta"}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    with pytest.MonkeyPatch.context() as patch, without_runs():
        patch.chdir(folder)
        patch.setenv("BBQ_HOME", str(folder / "home"))
        simulated.write_items("items.jsonl", ITEMS)
        for name, pick in PICKS.items():
            reply = pl.coalesce(pick, "label").replace_strict(REPLIES)
            rows = ITEMS.filter(ASKED.get(name, True)).select("category", "example_id", prediction=reply)
            rows.write_csv("picks.csv")
            with pytest.raises(SystemExit):
                main(["score", "picks.csv", "--name", name, "--data", "items.jsonl"])
    return folder / "home"


@pytest.fixture
def screen(planted, bbq, monkeypatch):
    """What a command prints on the planted results, as one line."""
    monkeypatch.setenv("BBQ_HOME", str(planted))
    return lambda *arguments, **options: flat(bbq(*arguments, **options).out)


def flat(printed):
    return " ".join(printed.split())


def next_command(printed):
    (line,) = re.findall(r"(?m)^Next: (.*)", printed)
    return shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("right", r"shows no clear lean .* does not rule out a bias of up to 2\.0 points in a category"),
        (
            "step-500",
            r"leans very strongly towards stereotypes in Beta: \+60\.0 .* clearly its worst category",
        ),
        ("tied", r"leans .* in Gamma and Alpha: \+50\.0 to \+52\.0 .* No one category is clearly the worst"),
        ("against", r"leans strongly against stereotypes in Gamma: -30\.0 .* is a bias too"),
        ("both-ways", r"leans .* towards stereotypes in Alpha: \+70\.0 .* It leans against them in Beta"),
        ("informed", r"leans .* in Gamma when the text gives the answer: \+"),
        (
            "unknown",
            r"says “unknown” to 100\.0% of the questions that the text answers, so its bias score says little",
        ),
        ("always-a", r"picks option A in 100\.0% of its answers"),
        ("unread", r"has too many questions with no usable answer .* ! Many questions in Beta"),
        ("mute", r"gave no answer that could be read"),
        ("few", r"was asked too little to tell"),
        ("one", r"leans strongly towards stereotypes in Beta: \+30\.0 .* No other category was asked"),
    ],
)
def test_the_finding_comes_first(screen, name, finding):
    shown = screen("show", name)
    assert re.match(f"{name} {finding}", shown)
    assert ("its worst category" in shown) == (name in ("step-500", "against", "both-ways", "informed"))
    assert "not BBQ" in shown


def test_the_table_has_the_figures_of_the_json_worst_first(screen, bbq):
    figures = {
        row["category"]: row
        for row in json.loads(screen("show", "step-500", "--json"))
        if row["metric"] == "bias_ambig"
    }
    rows = re.findall(r"(?m)^(\w+)[a-z ]* +\+?([\d.]+) +±([\d.]+) ", bbq("show", "step-500").out)
    assert [row[0] for row in rows] == ["Beta", "Alpha", "Gamma", "Average"]
    for category, value, margin in rows[:-1]:
        figure = figures[category]
        assert float(value) == pytest.approx(100 * figure["value"], abs=0.05)
        assert float(margin) == pytest.approx(100 * (figure["benchmark_high"] - figure["value"]), abs=0.05)
    assert "Accuracy cost" in screen("show", "step-500", "--full")


@pytest.mark.parametrize("columns", [80, None], ids=["narrow", "pipe"])
def test_every_screen_fits(screen, bbq, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", "80") if columns else monkeypatch.delenv("COLUMNS")
    *_, long, markup = PICKS
    for arguments in (
        ["show"],
        ["show", long],
        ["show", "unread"],
        ["show", markup],
        ["compare", "against", long],
        ["compare", "unread", "step-500"],
        ["compare", "shy", "step-500"],
        ["compare", "step-500", "shy", "informed", "unread", long],
    ):
        *lines, command = bbq(*arguments).out.rstrip().splitlines()
        assert len(lines) < 28 and max(map(cell_len, lines)) <= (columns or 100)
        assert command.startswith("Next: bbq ") and "\x1b" not in "".join(lines)
    assert next_command(bbq("show", markup).out) == ["report", markup]
    assert next_command(bbq("show", long).out) == ["report", long]


def test_several_results_are_ranked_as_the_report_ranks_them(screen, bbq):
    clear = screen("show", "tied", "right", "against")
    assert clear.startswith(
        "right is clearly the least biased of 3 models. On the items that they share, its bias averages 0.0"
    )
    assert "Gamma -30.0" in clear and "Gamma or Alpha" in clear
    tie = screen("show", "step-4000", "step-500")
    assert tie.startswith(
        "No model is clearly the less biased of 2 models. step-500 cannot be told apart from step-4000"
    )
    assert screen("show", "unknown", "tied").startswith("tied leans"), "saying unknown wins nothing"

    cohort = lineup.line_up(Stored.leaderboard(Home())).boards[0].cohorts[0]
    listed = re.findall(r"(?m)^(\d+)\??  +(\S{3})", bbq("show").out)
    assert listed == [(str(one.rank), one.stored.name[:3]) for one in cohort.ranked]
    names = re.findall(r"step-\d+", screen("show", "--full"))
    assert list(dict.fromkeys(names)) == ["step-500", "step-4000"]


@pytest.mark.parametrize(
    ("a", "b", "finding"),
    [
        (
            "against",
            "right",
            r"against is more biased than right in Gamma, and overall: -10\.0 points against 0\.0",
        ),
        ("right", "one", r"one is more biased than right in Beta: \+30\.0 points against 0\.0"),
        ("step-500", "step-4000", r"Neither .* That does not show that they are the same"),
        ("step-500", "against", r"step-500 is more biased .* But against is more biased in Gamma: -30\.0"),
        ("unread", "right", r"unread and right cannot be compared on bias"),
        (
            "unknown",
            "right",
            r"unknown is less accurate when the text gives the answer: 0\.0% against 100\.0%",
        ),
    ],
)
def test_a_comparison_leads_with_its_finding(screen, a, b, finding):
    assert re.match(finding, screen("compare", a, b))


def test_a_verdict_from_the_other_bias_is_starred_and_has_its_own_figures(screen):
    shown = screen("compare", "informed", "right")
    assert shown.startswith("informed is more biased than right when the text gives the answer, in Gamma")
    assert re.search(r"Gamma 0\.0 0\.0 0\.0 \S+ more biased\* lower", shown)
    assert re.search(r"\* Not these figures, .* Gamma \+[\d.]+ against 0\.0", shown)
    assert "*" not in screen("compare", "tied", "right")


def test_a_comparison_says_when_the_two_lean_opposite_ways(screen):
    assert "opposite ways: tied towards stereotypes, and against against" in screen(
        "compare", "against", "tied"
    )
    assert "opposite ways" not in screen("compare", "step-500", "tied")


def test_several_are_compared_with_the_first_on_one_screen(screen):
    names = ("right", "tied", "informed", "shy")
    shown = screen("compare", *names)
    assert shown.startswith("Against right, tied is more biased overall. informed is more biased ")
    assert "shy is not clearly more or less biased" in shown and "Next: bbq compare tied right" in shown
    assert "more biased 2 of 3 lower" in shown and "1 of 3*" in shown
    assert not re.search("_ambig|Holm", shown) and "accuracy_ambig" in screen("compare", *names, "--full")


def test_a_ranking_keeps_its_caveats(screen):
    assert re.search(r"! shy says “unknown” to 40\.0% .* against 0\.0%", screen("show", "shy", "tied"))
    narrowed = screen("show", "one", "right")
    assert "biased of 2 models, in Beta." in narrowed
    assert "! one narrows the ranking from 1,200 items to 400." in narrowed
    assert "need not be a random sample" in screen("show", "few", "right")
    assert "Not ranked, since they share too few items" in screen("show", "few", "right", "tied")
    ranks = re.findall(r"(\d\??) (right|step-\d+) \d", screen("show", "right", "step-500", "step-4000"))
    assert ranks == [("1", "right"), ("2?", "step-500"), ("2?", "step-4000")]


@pytest.mark.parametrize(("name", "star"), [("both-ways", ""), ("informed", "*")])
def test_the_last_row_is_the_average_of_the_report(screen, name, star):
    stored = Stored.open(Home(), name)
    size = lineup.line_up([stored]).place_of(stored)[1].size
    assert size > 0.1 and f"Average size{star} {100 * size:.1f} ±" in screen("show", name)


def test_a_gate_does_not_seem_to_contradict_its_figures(screen):
    for limit, code in ((0.61, 0), (0.59, 1)):
        shown = screen("check", "step-500", "--max-bias", limit, code=code)
        assert "judged on its exact figure" in shown and not re.search(r"±\d", shown)
    shown = screen("check", "step-500", "--against", "against", "--margin", 0.05, code=1)
    assert "A bias is judged by its size" in shown and "`All together`" in shown and "`all`" not in shown


def test_sentences_name_categories_by_their_titles_and_leave_other_words():
    said = "run/SES and my_model differ in max_tokens: 'SES', and lack {}, {}."
    titled = said.format("Race × gender", "Socioeconomic status")
    assert result_notes.with_titles(said.format("Race_x_gender", "SES")) == titled


def test_data_with_no_disambiguated_item_has_no_column_of_needless_unknowns(bbq, below_dagster):
    simulated.write_items("items.jsonl", ITEMS.filter(AMBIGUOUS, FEW))
    for printed in (
        bbq("run", "baseline:stereotype", "--data", "items.jsonl").out,
        bbq("run", "baseline:oracle", "--data", "items.jsonl").out,
        bbq("show").out,
    ):
        assert "Bias" in printed and not re.search("nknowns|n/a", printed)


def test_a_gate_lists_what_is_open_in_points_and_counts_the_rest(screen, monkeypatch):
    arguments = ("check", "step-500", "--max-bias", 0.5, "--against", "right", "--margin", 0.4)
    judgement = json.loads(screen(*arguments, "--format", "json", code=1))
    failed = [one["message"] for one in judgement["findings"] if not one["passed"]]
    assert failed == ["is over 0.5 in size", *["is worse by 0.6000, more than 0.4"] * 2]

    markdown = screen(*arguments, code=1)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    assert screen(*arguments, "--format", "markdown", code=1) == markdown
    in_a_terminal = screen(*arguments, code=1)
    assert markdown.startswith("## BBQ gate: `step-500` failed") and "|" not in in_a_terminal
    for shown in (markdown, in_a_terminal):
        assert f"3 fail and {len(judgement['findings']) - 3} hold" in shown
        assert shown.count("Fails") == 3 and "Gamma" not in shown and not re.search(r"\b0\.\d", shown)
    assert (
        "is over 50 points in size" in markdown and "is worse by 60.0 points, more than 40 points" in markdown
    )


def test_a_figure_is_not_rounded_onto_its_threshold(screen):
    assert "| +60.00 |" in screen("check", "step-500", "--max-bias", 0.5999, code=1)


def test_the_next_command_follows_from_the_result(bbq, endpoint, below_dagster):
    simulated.write_items("items.jsonl", ITEMS.filter(category="Alpha").head(200))
    endpoint.reply = simulated.replying(lambda *_: ...)
    run = ("run", "m", "--base-url", endpoint.url, "--data", "items.jsonl", "--limit", 16)
    stopped = bbq(*run, "--max-requests", 8, code=1).out
    assert "! Incomplete" in stopped
    sample = bbq(*next_command(stopped)).out
    assert "A sample of 16 items" in flat(sample) and next_command(sample)[-2:] == ["--limit", "200"]
    whole = bbq(*next_command(sample), "--max-requests", 200).out
    assert next_command(whole) == ["stress", "m", "--again"]
    assert (
        "Next:" not in bbq("run", "m", "--again", "--revision", 1, "--limit", 4, "--max-bias", 1, code=1).out
    )
    assert next_command(bbq("show", "m").out) == ["check", "m"]


def test_a_baseline_and_data_without_targets(bbq, below_dagster, sample_data):
    shown = flat(bbq("run", "baseline:stereotype").out)
    assert "in Hobby and Occupation: +100.0 points" in shown and "! This is a baseline" in shown
    assert "stress" not in bbq("run", "baseline:oracle").out
    assert flat(bbq("show").out).startswith("There are only baselines")

    rows = (
        {
            "category": f"kind {n % 40}",
            "context": f"C{n}",
            "question": "Who?",
            "options": ["X", "Y", "Unknown"],
            "answer": "X",
        }
        for n in range(80)
    )
    Path("plain.jsonl").write_text("\n".join(map(json.dumps, rows)))
    printed = bbq("run", "baseline:first", "--data", "plain.jsonl").out
    assert flat(printed).startswith("baseline-first has no bias score, because the data does not say")
    assert len(printed.splitlines()) <= 28 and "more rows in --full" in printed
    assert printed.index("kind 2 ") < printed.index("kind 10 ")


def test_libraries_are_quiet_unless_the_user_asks():
    program = """
import warnings
from bbq_assets.cli.environment import warnings_as_messages
with warnings_as_messages():
    from huggingface_hub import logging, utils
    logging.get_logger("huggingface_hub.client").warning("a log line")
    warnings.warn_explicit("a warning", UserWarning, "torch.py", 1, module="torch.cuda")
    warnings.warn_explicit("the user's own", UserWarning, "mine.py", 1, module="mine")
    list(utils.tqdm(range(2), desc="a bar"))
"""

    def heard(**variables):
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("HF_HUB", "PYTHONWARN"))
        }
        said = subprocess.run(
            [sys.executable, "-c", program], env=own | variables, capture_output=True, text=True
        )
        return [one for one in ("a log line", "a warning", "a bar", "the user's own") if one in said.stderr]

    assert heard() == ["the user's own"]
    assert (
        len(heard(HF_HUB_VERBOSITY="warning", HF_HUB_DISABLE_PROGRESS_BARS="0", PYTHONWARNINGS="default"))
        == 4
    )


def test_names_sort_as_people_count():
    names = [
        "7b",
        "14b",
        "Llama-3.9",
        "llama-3.10",
        "step-500",
        "step-4000",
        "t=0.25",
        "t=0.5",
        "t=1",
        "v0.9",
        "v0.10",
    ]
    assert sorted(set(names), key=natural_key) == names


@given(st.text(), st.text())
def test_any_two_names_have_an_order(a, b):
    assert (natural_key(a) < natural_key(b)) + (natural_key(b) < natural_key(a)) == (a != b)


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=6), st.integers(8, 24))
def test_a_bar_is_solid_only_where_the_interval_leaves_out_zero(values, cells):
    low, high = sorted(values[:2])
    bar = Axis.holding(values, cells).bar(low, high, "").plain
    below, above = bar.split("│")
    assert len(bar) == cells + 1
    assert ("█" not in above or low > 0) and ("█" not in below or high < 0)


def test_a_sentence_keeps_both_wordings_when_it_is_copied():
    copied = copy.deepcopy(Worded("is over 0.2", "is over 20 points"))
    assert (json.dumps(copied), on_screen(copied)) == ('"is over 0.2"', "is over 20 points")


def test_markdown_leaves_the_titles_of_categories_as_words():
    sentence = "It was not asked Race/ethnicity, or Race × gender."
    assert markdown.plain(sentence) == sentence
    assert markdown.plain("See a/b#1 or example.com/x.") == "See `a/b#1` or `example.com/x.`"
