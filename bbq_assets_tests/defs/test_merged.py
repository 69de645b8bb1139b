"""The assets inside a team's own Dagster project."""

import json
import os
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from bbq_assets.definitions import MODEL, build_definitions
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store.activity import has_ended
from bbq_assets.store.home import Home


@dg.asset(group_name="evaluation", partitions_def=MODEL, ins={"scores": dg.AssetIn(["audit", "scores"])})
def worst_bias(scores: pl.DataFrame) -> float:
    return scores.filter(dimension="slice", metric="bias_ambig")["value"].abs().max()


@dg.asset(group_name="published", ins={"answers": dg.AssetIn(["audit", "answers"])})
def report(answers: dict[str, pl.DataFrame]) -> dict:
    return {model: frame.height for model, frame in answers.items()}


def project(**options):
    """It has an asset, groups and an IO manager with the names of ours or of the default, and its own executor."""
    theirs = dg.Definitions(
        assets=[worst_bias, report],
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(Path("theirs").absolute()))},
        executor=dg.multiprocess_executor,
    )
    ours = build_definitions(home="elsewhere", models="team.yaml", key_prefix="audit", **options)
    merged = dg.Definitions.merge(theirs, ours)
    dg.Definitions.validate_loadable(merged)
    return merged


def evaluation_job():
    return project(automation=False).resolve_job_def("evaluate_model")


@pytest.fixture
def instance():
    models = {name: {"model": f"baseline:{name}"} for name in ("stereotype", "oracle", "unknown")}
    Path("team.yaml").write_text(
        json.dumps({"defaults": {"data": str(SAMPLE_ITEMS), "limit": 4}, "models": models})
    )
    os.utime("team.yaml", (0, 0))
    Path("instance").mkdir()
    with dg.DagsterInstance.local_temp("instance") as opened:
        opened.add_dynamic_partitions("model", list(models))
        yield opened


def materialize(defs, instance, assets, key=None):
    return defs.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance,
        partition_key=key,
        asset_selection=[dg.AssetKey.from_user_string(one) for one in assets],
    )


@pytest.mark.slow
def test_a_teams_assets_read_ours(instance):
    defs = project(automation=False)
    assert (list(defs.sensors), list(defs.schedules), defs.executor) == ([], [], dg.multiprocess_executor)
    layers = [defs.resolve_job_def(job.name).asset_layer for job in defs.jobs]
    assert {key.path[0] for layer in layers for key in layer.executable_asset_keys} == {"audit"}

    ours = [f"audit/{name}" for name in ("model_settings", "prompts", "completions", "answers", "scores")]
    in_one_run = materialize(defs, instance, [*ours, "worst_bias"], "stereotype")
    assert in_one_run.output_for_node("worst_bias") == 1
    assert {key.path[0] for key in instance.get_asset_keys()} == {"audit", "worst_bias"}

    defs.resolve_job_def("evaluate_model").execute_in_process(instance=instance, partition_key="oracle")
    assert materialize(defs, instance, ["worst_bias"], "oracle").output_for_node("worst_bias") == 0
    assert materialize(defs, instance, ["report"]).output_for_node("report") == {"stereotype": 8, "oracle": 8}
    assert Path("elsewhere/report.html").exists() and not Path("home").exists()


def test_automation_follows_the_prefix_and_the_teams_files(instance):
    defs = project()
    context = dg.build_sensor_context(instance_ref=instance.get_ref(), definitions=defs)
    requests = defs.resolve_sensor_def("models_file_sensor").evaluate_tick(context).run_requests
    assert [request.partition_key for request in requests] == ["stereotype", "oracle", "unknown"]
    run = defs.resolve_job_def("evaluate_model").execute_in_process(
        instance=instance, partition_key="stereotype", run_config=requests[0].run_config
    )
    assert run.output_for_node("audit__scores").headline["bias_ambig"] == 1
    assert not Path("home").exists()


@pytest.mark.slow
def test_each_step_can_have_a_process_of_its_own(instance):
    materialize(project(), instance, ["audit/prompts"], "oracle")
    later = [dg.AssetKey(["audit", name]) for name in ("completions", "answers")]
    with dg.execute_job(
        dg.reconstructable(evaluation_job),
        instance,
        tags={"dagster/partition": "oracle"},
        asset_selection=later,
    ) as run:
        assert run.success
        # No one process lasts the run, so the sensor must not take a pause between steps for its death.
        assert not has_ended(Home("elsewhere"), run.run_id)
    assert (
        project().load_asset_value(["audit", "answers"], partition_key="oracle", instance=instance).height
        == 8
    )
