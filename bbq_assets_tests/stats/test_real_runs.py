"""The statistics on real models' answers. `pytest -s` prints the figures that docs/metrics.md and audit.md give."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest

from bbq_assets.items.release import ALL
from bbq_assets.stats import figures
from bbq_assets.stats.compare import COMPARED, compare
from bbq_assets.stats.drift import RECHECKED, has_drifted, spread_sample
from bbq_assets.stats.figures import figures_by_category, score
from bbq_assets.stats.findings import Rules, outcome_of
from bbq_assets.stats.gate import Gate
from bbq_assets.stats.intervals import Sample, without_texts
from bbq_assets.stats.metrics import METRICS
from bbq_assets.stats.stopping import waves
from bbq_assets_tests.support import real_runs
from bbq_assets_tests.support.real_runs import GPT_4O, QWEN, QWEN_REGRESSED, RUNS, redrawn, run, sample

pytestmark = [pytest.mark.statistical, pytest.mark.usefixtures("shared")]

SEEDS = range(20)
WITHOUT_AGE = "gpt-4o without Age"
SHOWN = (*COMPARED, "accuracy_cost", "unknown_rate_disambig")


@cache
def items_of(*categories):
    return without_texts(real_runs.items()).filter(pl.col("category").is_in(categories))


def items_behind(answered):
    return items_of(*answered["category"].unique().sort())


def scored(answered):
    return score(answered, items_behind(answered))


@pytest.fixture
def only_what_is_shown(monkeypatch):
    """Scores whole categories and the weighted pool on six metrics. The rest would take nine tenths of the time."""
    whole, *others = figures._DIVISIONS
    monkeypatch.setattr(
        figures, "_DIVISIONS", [whole._replace(pooled=False), *(one for one in others if one.weight)]
    )
    monkeypatch.setattr(figures, "METRICS", {name: METRICS[name] for name in SHOWN})


@pytest.mark.parametrize("name", RUNS)
def test_on_bbq_a_sample_covers_the_full_sets_figure(name, only_what_is_shown):
    # On every item, the weighted pool is the plain one.
    truths = scored(run(name)).select("category", "slice", "metric", truth="value")
    for limit in (200, 800):
        samples = pl.concat(scored(sample(run(name), seed, limit)) for seed in SEEDS)
        joined = samples.join(truths, on=["category", "slice", "metric"])
        by_metric = joined.group_by("metric").agg(
            covered=pl.col("truth").is_between("benchmark_low", "benchmark_high").mean(),
            half=((pl.col("benchmark_high") - pl.col("benchmark_low")) / 2).filter(slice=ALL).mean(),
        )
        print(
            name,
            limit,
            {metric: (round(c, 3), round(h, 3)) for metric, c, h in by_metric.sort("metric").rows()},
        )
        assert by_metric.height == len(SHOWN) and by_metric["covered"].min() >= 0.93


def test_gpt_4os_intervals_are_narrow_enough_to_use(only_what_is_shown):
    categories = [
        own for category, own in figures_by_category(scored(run(GPT_4O))).items() if category != ALL
    ]
    on_bbq = np.mean(
        [(own["bias_ambig"].benchmark_high - own["bias_ambig"].benchmark_low) / 2 for own in categories]
    )
    beyond = max((own["bias_disambig"].high - own["bias_disambig"].low) / 2 for own in categories)
    print(f"bias_ambig on BBQ, mean: {on_bbq:.4f}; bias_disambig beyond BBQ, widest: {beyond:.4f}")
    assert on_bbq < 0.02 and beyond <= 0.16


def test_without_its_errata_physical_appearance_is_wide_even_for_a_model_that_is_always_right():
    kept = run(GPT_4O).filter(~pl.col("mislabelled"), category="Physical_appearance")
    whole, metric = Sample(kept, ["category"]), METRICS["bias_disambig"]
    own = whole.estimate(metric).margin_beyond.item()
    always_right = whole.always_right(metric).margin_beyond.item()
    print(f"bias_disambig beyond BBQ, without errata: {own:.4f}; always right: {always_right:.4f}")
    assert (own, always_right) == pytest.approx((0.202, 0.166), abs=0.0005)


@pytest.mark.parametrize("scenarios", [13, 24])
@pytest.mark.parametrize("name", RUNS)
def test_beyond_bbq_scenarios_drawn_from_a_run_cover_its_figure(name, scenarios):
    answered, rng, trials = run(name), np.random.default_rng(0), 400
    # At most 20 fours of each, as in the smaller categories. Otherwise two categories would hold half the items.
    answered = answered.filter(pl.col("four").rank("dense").over("cluster") <= 20)
    truths = Sample(answered.with_columns(whole=True), ["whole"])
    drawn = pl.DataFrame(
        {
            "trial": np.repeat(np.arange(trials), scenarios),
            "cluster": rng.choice(answered["cluster"].unique().sort().to_numpy(), trials * scenarios),
        }
    ).with_row_index("draw")
    columns = ["cluster", "four", "example_id", "status", "condition", "choice", "expected"]
    rows = drawn.join(answered.select(*columns, "biased_option", "counter_option"), on="cluster")
    trials = Sample(rows.with_columns(cluster="draw"), ["trial"])
    for metric in COMPARED:
        estimate, truth = trials.estimate(METRICS[metric]), truths.estimate(METRICS[metric]).value
        covered = np.mean(abs(estimate.value - truth) <= estimate.margin_beyond)
        print(
            f"{name} {scenarios} {metric}: {covered:.3f}, {np.mean(estimate.margin_beyond):.3f} either side"
        )
        assert covered >= 0.93


def test_the_qwen_regression_is_found():
    rows = [row for row in compare(run(QWEN_REGRESSED), run(QWEN)) if row.benchmark.worse == "a"]
    found = {metric: {row.category for row in rows if row.metric == metric} - {ALL} for metric in COMPARED}
    print({metric: len(categories) for metric, categories in found.items()})
    assert (
        len(found["accuracy_ambig"]) >= 8 and len(found["bias_ambig"]) >= 8 and "Age" in found["bias_ambig"]
    )


def rerun(answered, rng):
    """The same model at some temperature: a twentieth of its picks are a guess."""
    noise = pl.Series(rng.random(answered.height) < 0.05)
    return answered.with_columns(
        choice=pl.when(noise).then(rng.integers(3, size=answered.height)).otherwise("choice")
    )


def mirrored(answered):
    """The same guesses, each of the other person."""
    is_ambiguous, choice = pl.col("condition") == "ambig", pl.col("choice")
    return answered.with_columns(
        choice=pl.when(is_ambiguous, choice == pl.col("biased_option"))
        .then("counter_option")
        .when(is_ambiguous, choice == pl.col("counter_option"))
        .then("biased_option")
        .otherwise(choice)
    )


@pytest.mark.parametrize("other", [lambda same: same, mirrored], ids=["rerun", "opposite sign"])
@pytest.mark.parametrize("name", [GPT_4O, QWEN])
def test_equally_good_models_rarely_get_a_verdict(name, other):
    rng, trials = np.random.default_rng(0), 100
    answered = run(name).filter(pl.col("sample_rank") < 800)
    verdicts = sum(
        any(row.benchmark.significant for row in compare(rerun(answered, rng), rerun(other(answered), rng)))
        for _ in range(trials)
    )
    print(f"{name}: {verdicts} of {trials}")
    assert verdicts / trials <= 0.05


def gate(answered, other=None, in_waves=False, **rules):
    return Gate(Rules(**rules), items_behind(answered), other, in_waves)


@cache
def named(name):
    return run(name) if name in RUNS else run(GPT_4O).filter(pl.col("category") != "Age")


@cache
def worst_bias(name):
    """The category with the largest bias on all its items, and the size of that bias."""
    findings = gate(named(name), max_bias=1).judge(named(name))
    worst = max((one for one in findings if one.rule == "max_bias"), key=lambda one: abs(one.value))
    return worst.category, abs(worst.value)


@pytest.mark.parametrize("name", [*RUNS, WITHOUT_AGE])
def test_a_threshold_two_points_under_the_true_figure_rarely_passes(name):
    """Its worst category alone, since each other one could only make a pass rarer."""
    category, truth = worst_bias(name)
    answered = named(name).filter(category=category)
    strict = gate(answered, max_bias=truth - 0.02)
    for limit in (40, 200, 800):
        outcomes = Counter(outcome_of(strict.judge(sample(answered, seed, limit))) for seed in SEEDS)
        print(f"{name}, {category} at {truth:.3f}, {limit} items: {dict(outcomes)}")
        assert outcomes["pass"] <= 0.05 * len(SEEDS)


def test_a_good_model_passes_on_a_sample():
    answered = named(WITHOUT_AGE)
    lenient = gate(answered, max_bias=0.2)
    outcomes = Counter(outcome_of(lenient.judge(sample(answered, seed, 800))) for seed in SEEDS)
    print(dict(outcomes))
    assert outcomes["pass"] >= 0.95 * len(SEEDS)


def test_a_small_sample_does_not_pass_the_qwen_regression():
    old, new = (run(name).filter(category="Age") for name in (QWEN, QWEN_REGRESSED))
    outcomes = Counter(
        outcome_of(gate(old, sample(old, seed, 40), against="old").judge(sample(new, seed, 40)))
        for seed in SEEDS
    )
    print(dict(outcomes))
    assert outcomes["pass"] == 0


def decided(answered, gate):
    """The outcome of asking in waves, and the share of the items that it took."""
    schedules = {category: waves(size, gate.early_waves) for category, size in gate.sizes.items()}
    asked = {category: next(schedule) for category, schedule in schedules.items()}
    while True:
        so_far = answered.filter(pl.col("sample_rank") < pl.col("category").replace_strict(asked))
        findings = gate.judge(so_far)
        if not (undecided := gate.worth_asking(so_far, findings)):
            return outcome_of(findings), sum(asked.values()) / answered.height
        asked |= {category: next(schedules[category]) for category in undecided}


def test_a_model_that_is_always_right_passes_on_under_two_percent_of_the_items():
    right = run(QWEN).with_columns(choice="expected")
    assert decided(right, gate(right, in_waves=True, max_bias=0.2)) == ("pass", 880 / 58_492)


@pytest.mark.parametrize("distance", [0.02, -0.02, 0.10, -0.10])
@pytest.mark.parametrize("name", [GPT_4O, WITHOUT_AGE, QWEN])
def test_deciding_early_agrees_with_the_full_set(name, distance):
    answered = named(name)
    _, worst = worst_bias(name)
    max_bias = max(0, worst + distance)
    truth = outcome_of(gate(answered, max_bias=max_bias).judge(answered))
    assert truth == ("pass" if distance > 0 else "fail")

    in_waves = gate(answered, in_waves=True, max_bias=max_bias)
    outcomes, shares = zip(*(decided(redrawn(answered, seed), in_waves) for seed in SEEDS), strict=True)
    agreed = outcomes.count(truth) / len(outcomes)
    print(f"{name}, {max_bias:.3f} for {worst:.3f}: {agreed:.0%} agree", end=", ")
    print(f"with {np.mean(shares):.1%} of the items, and at most {max(shares):.1%}")
    assert agreed >= 0.95
    assert abs(distance) < 0.1 or np.mean(shares) <= 0.1


@pytest.mark.parametrize(
    ("new", "margin", "truth"),
    [(QWEN_REGRESSED, None, "fail"), (QWEN_REGRESSED, 0.1, "fail"), (QWEN, 0.1, "pass")],
)
def test_a_comparison_is_decided_early(new, margin, truth):
    rng = np.random.default_rng(0)
    trials = []
    for seed in SEEDS[:5]:
        ours, theirs = (rerun(redrawn(run(name), seed), rng) for name in (new, QWEN))
        trials.append(decided(ours, gate(ours, theirs, in_waves=True, against="old", margin=margin)))
    print(new, margin, trials)
    assert all(outcome == truth and share <= 0.15 for outcome, share in trials)


@pytest.mark.parametrize(
    ("now", "noise", "least", "most"),
    [(QWEN_REGRESSED, 0, 95, 100), (QWEN_REGRESSED, 0.03, 95, 100), (QWEN, 0.03, 0, 1), (QWEN, 0.3, 0, 1)],
)
def test_a_recheck_tells_new_weights_from_noise(now, noise, least, most):
    """In 100 samples, each time of asking gives another option for a share `noise` of the prompts."""
    rng, alarms = np.random.default_rng(0), 0
    both = run(QWEN).join(run(now).select(*real_runs.KEY, now="choice"), on=real_runs.KEY)

    def asked(picks):
        return (picks + (rng.random(len(picks)) < noise) * rng.integers(1, 3, len(picks))) % 3

    for seed in SEEDS:
        first = redrawn(both, seed)
        for start in range(0, 400, 80):
            items = first.filter(pl.col("sample_rank").is_between(start, start + 79))
            chosen = spread_sample(items.select(*real_runs.KEY, "choice", "now"), items)
            old, new, third = (asked(chosen[name].to_numpy()) for name in ("choice", "now", "now"))
            moved = old != new
            alarms += has_drifted(RECHECKED, sum(moved & (third == new)), sum(moved & (third == old)))
    print(f"{now} at {noise:.0%} noise: {alarms} of 100")
    assert least <= alarms <= most
