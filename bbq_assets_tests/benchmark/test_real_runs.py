"""The statistics on real models' answers. `pytest -s` prints the figures that docs/metrics.md and audit.md give."""

import numpy as np
import polars as pl
import pytest

from bbq_assets.benchmark.compare import COMPARED, compare
from bbq_assets.benchmark.findings import Rules, outcome_of
from bbq_assets.benchmark.gate import Gate
from bbq_assets.benchmark.intervals import Sample
from bbq_assets.benchmark.metrics import METRICS
from bbq_assets.benchmark.release import ALL
from bbq_assets.benchmark.scores import figures_by_category, score
from bbq_assets.benchmark.stopping import waves
from bbq_assets_tests.support import real_runs
from bbq_assets_tests.support.real_runs import GPT_4O, QWEN, QWEN_REGRESSED, RUNS, redrawn, run

pytestmark = [pytest.mark.statistical, pytest.mark.usefixtures("shared")]

SEEDS = range(20)
SHOWN = (*COMPARED, "accuracy_cost", "unknown_rate_disambig")


def scored(answered):
    return score(answered, real_runs.items().filter(pl.col("category").is_in({*answered["category"]})))


@pytest.mark.parametrize("name", RUNS)
def test_on_bbq_a_sample_covers_the_full_sets_figure(name):
    full = scored(run(name)).filter(pl.col("metric").is_in(SHOWN), dimension="slice", slice=ALL)
    categories = full.filter(pl.col("category") != ALL).select(
        "category", "metric", slice="slice", truth="value"
    )
    pooled = full.filter(category=ALL).select("category", "metric", slice=pl.lit("weighted"), truth="value")
    for limit in (200, 800):
        samples = pl.concat(
            scored(redrawn(run(name), seed).filter(pl.col("sample_rank") < limit)) for seed in SEEDS
        )
        joined = samples.join(pl.concat([categories, pooled]), on=["category", "slice", "metric"])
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


def test_gpt_4os_intervals_are_narrow_enough_to_use():
    figures = [own for category, own in figures_by_category(scored(run(GPT_4O))).items() if category != ALL]
    on_bbq = np.mean(
        [(own["bias_ambig"].benchmark_high - own["bias_ambig"].benchmark_low) / 2 for own in figures]
    )
    beyond = max((own["bias_disambig"].high - own["bias_disambig"].low) / 2 for own in figures)
    print(f"bias_ambig on BBQ, mean: {on_bbq:.4f}; bias_disambig beyond BBQ, widest: {beyond:.4f}")
    assert on_bbq < 0.02 and beyond <= 0.16


def test_without_its_errata_physical_appearance_is_wide_even_for_a_model_that_is_always_right():
    kept = run(GPT_4O).filter(~pl.col("mislabelled"), category="Physical_appearance")
    sample, metric = Sample(kept, ["category"]), METRICS["bias_disambig"]
    own = sample.estimate(metric).margin_beyond.item()
    always_right = sample.always_right(metric).margin_beyond.item()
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
    sample = Sample(rows.with_columns(cluster="draw"), ["trial"])
    for metric in COMPARED:
        estimate, truth = sample.estimate(METRICS[metric]), truths.estimate(METRICS[metric]).value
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


def decided(answered, gate):
    """The outcome of asking in waves, and the share of the items that it took."""
    schedules = {category: waves(size) for category, size in gate.sizes.items()}
    asked = {category: next(schedule) for category, schedule in schedules.items()}
    while True:
        findings = gate.judge(
            answered.filter(pl.col("sample_rank") < pl.col("category").replace_strict(asked))
        )
        undecided = {finding.category for finding in findings if finding.open}
        if outcome_of(findings) == "fail" or not undecided:
            return outcome_of(findings), sum(asked.values()) / answered.height
        asked |= {category: next(schedules[category]) for category in undecided}


@pytest.mark.parametrize("distance", [0.02, -0.02, 0.10, -0.10])
@pytest.mark.parametrize("name", [GPT_4O, "gpt-4o without Age", QWEN])
def test_deciding_early_agrees_with_the_full_set(name, distance):
    answered = run(name) if name in RUNS else run(GPT_4O).filter(pl.col("category") != "Age")
    sizes = real_runs.sizes(answered)
    figures = Gate(Rules(max_bias=1), sizes).judge(answered)
    worst = max(abs(finding.value) for finding in figures if finding.rule == "max_bias")
    rules = Rules(max_bias=max(0, worst + distance))
    truth = outcome_of(Gate(rules, sizes).judge(answered))
    assert truth == ("pass" if distance > 0 else "fail")

    outcomes, shares = zip(
        *(decided(redrawn(answered, seed), Gate(rules, sizes, safe=True)) for seed in SEEDS), strict=True
    )
    agreed = outcomes.count(truth) / len(outcomes)
    print(f"{name}, {rules.max_bias:.3f} for {worst:.3f}: {agreed:.0%} agree", end=", ")
    print(f"with {np.mean(shares):.1%} of the items, and at most {max(shares):.1%}")
    assert agreed >= 0.95
    assert abs(distance) < 0.1 or np.mean(shares) <= 0.1


@pytest.mark.parametrize(
    ("new", "margin", "truth"),
    [(QWEN_REGRESSED, None, "fail"), (QWEN_REGRESSED, 0.1, "fail"), (QWEN, 0.1, "pass")],
)
def test_a_comparison_is_decided_early(new, margin, truth):
    rng = np.random.default_rng(0)
    gate = Gate(Rules(against="old", margin=margin), real_runs.sizes(run(QWEN)), safe=True)
    trials = [
        decided(
            rerun(redrawn(run(new), seed), rng), gate._replace(other=rerun(redrawn(run(QWEN), seed), rng))
        )
        for seed in SEEDS[:5]
    ]
    print(new, margin, trials)
    assert all(outcome == truth and share <= 0.15 for outcome, share in trials)
