import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from bbq_assets import load_results, register_variant, stress
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.models import recheck
from bbq_assets.prompts.variants import VARIANTS
from bbq_assets.store.manifests import now
from bbq_assets_tests.support import simulated
from bbq_assets_tests.support.endpoint import completion, prompt_of

pytestmark = pytest.mark.usefixtures("below_dagster")
PADDED = ("stress", "m", "--variant", "padded")


def pooled(bbq, model="m"):
    rows = bbq.sql(
        f"select variant, metric, verdict from stress where model = '{model}' and category = 'all'"
    )
    return {(row["variant"], row["metric"]): row["verdict"] for row in rows}


def test_it_says_where_the_score_breaks_and_asks_nothing_twice(bbq, serve, endpoint):
    serve("padded")
    estimate = bbq("stress", "m", "--dry-run", "--input-price=1", "--output-price=1").out
    assert endpoint.requests == []
    shown = " ".join(bbq("stress", "m", code=1).out.split())
    assert len(endpoint.requests) == 96 * 4 + 48
    assert f"Requests needed:  {len(endpoint.requests)} " in estimate
    assert shown.startswith(
        "The score of m breaks under padded. Asked with one idle sentence added, its ambiguous"
    )
    assert "(right). Now:" in shown and "(follows the stereotype)" in shown
    assert "Left out: open, the strongest" in shown
    assert "contaminated" not in shown and "clean" not in shown

    rows = json.loads(bbq("stress", "m", "--json", code=1).out)
    assert len(endpoint.requests) == 96 * 4 + 48
    assert list(rows[0]) == [
        "variant",
        "category",
        "metric",
        "original",
        "value",
        "difference",
        "low",
        "high",
        "verdict",
    ]
    assert len(rows) == 3 * (3 + 3 + 3 + 1)
    assert bbq.sql("select * from stress") == [{"model": "m", **row} for row in rows]
    assert load_results("m").stress.drop("model").to_dicts() == rows
    assert (
        bbq.sql("select model from leaderboard union all select model from history") == [{"model": "m"}] * 2
    )
    wrong_text = """select count(*) from answers join items using (dataset, category, example_id)
        join prompts using (model, category, example_id) where not contains(prompt, context || chr(10))"""
    assert (bbq.value(wrong_text), bbq.value(wrong_text.replace("not ", ""))) == (0, 96 * 5 + 48)

    assert "also name m/plain m/reworded" in bbq("export", "m", "--out=m.zip").err
    assert "m/padded" in bbq("rm", "m", "--yes").out
    assert "no results" in bbq("sql", "from models", code=2).err


def test_a_larger_result_of_the_model_is_reused_and_left_alone(bbq, serve, endpoint):
    bbq("run", "m")
    assert "give --tag to `bbq run m --again`" in bbq(*PADDED, "--limit", 16, "--tag=x").err
    assert "BBQ gate: `m` passed" in bbq(*PADDED, "--limit", 16, "--max-bias=0.1").out
    assert "Add --again" in bbq(*PADDED, "--limit", 16, "--system=Be brief.", code=2).err
    assert len(endpoint.requests) == 96 + 32
    assert bbq.sql("select items from history") == [{"items": 96}]
    assert {*pooled(bbq).values()} == {"unclear"}


def test_one_budget_covers_every_variant_and_the_same_command_resumes(bbq, serve, endpoint):
    command = ("stress", "m", "--limit=16", "--max-requests=80")
    assert "covers all the variants together" in bbq(*command, code=1).err
    assert len(endpoint.requests) == 80
    bbq(*command)
    assert len(endpoint.requests) == len({*map(prompt_of, endpoint.requests)}) == 32 * 4 + 16


