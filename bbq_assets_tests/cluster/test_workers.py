"""Real `bbq ui` and `bbq worker` processes, which share only PostgreSQL, Redis and S3.

Each process takes seconds to start, and each run has one. So the tests share one stack, each with models of
its own, and a run leaves out the steps that its test does not look at.
"""

import os
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import count

import psutil
import pytest
from dagster import DagsterEventType, RunsFilter

from bbq_assets.defs.instance import open_instance
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store import entries
from bbq_assets.store.home import Home
from bbq_assets.store.segments import FLUSH_SECONDS
from bbq_assets.watcher import Watcher
from bbq_assets_tests.support.below_dagster import evaluate, without_runs
from bbq_assets_tests.support.cli import wait_for
from bbq_assets_tests.support.endpoint import FakeEndpoint, completion, default_reply
from benchmarks import cluster as benchmark
from benchmarks.local_cluster.stack import FINISHED, isolated_stack

PROMPTS, CONCURRENCY, BUDGET = 96, 4, 60
SLOW_REPLY_SECONDS = 1.5
LEASE_SECONDS = 8
BBQ_WITH_SHORT_LEASES = f"""
from bbq_assets.cli import main
from bbq_assets.defs.cluster import executor
executor.LEASE_SECONDS = {LEASE_SECONDS}
main()
"""
UP_TO_ASKING = ["model_settings", "prompts", "completions"]
_NAMES = count(3)


class Endpoint(FakeEndpoint):
    """Each model replies differently. `slow` maps a model to the seconds that each reply takes."""

    def __init__(self):
        super().__init__()
        self.slow = {}
        self.log = []
        self.reply = self._reply

    def _reply(self, body):
        model, prompt = body["model"], body["messages"][-1]["content"]
        self.log.append((model, prompt, time.monotonic()))
        text = default_reply({"messages": [{"content": model + prompt}]})
        # The first quarter comes quickly, so that there is soon something to lose.
        is_late = len(self.asked(model)) > PROMPTS // 4
        return completion(text, delay=self.slow.get(model, 0.005) if is_late else 0.005)

    def asked(self, model):
        return [(prompt, at) for asked, prompt, at in list(self.log) if asked == model]


@pytest.fixture(scope="module")
def servers():
    with Endpoint() as main, Endpoint() as narrow:
        yield main, narrow


@pytest.fixture(scope="module")
def running(services, servers, tmp_path_factory):
    main, narrow = servers
    one_at_a_time = {"base_url": narrow.url, "endpoint_limit": 1, "concurrency": 1}
    models = {
        "killed": {},
        "budgeted": {"max_requests": BUDGET, "concurrency": 1},
        "twice": {"concurrency": 1},
        "handed-over": {"concurrency": 1},
        "free": {},
        "signalled": {},
        "no-data": {"data": "only-on-the-ui.jsonl"},
        **dict.fromkeys(["n1", "n2", "n3"], one_at_a_time),
    }
    defaults = {"base_url": main.url, "data": str(SAMPLE_ITEMS), "concurrency": CONCURRENCY}
    worker = [sys.executable, "-c", BBQ_WITH_SHORT_LEASES]
    with isolated_stack(tmp_path_factory.mktemp("stack"), services.environment(), 2, worker) as stack:
        # It would add runs after every test. The first test turns it on.
        stack.switch_sensor("upkeep_sensor", on=False)
        stack.add_models({name: {"model": name, **defaults, **own} for name, own in models.items()})
        yield stack


@pytest.fixture
def stack(running, services, use):
    """With one worker or more, whatever earlier tests have stopped."""
    use(services.environment())
    have_workers(running, 1)
    return running


@pytest.fixture
def instance(stack):
    with open_instance(Home()) as opened:
        yield opened


def have_workers(stack, number):
    stack.workers = {name: one for name, one in stack.workers.items() if one.popen.poll() is None}
    while len(stack.workers) < number:
        stack.start_worker(f"worker-{next(_NAMES)}", slots=1)
    stack.wait_until_ready()


def eventually(condition):
    """For a condition that is costly to test, such as a query."""
    return wait_for(condition, 300, pause=1)


def endings(instance, *runs):
    def statuses():
        found = {run.run_id: run.status.value for run in instance.get_runs(RunsFilter(run_ids=list(runs)))}
        return [found[run] for run in runs]

    eventually(lambda: set(statuses()) <= FINISHED)
    return statuses()


def runs_of(instance, job):
    """Their ids, by partition."""
    runs = instance.get_runs(RunsFilter(job_name=job))
    return {run.tags.get("dagster/partition"): run.run_id for run in runs}


def failure_of(instance, run):
    (failure,) = instance.all_logs(run, of_type=DagsterEventType.STEP_FAILURE)
    return failure.step_key, failure.dagster_event.step_failure_data.error.message


