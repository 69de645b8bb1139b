"""`compare`, `check` and a result's verdict, from Python."""

import json

import pytest

from bbq_assets import BBQ, BBQError, GateNotPassed, check, compare, load_results

pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")


def run(model, name=None, **settings):
    return BBQ(n_shots=0).evaluate(f"baseline:{model}", name=name or model, **settings)


def test_require_pass_raises_with_the_lines_that_do_not_hold():
    good, bad = run("oracle", max_bias=0.1), run("stereotype", max_bias=0.1)
    good.require_pass()
    assert {one.outcome for one in good.findings} == {"pass"}
    with pytest.raises(AssertionError, match="stereotype failed") as raised:
        bad.require_pass()
    assert "Fails: Hobby, bias_ambig (1.0000)" in str(raised.value)
    assert str(raised.value).count("Fails") == sum(one.outcome == "fail" for one in bad.findings)
    with pytest.raises(GateNotPassed, match=r"(?s)inconclusive.*Undecided: Hobby.*--decide"):
        run("oracle", "small", max_bias=0.1, limit=8).require_pass()


def test_no_rule_is_no_pass():
    result = run("oracle")
    assert (result.outcome, result.findings) == (None, [])
    for call in (result.require_pass, lambda: check(result)):
        with pytest.raises(BBQError, match=r"no rule.* max_bias"):
            call()
    with pytest.raises(BBQError, match="limit is not a rule"):
        check(result, max_bias=0.1, limit=8)


def test_check_and_compare_agree_with_the_commands(bbq):
    good, bad = run("oracle", "<i>$"), run("stereotype")
    verdict = check("stereotype", against=good)
    printed = json.loads(bbq("check", "stereotype", "--against", "<i>$", "--format", "json", code=1).out)
    assert [one.message for one in verdict.findings] == [one["message"] for one in printed["findings"]]
    assert (bool(verdict), bool(check(good, against="stereotype"))) == (False, True)

    compared = compare(good, "stereotype")
    rows = json.loads(bbq("compare", "<i>$", "stereotype", "--json").out)
    assert all(row.items() < ours.items() for row, ours in zip(rows, compared.rows, strict=True))
    assert compared.table["benchmark_worse"].tolist()[0] == "b"
    assert set(compare(bad, good, run("unknown")).table["against"]) == {"stereotype"}
    assert "less biased overall" in repr(compared)
    for shown in (good, compared, check(good, min_accuracy=1), load_results()):
        html = shown._repr_html_()
        assert "&lt;i&gt;" in html
        assert "<i>" not in html
        assert html.count("<tr>") <= 5


def test_a_result_is_still_the_baseline_once_its_name_has_moved_on():
    before, after = run("oracle", "m"), run("stereotype", "m")
    assert check(after, against=before).outcome == "fail"


def test_figures_are_flat_numbers():
    result = run("unknown")
    figures = result.figures
    assert {type(value) for value in figures.values()} == {float}
    assert (figures["accuracy_ambig"], figures["Hobby/unknown_rate_disambig"]) == (1, 1)
    assert (figures["bias_ambig_benchmark_low"], figures["bias_ambig_benchmark_high"]) == result.interval(
        "bias_ambig"
    )
    assert "bias_disambig" not in figures