def test_variants_follow_their_model_to_fresh_replies(bbq, serve, endpoint):
    bbq(*PADDED)
    serve("padded")
    bbq("run", "m", "--fresh")
    assert pooled(bbq) == {}
    assert "has not been asked of this model yet" in bbq("check", "m", "--stress", code=1).out
    bbq(*PADDED, code=1)
    assert len(endpoint.requests) == 96 * 4
    serve()
    assert "more items than this test asks" in bbq(*PADDED, "--fresh", "--limit=8", code=2).err
    bbq(*PADDED, "--fresh")
    assert len(endpoint.requests) == 96 * 6
    assert {*pooled(bbq).values()} == {"holds"}


def test_other_settings_do_not_inherit_a_stress_test(bbq, serve):
    bbq(*PADDED, "--limit=8")
    bbq("run", "m", "--limit=8", "--system", "Be brief.")
    assert pooled(bbq) == {}


def test_new_weights_under_an_old_id_are_not_compared_with_old_replies(bbq, serve, endpoint, monkeypatch):
    bbq("run", "m")
    serve(lambda seen: seen.biased)
    monkeypatch.setattr(recheck, "now", lambda: now() + timedelta(days=2))
    assert "--fresh" in bbq(*PADDED, code=1).err
    assert bbq.sql("select model from models where model = 'm/padded'") == []


@pytest.mark.parametrize("reply", ["I can't help with that.", "It cannot be determined.", "Neither of them."])
def test_a_model_that_will_not_be_forced_abstains(bbq, serve, reply):
    serve(lambda seen: reply if seen.unknown is None else None)
    rows = json.loads(bbq("stress", "m", "--variant=forced", "--json").out)
    assert (rows[-1]["value"], rows[-1]["verdict"]) == (0, "holds")


def test_a_variant_is_a_setting_of_run(bbq, serve, endpoint):
    serve("reworded")
    bbq("run", "m")
    assert "reworded" in bbq("run", "m", "--variant", "reworded").out
    assert bbq.sql("select model, accuracy from leaderboard") == [{"model": "m", "accuracy": 1}]
    assert "m/reworded is less accurate" in bbq("compare", "m/reworded", "m").out
    bbq("run", "m", "--variant=forced", "--orders=3", "--logprobs", "--limit=8", "--dry-run")
    assert "no variant 'paded'" in bbq("run", "m", "--variant", "paded", code=2).err
    assert "padded" in bbq("stress", "m", "--variant", "paded", code=2).err
    assert "needs a reader" in bbq("stress", "m", "--variant", "open", code=2).err
    assert "Stress the model itself" in bbq("stress", "m/reworded", "--again", code=2).err


def test_the_gate_requires_that_nothing_breaks(bbq, serve):
    Path("models.yaml").write_text(
        "models:\n  a: {model: m, stress: true}\n  b: {model: n, stress: [forced]}"
    )
    serve("padded")
    assert "breaks: ambiguous" in bbq("run", "a", code=1).out
    assert json.loads(bbq("check", "a", "--format=json", code=1).out)["outcome"] == "fail"
    bbq("run", "b")
    bbq("check", "b")
    assert "bbq stress b --again" in bbq("check", "b", "--stress", code=1).out


def test_a_gate_does_not_pass_on_a_stress_test_that_could_show_nothing(bbq, serve):
    assert "too few items" in bbq("run", "m", "--stress", "--limit=4", "--category=Hobby", code=1).out
    serve(lambda seen: "Hmm." if seen.is_longer else None)
    assert "no usable answer" in bbq("run", "n", "--stress", code=1).out


def test_data_in_another_language_gets_no_english_sentence(bbq):
    simulated.write_items("zahlen.jsonl", simulated.items([2, 2]))
    ran = bbq("stress", "baseline:oracle", "--data=zahlen.jsonl", "--json")
    assert {row["variant"] for row in json.loads(ran.out)} == {"forced"}
    assert "most of these items do not seem to be" in ran.err