def workers_of(instance, run, step="completions"):
    """Those that took the step, in order."""
    logged = instance.all_logs(run, of_type=DagsterEventType.ENGINE_EVENT)
    events = (entry.dagster_event for entry in logged if entry.step_key == step)
    taken = (event for event in events if "in celery worker" in event.message)
    return [event.engine_event_data.metadata["Celery worker"].value.partition("@")[2] for event in taken]


@contextmanager
def held_at(services, event, lock):
    """Makes PostgreSQL keep `completions` waiting as it logs this event. Yields a test of whether it waits."""
    import psycopg2

    with closing(psycopg2.connect(services.environment()["BBQ_POSTGRES_URL"])) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(
            f"""SELECT pg_advisory_lock(0, {lock});
            CREATE FUNCTION hold_{lock}() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_advisory_xact_lock(0, {lock}); RETURN NEW; END';
            CREATE TRIGGER hold_{lock} BEFORE INSERT ON event_logs FOR EACH ROW
                WHEN (NEW.step_key = 'completions' AND NEW.dagster_event_type = '{event}')
                EXECUTE FUNCTION hold_{lock}()"""
        )

        def is_waiting():
            cursor.execute(f"SELECT FROM pg_locks WHERE (classid, objid) = (0, {lock}) AND NOT granted")
            return cursor.rowcount > 0

        yield is_waiting


