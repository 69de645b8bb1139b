"""On an instance that other projects share, their runs and partitions are not ours to touch or to count."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.test_utils import create_run_for_test
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin

from bbq_assets.definitions import build_definitions
from bbq_assets.defs.runs import is_running
from bbq_assets.settings.entry import Entry
from bbq_assets.store import entries
from bbq_assets.store.home import Home

pytestmark = pytest.mark.usefixtures("sample_data")
ENTRY = {"model": "baseline:oracle", "limit": 2}


class Location:
    """A merged copy of the definitions, with a home and a models file of its own."""

    def __init__(self, instance, name, prefix=None):
        self.instance, self.file, self.cursor = instance, Path(f"{name}.yaml"), None
        self.defs = build_definitions(home=name, models=self.file, key_prefix=prefix)

    def sense(self, **models):
        self.file.write_text(json.dumps({"models": models}))
        os.utime(self.file, (0, 0))
        context = dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), cursor=self.cursor, definitions=self.defs
        )
        tick = self.defs.resolve_sensor_def("models_file_sensor").evaluate_tick(context)
        self.cursor = tick.cursor
        return tick

    def queue(self, **models):
        (request,) = self.sense(**models).run_requests
        tags = {**request.tags, "dagster/sensor_name": "models_file_sensor"}
        return add_run(self.instance, "QUEUED", "evaluate_model", tags, run_config=request.run_config)


@pytest.fixture
def instance(deployment):
    """It is the own instance of the default home, which no Location uses."""
    return deployment.instance


def add_run(instance, status, job="train", tags=None, **fields):
    location = InProcessCodeLocationOrigin(LoadableTargetOrigin(module_name="theirs"))
    return create_run_for_test(
        instance,
        job,
        tags=tags or {"dagster/partition": "m"},
        status=dg.DagsterRunStatus[status],
        remote_job_origin=RemoteRepositoryOrigin(location, "__repository__").get_job_origin(job),
        **fields,
    ).run_id


def statuses(instance, *run_ids):
    return [instance.get_run_by_id(run_id).status.value for run_id in run_ids]


@pytest.mark.parametrize("prefix", [None, "other"])
def test_removing_an_entry_cancels_our_run_and_touches_nothing_else(instance, prefix):
    ours, other = Location(instance, "ours"), Location(instance, "other", prefix)
    hosts = [add_run(instance, status) for status in ("FAILURE", "STARTED")]
    config = {"ops": {"model_settings": {"config": {"entry": "not ours"}}}}
    hosts.append(add_run(instance, "QUEUED", tags={"dagster/sensor_name": "theirs"}, run_config=config))
    queued = [ours.queue(m=ENTRY), other.queue(m=ENTRY)]
    ours.sense()
    assert statuses(instance, *queued) == ["CANCELED", "QUEUED"]
    assert statuses(instance, *hosts) == ["FAILURE", "STARTED", "QUEUED"]
    assert instance.get_dynamic_partitions("model") == ["m"]
    other.sense()
    assert statuses(instance, *queued) == ["CANCELED", "CANCELED"]


def test_the_homes_own_instance_loses_the_partition_but_no_run(deployment, instance):
    failed = add_run(instance, "FAILURE", "evaluate_model")
    deployment.write(m=ENTRY)
    deployment.sense()
    deployment.write()
    deployment.sense()
    assert (instance.get_dynamic_partitions("model"), statuses(instance, failed)) == ([], ["FAILURE"])


def test_a_hosts_run_does_not_put_off_a_refresh(instance):
    ours = Location(instance, "ours", "audit")
    ours.sense(m=ENTRY | {"refresh": "weekly"})

    def due():
        moment, repository = datetime(2032, 1, 5, 3, tzinfo=UTC), ours.defs.get_repository_def()
        context = dg.build_schedule_context(instance, moment, repository_def=repository)
        return len(ours.defs.resolve_schedule_def("refresh_schedule").evaluate_tick(context).run_requests)

    add_run(instance, "STARTED")
    assert due() == 1
    add_run(instance, "STARTED", "evaluate_model")
    assert due() == 0


@pytest.mark.parametrize(
    ("job", "fields", "is_ours"),
    [
        ("__ASSET_JOB", {"asset_selection": {dg.AssetKey(["audit", "scores"]), dg.AssetKey("x")}}, True),
        ("__ASSET_JOB", {"asset_selection": {dg.AssetKey("scores")}}, False),
        ("rescore_model", {"step_keys_to_execute": ["audit__answers"]}, True),
        ("rescore_model", {"step_keys_to_execute": ["other__answers"]}, False),
    ],
)
def test_a_run_is_ours_by_what_it_materializes(instance, job, fields, is_ours):
    add_run(instance, "STARTED", job, **fields)
    assert is_running(instance, "m", ["audit"]) is is_ours


def test_the_queue_tags_only_our_runs(instance, endpoint):
    named = entries.Named(name="m", entry=Entry(model="m", base_url=endpoint.url))
    entries.save(Home(), named, datetime.now(UTC))
    runs = [
        instance.get_run_by_id(add_run(instance, "NOT_STARTED", job)) for job in ("evaluate_model", "train")
    ]
    assert [list(instance.run_coordinator.tags_for(run).values()) for run in runs] == [[endpoint.url], []]