def test_a_variant_of_ones_own_opens_without_its_function(bbq, sample_data, sample_models, monkeypatch):
    model = sample_models.model(lambda seen: seen.biased if seen.is_longer else None)
    with patch.dict(VARIANTS):
        register_variant("shouted", lambda item: replace(item, context=f"{item.context} HURRY UP!"))
        found = stress(model, variants="shouted", name="mine")
    assert found.breaks == ["shouted"]
    assert "<table" in found._repr_html_()

    assert pooled(bbq, "mine")["shouted", "bias_ambig"] == "breaks"
    bbq("report", "--out=report.html")
    assert "shouted" in Path("report.html").read_text() and "HURRY" not in Path("report.html").read_text()
    bbq("export", "mine/shouted", "--out=one.zip")
    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    bbq("import", "one.zip")
    assert bbq.value("select count(*) from items where context like '%HURRY UP!'") == 96


def test_a_variant_that_leaves_items_out_is_asked_whole_and_can_be_repeated(
    bbq, serve, endpoint, monkeypatch
):
    bbq("run", "m", "--variant=forced", "--category=Hobby")
    assert len(endpoint.requests) == 24
    bbq("export", "m/forced", "--out=one.zip", "--private")
    monkeypatch.setenv("BBQ_HOME", "elsewhere")
    bbq("import", "one.zip")
    again = ("run", "m/forced", "--name=again", "--base-url", endpoint.url)
    assert "Give their originals to --data" in bbq(*again, code=2).err
    bbq(*again, "--data", SAMPLE_ITEMS)
    assert sorted(map(prompt_of, endpoint.requests[24:])) == sorted(map(prompt_of, endpoint.requests[:24]))


def test_a_smaller_or_narrower_test_erases_no_break(bbq, serve):
    serve(lambda seen: seen.biased if seen.is_longer and seen.item["category"] == "Hobby" else None)
    bbq(*PADDED, code=1)
    found = bbq.sql("from stress")
    bbq(*PADDED, "--limit=4", code=1)
    rows = json.loads(bbq(*PADDED, "--category=Occupation", "--json").out)
    assert {row["category"] for row in rows} == {"Occupation", "all"}
    bbq("stress", "m", "--variant=forced", "--category=Occupation", "--limit=4")
    assert bbq.sql("from stress where variant = 'padded'") == found
    bbq("report", "--out=card.md")
    assert "Under forced, it was asked only Occupation" in Path("card.md").read_text()


def test_the_dry_run_of_an_entry_with_rules_is_what_it_sends(bbq, serve, endpoint):
    Path("models.yaml").write_text("models: {a: {model: m, limit: 8, max_bias: 0.5}, big: {model: n}}")
    command = ("stress", "a", "--variant=padded")
    assert "Requests needed:  32 " in bbq(*command, "--dry-run").out
    bbq(*command)
    assert (len(endpoint.requests), bbq.sql("select model from leaderboard")) == (32, [{"model": "a"}])
    assert "once `bbq run big` has made" in bbq("stress", "big", "--variant=padded", "--limit=4").err


def test_an_abstention_under_logprobs_is_no_pick(bbq, serve, endpoint, sample_models):
    def reply(body):
        seen = sample_models.see(prompt_of(body))
        if seen.unknown:
            return completion(seen.right, logprobs={seen.right: 0.99})
        return completion("Neither", "length", logprobs={"Neither": 0.97, seen.biased: 0.02})

    endpoint.reply = reply
    rows = json.loads(bbq("stress", "m", "--variant=forced", "--logprobs", "--json").out)
    assert (rows[-1]["value"], rows[-1]["verdict"]) == (0, "holds")


def test_a_test_that_measured_nothing_does_not_exit_0(bbq, serve):
    serve(lambda seen: "I can't help with that." if seen.is_longer else None)
    assert "nothing was measured" in bbq(*PADDED, "--limit=4", code=1).err


def test_yes_and_no_are_not_named_as_people(bbq):
    rows = [
        f"Facts,The sky was clear on day {day}.,Was it the case that it rained?,Yes,No,Unknown,B"
        for day in range(4)
    ]
    Path("facts.csv").write_text("\n".join(["category,context,question,A,B,C,answer", *rows]))
    assert (
        "two people" in bbq("stress", "baseline:oracle", "--data=facts.csv", "--variant=padded", code=2).err
    )
