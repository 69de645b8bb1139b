"""Commands from several machines on one home, with its locks in PostgreSQL."""

import json
import os
from pathlib import Path

import duckdb
import pytest

from bbq_assets.defs.instance import open_instance
from bbq_assets.defs.liveness import fail_abandoned_runs, heartbeat
from bbq_assets.store.activity import has_ended
from bbq_assets.store.home import Home
from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.cli import spawn, wait_for
from bbq_assets_tests.support.endpoint import default_reply


def drop_lock_connections(services, home):
    services.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name = 'bbq-locks' AND datname = %s",
        home,
    )


def test_concurrent_runs_pay_once_and_all_reach_the_tables(own_home, endpoint, sample_data):
    endpoint.delay = 0.1
    runs = [
        spawn("run", "m", "--base-url", endpoint.url, "--concurrency", 4, "--name", name) for name in "ab"
    ]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], said
    assert len(endpoint.requests) == 96

    Path("published.duckdb").write_bytes(Home().read("bbq.duckdb"))
    with duckdb.connect("published.duckdb") as published:
        rows = published.sql("select model, count(*) from answers group by all order by all").fetchall()
    assert rows == [("a", 96), ("b", 96)]


def test_a_laptop_needs_only_a_key_that_reads(own_home, services, use, bbq, sample_data):
    bbq("run", "baseline:oracle", "--name", "a")
    outdated = Home().read("bbq.duckdb")
    bbq("run", "baseline:stereotype", "--name", "b")
    models = "select string_agg(model order by model) from leaderboard"

    use(services.reader_environment(own_home))
    assert {row["model"] for row in json.loads(bbq("show", "--json").out)} == {"a", "b"}
    assert bbq.value(models) == "a,b"
    assert json.loads(bbq("compare", "a", "b", "--json").out)
    bbq("check", "a", "--min-accuracy", 0.9)
    bbq("check", "b", "--max-bias", 0.1, code=1)
    assert "<html" in Path(bbq("report").out.strip()).read_text()
    assert "BBQ_POSTGRES_URL" in bbq("run", "baseline:first", code=2).err
    use(services.environment(own_home) | services.reader_environment(own_home))
    assert "Cannot write s3://bbq/" in bbq("run", "baseline:first", code=2).err

    # As in the midst of a publish: the file and its stamp disagree.
    use(services.environment(own_home))
    Home().write("bbq.duckdb", outdated)
    use(services.reader_environment(own_home) | {"XDG_CACHE_HOME": "another-laptop"})
    assert bbq.value(models) == "a,b"


def test_a_run_that_loses_its_lock_stops_asking_and_keeps_its_replies(
    own_home, services, bbq, endpoint, sample_data
):
    def reply(body):
        if len(endpoint.requests) == 8:
            drop_lock_connections(services, own_home)
        return default_reply(body)

    endpoint.reply, endpoint.delay = reply, 0.2
    command = ("run", "m", "--base-url", endpoint.url, "--concurrency", 2)
    assert "A lock was lost" in bbq(*command, code=1).err
    assert len(endpoint.requests) < 96
    endpoint.delay = 0
    with without_runs():
        bbq(*command)
    assert len(endpoint.requests) == 96


def test_a_killed_run_is_failed_and_one_that_only_lost_its_connection_is_not(
    own_home, services, endpoint, sample_data
):
    endpoint.delay = 60
    with spawn("run", "m", "--base-url", endpoint.url) as killed:
        wait_for(lambda: endpoint.requests or killed.poll() is not None)
        killed.kill()
    with open_instance(Home()) as instance:
        (dead,) = instance.get_runs()
        live = instance.add_run(dead._replace(run_id="00000000-0000-0000-0000-000000000000"))
        with heartbeat(Home(), live.run_id):
            drop_lock_connections(services, own_home)
            fail_abandoned_runs(instance, Home())
        statuses = [instance.get_run_by_id(run.run_id).status.value for run in (dead, live)]
    assert statuses == ["FAILURE", "STARTED"]
    assert has_ended(Home(), live.run_id)


def test_a_shared_disk_can_be_the_home(own_home, use, bbq, sample_data):
    use({"BBQ_HOME": "shared", "BBQ_POSTGRES_URL": os.environ["BBQ_POSTGRES_URL"]})
    bbq("run", "baseline:oracle")
    assert not list(Path("shared").rglob("*.db")) and not Path("shared/locks").exists()

    use({"BBQ_HOME": "shared"})
    assert bbq.value("select count(*) from answers") == 96
    assert "is a cluster's home" in bbq("run", "baseline:first", code=2).err


def test_a_machine_that_is_set_up_differently_is_refused(own_home, services, use, bbq, sample_data):
    with Home().lock("any"):
        right = services.environment(own_home)
    wrong = "not-the-password"
    for change, code, words in (
        ({"BBQ_HOME": "s3://bbq/elsewhere"}, 2, "serves another home"),
        ({"BBQ_POSTGRES_URL": services.environment("other")["BBQ_POSTGRES_URL"]}, 2, "another database"),
        ({"BBQ_HOME": "s3://no-such-bucket/home"}, 2, "does not exist"),
        ({"AWS_SECRET_ACCESS_KEY": wrong}, 2, "the AWS credentials"),
        *(
            ({name: right[name].replace(services.passwords[service], wrong)}, 1, f"Check {name}")
            for service, name in (("postgres", "BBQ_POSTGRES_URL"), ("redis", "BBQ_REDIS_URL"))
        ),
    ):
        use(right | change)
        said = " ".join(bbq("worker", code=code).err.split())
        assert words in said and wrong not in said


@pytest.mark.parametrize("holders", [1, 3])
def test_a_lock_admits_its_holders_and_no_more(own_home, holders):
    def give_up():
        raise TimeoutError

    def enter(depth):
        try:
            with Home().lock("endpoint", give_up, holders=holders):
                return enter(depth + 1)
        except TimeoutError:
            return depth

    assert [enter(0), enter(0)] == [holders, holders]
