"""The real thing: `bbq ui` and `bbq worker` processes that share only PostgreSQL, Redis and S3.

Starting them is slow, so the tests share one stack, each with models of its own.
"""

import os
import signal
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from itertools import count

import psutil
import pytest
import yaml
from dagster import DagsterEventType

from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store.home import Home
from bbq_assets.store.segments import FLUSH_SECONDS
from bbq_assets_tests.cluster.services import free_ports
from bbq_assets_tests.cluster.stack import FINISHED, Stack
from bbq_assets_tests.support.cli import spawn, wait_for
from bbq_assets_tests.support.endpoint import FakeEndpoint, completion, default_reply

PROMPTS, CONCURRENCY = 96, 4
BACKFILLED = ["m1", "m2", "m3", "m4"]
_NAMES = count(3)


class Endpoint(FakeEndpoint):
    """Each model replies differently. One that is `slow` stays busy for minutes, until it is let go."""

    def __init__(self):
        super().__init__()
        self.slow = set()
        self.log = []
        self.reply = self._reply

    def _reply(self, body):
        model, prompt = body["model"], body["messages"][-1]["content"]
        self.log.append((model, prompt, time.monotonic()))
        text = default_reply({"messages": [{"content": model + prompt}]})
        # The first quarter comes quickly, so that there is soon something to lose.
        slow = model in self.slow and len(self.asked(model)) > PROMPTS // 4
        return completion(text, delay=1.5 if slow else 0.005)

    def asked(self, model):
        return [(prompt, at) for asked, prompt, at in list(self.log) if asked == model]


@pytest.fixture(scope="module")
def servers():
    with Endpoint() as main, Endpoint() as narrow:
        yield main, narrow


@pytest.fixture(scope="module")
def models_file(servers, tmp_path_factory):
    main, narrow = servers
    path = tmp_path_factory.mktemp("ui") / "models.yaml"
    models = {name: {"model": name} for name in [*BACKFILLED, "free", "starting", "ending"]}
    models |= {name: {"model": name, "concurrency": 1} for name in ("twice", "handed-over")}
    one_at_a_time = {"base_url": narrow.url, "endpoint_limit": 1, "concurrency": 1}
    models |= {name: {"model": name, **one_at_a_time} for name in ("n1", "n2", "n3")}
    models["no-data"] = {"model": "baseline:first", "data": "only-on-the-ui.jsonl"}
    defaults = {"base_url": main.url, "data": str(SAMPLE_ITEMS), "concurrency": CONCURRENCY, "auto": False}
    path.write_text(yaml.safe_dump({"defaults": defaults, "models": models}))
    return path


