"""What we use of libraries' unpublished parts is in two files, and still behaves as those files assume."""

import inspect
import re
import tomllib
from importlib.util import find_spec
from pkgutil import resolve_name

import dagster as dg
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from bbq_assets.defs import internals
from bbq_assets.defs.instance import open_instance
from bbq_assets.store.home import Home
from bbq_assets_tests.support.shared import ROOT, require


def files_with(pattern):
    package = ROOT / "bbq_assets"
    return {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if re.search(pattern, path.read_text())
    }


def test_no_other_file_uses_them():
    dagsters = r"dagster\._|get_step_execution_context|\.step_context|self\._instance|dagster/(partition|data_version)"
    assert files_with(dagsters) == {"defs/internals.py"}
    assert files_with(r"(from|import) (kombu|dagster_celery|celery\.worker)") == {"defs/cluster/internals.py"}


def test_dagster_tags_partitions_and_data_versions_as_we_do():
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["p"]))
    def versioned():
        return dg.MaterializeResult(data_version=dg.DataVersion("v"))

    run = dg.materialize([versioned], partition_key="p")
    assert run.dagster_run.tags[internals.PARTITION_TAG] == "p"
    assert (
        internals.data_version_tags("v").items()
        <= run.asset_materializations_for_node("versioned")[0].tags.items()
    )


def test_a_step_can_make_dagster_reread_its_upstreams_version():
    upstream = dg.AssetKey("upstream")

    @dg.asset(deps=[upstream])
    def downstream(context: dg.AssetExecutionContext):
        yield dg.AssetMaterialization(upstream, tags=internals.data_version_tags("reported"))
        internals.reread_upstream_versions(context)
        yield dg.MaterializeResult()

    *_, made = dg.materialize([downstream]).asset_materializations_for_node("downstream")
    assert made.tags["dagster/input_data_version/upstream"] == "reported"


def test_the_queue_takes_our_limits_and_logs_are_not_captured():
    with open_instance(Home()) as instance:
        limits = instance.run_coordinator.get_run_queue_config().tag_concurrency_limits
        assert limits == instance.run_coordinator.tag_limits() != []
        assert instance.run_coordinator._instance is instance
        uncaptured = resolve_name("{module}:{class}".format(**internals.NO_COMPUTE_LOGS))
        assert isinstance(instance.compute_log_manager, uncaptured)


def test_what_we_override_in_kombu_and_dagster_celery_is_still_there():
    require(find_spec("dagster_celery"), "needs the cluster extra")
    from celery.worker import state
    from dagster_celery.executor import CeleryExecutor
    from kombu.transport.redis import Channel, Transport

    from bbq_assets.defs.cluster import internals as ours

    for base, subclass in ((Channel, ours._LeasedChannel), (CeleryExecutor, ours.Executor)):
        for name, member in vars(subclass).items():
            if inspect.isfunction(member) and not name.startswith("__"):
                assert list(inspect.signature(member).parameters) == list(
                    inspect.signature(getattr(base, name)).parameters
                )
    assert (Channel.do_restore, Channel.unacked_index_key, Transport.Channel) == (
        True,
        "unacked_index",
        Channel,
    )
    assert state.requests == {}

    executor = ours.Executor("redis://127.0.0.1:9/0", {"task_acks_late": True}, None)
    try:
        app = ours.worker_app(executor)
        assert (app.conf.task_acks_late, "execute_plan" in app.tasks, executor.retries.enabled) == (True,) * 3
    finally:
        Transport.Channel = Channel


@pytest.mark.parametrize("library", ["dagster", "dagster-celery", "celery", "kombu"])
def test_each_is_bound_to_the_minor_version_that_is_tested(library):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = map(Requirement, project["dependencies"] + project["optional-dependencies"]["cluster"])
    (allowed,) = [one.specifier for one in declared if one.name == library]
    pinned = Version(re.search(rf"^{library}==(\S+)", (ROOT / "constraints.txt").read_text(), re.M)[1])
    around = [f"{pinned.major}.{pinned.minor - 1}.99", pinned, f"{pinned.major}.{pinned.minor + 1}"]
    assert [version in allowed for version in around] == [False, True, False]