def test_a_backfill_survives_a_killed_worker_and_spends_no_budget_twice(
    stack, instance, servers, services, use, bbq
):
    endpoint = servers[0]
    endpoint.slow = {"killed": SLOW_REPLY_SECONDS}
    have_workers(stack, 2)
    stack.backfill(["killed", "budgeted"])
    wait_for(lambda: len(endpoint.asked("killed")) > PROMPTS / 2, 300)
    runs = runs_of(instance, "evaluate_model")
    (victim,) = workers_of(instance, runs["killed"])
    stack.workers[victim].kill()
    killed_at, endpoint.slow = time.monotonic(), {}

    assert endings(instance, runs["killed"], runs["budgeted"]) == ["SUCCESS", "FAILURE"]
    (survivor,) = stack.workers.keys() - {victim}
    assert workers_of(instance, runs["killed"]) == [victim, survivor]
    step, reason = failure_of(instance, runs["budgeted"])
    assert step == "model_checks" and "max_requests" in reason

    before = [prompt for prompt, at in endpoint.asked("killed") if at < killed_at]
    asked = Counter(prompt for prompt, _ in endpoint.asked("killed"))
    repeated = list((asked - Counter(set(asked))).elements())
    # What was in flight, what came back since the last flush, and a flush under way.
    rounds = 1 + 2 * FLUSH_SECONDS / SLOW_REPLY_SECONDS
    assert 0 < len(repeated) <= rounds * CONCURRENCY
    assert set(repeated) <= set(before[PROMPTS // 4 :])

    stack.switch_sensor("upkeep_sensor", on=True)
    upkeep = eventually(lambda: runs_of(instance, "check_model").get("budgeted"))
    stack.switch_sensor("upkeep_sensor", on=False)
    upkeep = [upkeep, *runs_of(instance, "publish_results").values()]
    assert set(endings(instance, *upkeep)) == {"SUCCESS"}
    assert len(endpoint.asked("budgeted")) == BUDGET

    metrics = "from metrics where model in ('killed', 'budgeted') order by all"
    use(services.reader_environment())
    on_the_cluster = bbq.sql(metrics)
    use({"BBQ_HOME": "one-machine", "BBQ_MODELS": str(stack.folder / "models.yaml")})
    with without_runs():
        bbq("run", "killed")
        bbq("run", "budgeted", code=1)
    assert on_the_cluster == bbq.sql(metrics)
    assert len({row["value"] for row in on_the_cluster if row["metric"] == "accuracy"}) > 3


def test_runs_that_must_wait_pay_nothing_and_hold_up_no_one(stack, instance, servers, services):
    main, narrow = servers
    main.slow, narrow.slow = {"twice": 4}, {"n1": 4}
    have_workers(stack, 2)
    fresh = {"ops": {"model_settings": {"config": {"fresh": True}}}}
    with ThreadPoolExecutor() as laptop:
        try:
            twice = [stack.launch("twice", fresh, UP_TO_ASKING) for _ in range(2)]
            on_laptop = laptop.submit(evaluate, Home(), entries.saved(Home(), "n1"), Watcher())
            wait_for(lambda: narrow.asked("n1") or (on_laptop.done() and on_laptop.result()))
            waiting, queued, free = (
                stack.launch(model, assets=UP_TO_ASKING) for model in ("n2", "n3", "free")
            )

            # One worker's only slot is asking `twice`. The other's must not be kept by the runs that wait.
            assert endings(instance, free) == ["SUCCESS"]
            eventually(lambda: len(workers_of(instance, waiting)) > 1)
            assert instance.get_run_by_id(queued).status.value == "QUEUED"
            stack.terminate(queued)
            assert narrow.asked("n2") == []

            # A healthy step is not delivered again, though it outlasts its lease and Redis itself.
            services.restart_redis()
            wait_for(lambda: time.monotonic() - main.asked("twice")[0][1] > LEASE_SECONDS + 6)
            eventually(lambda: sum(len(workers_of(instance, run)) for run in twice) > 2)
        finally:
            main.slow = narrow.slow = {}
        on_laptop.result()

    assert endings(instance, *twice, waiting) == ["SUCCESS"] * 3
    asking, postponed = sorted(len(workers_of(instance, run)) for run in twice)
    assert asking == 1 < postponed
    assert len(main.asked("twice")) == PROMPTS
    assert [worker.popen.poll() for worker in stack.workers.values()] == [None, None]
    assert (len(narrow.log), narrow.peak_in_flight) == (2 * PROMPTS, 1)


def test_a_stopped_worker_hands_over_and_a_terminated_run_stops_asking(stack, instance, servers, services):
    endpoint = servers[0]
    endpoint.slow = {"handed-over": SLOW_REPLY_SECONDS}
    have_workers(stack, 2)
    run, lacking = stack.launch("handed-over"), stack.launch("no-data")
    wait_for(lambda: len(endpoint.asked("handed-over")) > PROMPTS // 4, 300)
    (first,) = workers_of(instance, run)
    os.killpg(stack.workers[first].popen.pid, signal.SIGTERM)
    assert stack.workers[first].popen.wait(60) == 0
    so_far = len(endpoint.asked("handed-over"))
    wait_for(lambda: len(endpoint.asked("handed-over")) > so_far + 1)

    stack.terminate(run)
    assert endings(instance, run, lacking) == ["CANCELED", "FAILURE"]
    # The run is marked before its step has ended, which the broker is told last.
    wait_for(lambda: not services.redis().exists("unacked"))
    asked = [prompt for prompt, _ in endpoint.asked("handed-over")]
    assert len(asked) == len(set(asked)) < PROMPTS
    _, reason = failure_of(instance, lacking)
    assert "only-on-the-ui.jsonl" in reason and "ran on worker worker-" in reason


def test_the_benchmark_runs(stack, capsys):
    options = benchmark.parse(["--models", "1", "--seconds", "1", "--workers", "1"])
    benchmark.compare(options, lambda _: nullcontext(stack))
    assert "| 1.00 | 100% |" in capsys.readouterr().out


def test_a_signal_to_all_of_a_workers_processes_fails_no_step(stack, instance, servers, services):
    """One worker is terminated as the step starts, and the next gets Ctrl-C as the step ends."""
    have_workers(stack, 2)

    def send(number):
        worker = stack.workers[workers_of(instance, run)[-1]]
        os.killpg(worker.popen.pid, number)
        return worker

    with held_at(services, "STEP_OUTPUT", lock=1) as is_ending:
        with held_at(services, "STEP_START", lock=0) as is_starting:
            run = stack.launch("signalled", assets=UP_TO_ASKING)
            wait_for(is_starting, 300, pause=0.2)
            first = send(signal.SIGTERM)
        assert first.popen.wait(60) == 0
        wait_for(is_ending, 300, pause=0.2)
        second = send(signal.SIGINT)

    assert second.popen.wait(60) == 0
    assert endings(instance, run) == ["SUCCESS"]
    assert len(servers[0].asked("signalled")) == PROMPTS


def test_no_password_is_stored_or_logged_and_nothing_listens_beyond_loopback(running, services, use):
    use(services.environment())
    home = Home()
    written = [path.read_bytes() for path in running.folder.rglob("*") if path.is_file()]
    written += [path.read_bytes() for path in (services.folder / "redis").rglob("*.aof")]
    written += home.root.fs.cat(home.root.fs.find(home.root.path)).values()
    written.append(services.dump("home"))
    assert b"BBQ_POSTGRES_URL" in b"".join(written)  # as a reference
    assert not [
        name for name, password in services.passwords.items() if password.encode() in b"".join(written)
    ]

    parents = [psutil.Process(one.popen.pid) for one in (running.ui, *services.processes.values())]
    listening = set()
    for process in [*parents, *(child for parent in parents for child in parent.children(recursive=True))]:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            listening |= {one.laddr for one in process.net_connections() if one.status == "LISTEN"}
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert {address.port for address in listening} >= set(services.ports.values())