@pytest.fixture(scope="module")
def running(services, models_file, tmp_path_factory):
    outside = {
        k: v for k, v in os.environ.items() if not k.startswith(("BBQ_", "OPENAI_", "AWS_", "DAGSTER_"))
    }
    closed = {"BBQ_MIRROR": "http://127.0.0.1:9", "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
    with Stack(tmp_path_factory.mktemp("stack"), outside | closed | services.environment()) as stack:
        stack.start_ui(*free_ports(1), cwd=models_file.parent)
        stack.start_worker("worker-1", slots=1)
        stack.start_worker("worker-2", slots=1)
        stack.wait_until_ready()
        yield stack


@pytest.fixture
def stack(running, services, use, models_file):
    use(services.environment())
    wait_for(
        lambda: len(Home().names_in("entries")) == len(yaml.safe_load(models_file.read_text())["models"])
    )
    for name, worker in list(running.workers.items()):
        if worker.popen.poll() is not None:
            del running.workers[name]
            running.start_worker(f"worker-{next(_NAMES)}", slots=1)
    running.wait_until_ready()
    return running


@pytest.fixture
def instance(stack):
    from bbq_assets.defs.instance import open_instance

    with open_instance(Home()) as opened:
        yield opened


def endings(instance, *runs):
    def all_finished():
        time.sleep(0.5)
        statuses = [instance.get_run_by_id(run).status.value for run in runs]
        return set(statuses) <= FINISHED and statuses

    return wait_for(all_finished, 240)


def workers_of(instance, run, step="completions"):
    """Those that took the step, in order."""
    events = (entry.dagster_event for entry in instance.all_logs(run) if entry.step_key == step)
    taken = (event for event in events if event and "in celery worker" in (event.message or ""))
    return [event.engine_event_data.metadata["Celery worker"].value.partition("@")[2] for event in taken]


@contextmanager
def held_at(services, step, event):
    """Makes PostgreSQL keep a step waiting as it logs this event. Yields a test of whether one waits."""
    import psycopg2

    with closing(psycopg2.connect(services.environment()["BBQ_POSTGRES_URL"])) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(
            """SELECT pg_advisory_lock(0, 0);
            CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_advisory_xact_lock(0, 0); RETURN NEW; END';
            CREATE OR REPLACE TRIGGER hold BEFORE INSERT ON event_logs FOR EACH ROW
                WHEN (NEW.step_key = %s AND NEW.dagster_event_type = %s) EXECUTE FUNCTION hold()""",
            (step, event),
        )

        def is_waiting():
            cursor.execute("SELECT FROM pg_locks WHERE (classid, objid) = (0, 0) AND NOT granted")
            return cursor.rowcount > 0

        yield is_waiting


def test_a_backfill_survives_a_killed_worker(
    stack, instance, servers, services, models_file, use, bbq, capsys
):
    endpoint = servers[0]
    endpoint.slow = set(BACKFILLED)
    stack.backfill(BACKFILLED)
    model = wait_for(
        lambda: next((one for one in BACKFILLED if len(endpoint.asked(one)) > PROMPTS / 2), None)
    )
    runs = wait_for(lambda: len(found := stack.runs()) == 4 and {run["model"]: run["runId"] for run in found})
    run = runs[model]
    (victim,) = workers_of(instance, run)
    stack.workers[victim].kill()
    killed, endpoint.slow = time.monotonic(), set()

    assert endings(instance, *runs.values()) == ["SUCCESS"] * 4
    (survivor,) = stack.workers.keys() - {victim}
    assert workers_of(instance, run) == [victim, survivor]
    assert [len(endpoint.asked(other)) for other in BACKFILLED if other != model] == [PROMPTS] * 3

    before = [prompt for prompt, at in endpoint.asked(model) if at < killed]
    asked = Counter(prompt for prompt, _ in endpoint.asked(model))
    repeated = list((asked - Counter(set(asked))).elements())
    with capsys.disabled():
        print(f"\n{len(repeated)} of the {len(before)} requests sent before the kill were repeated.")
    # What was in flight, what came back since the last flush, and a flush under way.
    rounds = 1 + 2 * FLUSH_SECONDS / 1.5
    assert 0 < len(repeated) <= rounds * CONCURRENCY
    assert set(repeated) <= set(before[PROMPTS // 4 :])

    metrics = "from metrics where model like 'm_' order by all"
    use(services.reader_environment())
    on_the_cluster = bbq.sql(metrics)
    use({"BBQ_HOME": "one-machine", "BBQ_MODELS": str(models_file)})
    bbq("run", *BACKFILLED)
    assert on_the_cluster == bbq.sql(metrics)
    assert len({row["value"] for row in on_the_cluster if row["metric"] == "accuracy"}) > 3


def test_runs_that_must_wait_pay_nothing_and_hold_up_no_one(stack, instance, servers, models_file, services):
    from bbq_assets.defs.cluster.executor import LEASE_SECONDS

    main, narrow = servers
    main.slow, narrow.slow = {"twice"}, {"n1"}
    fresh = {"ops": {"model_settings": {"config": {"fresh": True}}}}
    with spawn("run", "n1", cwd=models_file.parent, start_new_session=True) as laptop:
        try:
            twice = [stack.launch("twice", fresh) for _ in range(2)]
            wait_for(lambda: narrow.asked("n1") or laptop.poll() is not None, 240)
            assert laptop.poll() is None, laptop.stderr.read()
            waiting, queued, free = (stack.launch(model) for model in ("n2", "n3", "free"))

            # One worker's only slot is asking `twice`. The other's must not be kept by the runs that wait.
            assert endings(instance, free) == ["SUCCESS"]
            wait_for(lambda: len(workers_of(instance, waiting)) > 1)
            assert instance.get_run_by_id(queued).status.value == "QUEUED"
            stack.terminate(queued)
            assert narrow.asked("n2") == []

            # A healthy step is not delivered again, though it outlasts its lease and its connection.
            services.redis().client_kill_filter(skipme=True)
            wait_for(lambda: time.monotonic() - main.asked("twice")[0][1] > LEASE_SECONDS + 6)
            asking, postponed = sorted(len(workers_of(instance, run)) for run in twice)
            assert asking == 1 < postponed
        finally:
            main.slow = narrow.slow = set()
        assert laptop.wait() == 0

    assert endings(instance, *twice, waiting) == ["SUCCESS"] * 3
    assert len(main.asked("twice")) == PROMPTS
    assert [worker.popen.poll() for worker in stack.workers.values()] == [None, None]
    assert (len(narrow.log), narrow.peak_in_flight) == (2 * PROMPTS, 1)


def test_a_stopped_worker_hands_over_and_a_terminated_run_stops_asking(stack, instance, servers, services):
    endpoint = servers[0]
    endpoint.slow = {"handed-over"}
    run, lacking = stack.launch("handed-over"), stack.launch("no-data")
    wait_for(lambda: len(endpoint.asked("handed-over")) > PROMPTS // 4)
    (first,) = workers_of(instance, run)
    os.killpg(stack.workers[first].popen.pid, signal.SIGTERM)
    assert stack.workers[first].popen.wait(60) == 0
    so_far = len(endpoint.asked("handed-over"))
    wait_for(lambda: len(endpoint.asked("handed-over")) > so_far + 1)

    stack.terminate(run)
    assert endings(instance, run, lacking) == ["CANCELED", "FAILURE"]
    # The run is marked before its step has wound up, which the broker hears of last.
    wait_for(lambda: not services.redis().exists("unacked"))
    asked = [prompt for prompt, _ in endpoint.asked("handed-over")]
    assert len(asked) == len(set(asked)) < PROMPTS
    (failure,) = instance.all_logs(lacking, of_type=DagsterEventType.STEP_FAILURE)
    message = failure.dagster_event.step_failure_data.error.message
    assert "only-on-the-ui.jsonl" in message and "ran on worker worker-" in message


@pytest.mark.parametrize(
    ("model", "event", "number"),
    [("starting", "STEP_START", signal.SIGTERM), ("ending", "STEP_OUTPUT", signal.SIGINT)],
    ids=["terminated as it starts", "ctrl-c as it ends"],
)
def test_a_signal_to_all_of_a_workers_processes_fails_no_step(
    stack, instance, servers, services, model, event, number
):
    with held_at(services, "completions", event) as is_waiting:
        run = stack.launch(model)
        wait_for(is_waiting, 240)
        (first,) = workers_of(instance, run)
        os.killpg(stack.workers[first].popen.pid, number)

    assert stack.workers[first].popen.wait(60) == 0
    assert endings(instance, run) == ["SUCCESS"]
    assert len(servers[0].asked(model)) == PROMPTS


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
