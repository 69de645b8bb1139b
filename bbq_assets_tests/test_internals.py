"""What we use of libraries' unpublished parts is in two files, and still behaves as those files assume."""

import ast
import inspect
import re
import tomllib
from importlib.util import find_spec
from pkgutil import resolve_name

import dagster as dg
import pytest
from dagster._annotations import is_public
from packaging.requirements import Requirement
from packaging.version import Version

from bbq_assets.defs import internals
from bbq_assets.defs.instance import open_instance
from bbq_assets.store.home import Home
from bbq_assets_tests.support.shared import ROOT, require

PACKAGE = ROOT / "bbq_assets"


def files_with(pattern):
    return {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if re.search(pattern, path.read_text())
    }


# What a variable of each of these names holds, wherever the source has one.
DAGSTERS = {
    "instance": [dg.DagsterInstance],
    "context": [
        *(dg.AssetExecutionContext, dg.AssetCheckExecutionContext, dg.InputContext, dg.OutputContext),
        *(dg.InitResourceContext, dg.SensorEvaluationContext, dg.ScheduleEvaluationContext),
    ],
}


def unpublished_uses(source):
    """Members of an instance or a context that Dagster does not mark as @public."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            holder = ast.unparse(node.value).rpartition(".")[2].lstrip("_")
            members = [inspect.getattr_static(kind, node.attr, None) for kind in DAGSTERS.get(holder, ())]
            if any(members) and not any(map(is_public, filter(None, members))):
                yield node.attr


def test_the_guard_tells_public_members_from_others():
    source = (
        "context.instance.get_runs(); self._instance.get_run_records(); context.get_step_execution_context()"
    )
    assert set(unpublished_uses(source)) == {"get_runs", "get_step_execution_context"}


def test_no_other_file_uses_them():
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
    uses = {name: found for name, source in sources.items() if (found := set(unpublished_uses(source)))}
    assert uses.keys() == {"defs/internals.py"}, uses
    assert files_with(r"dagster\._|dagster/(partition|data_version|sensor_name)") == {"defs/internals.py"}
    assert files_with(r"(from|import) (kombu|dagster_celery|celery\.worker)") == {"defs/cluster/internals.py"}
    # The guard goes by these two names, so an instance or a context may have no other.
    named = re.findall(r"(\w+): dg\.(?:DagsterInstance|\w+Context)\b", "".join(sources.values()))
    assert set(named) - {"_"} == DAGSTERS.keys()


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

    executor = ours.Executor("redis://127.0.0.1:9/0", {"task_acks_late": True})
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
