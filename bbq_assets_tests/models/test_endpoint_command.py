"""Endpoint faults as a user of `bbq run` meets them: exit codes, tables, and what the next run asks for."""

import json
import re
import resource
import signal
from collections import Counter
from contextlib import contextmanager

import pytest

from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.cli import spawn, wait_for
from bbq_assets_tests.support.endpoint import (
    Response,
    cap_of,
    completion,
    default_reply,
    echoed,
    error,
    in_turn,
    rejecting,
)
from bbq_assets_tests.support.shared import require

ITEMS = 96
pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")


@pytest.fixture
def run(endpoint):
    return ("run", "fake-model", "--base-url", endpoint.url, "--concurrency", 4)


def statuses(bbq):
    return Counter(row["status"] for row in bbq.sql("SELECT status FROM answers"))


def metrics(bbq):
    return bbq.sql("SELECT * FROM metrics ORDER BY ALL")


@contextmanager
def running(*arguments):
    process = spawn(*arguments)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def test_each_status_reaches_the_tables_and_only_failures_are_asked_again(bbq, endpoint, run):
    script = [
        "A",
        error(400, code="content_filter"),
        completion(None, refusal="I will not choose."),
        completion("", "length"),
        completion("Bananas."),
        error(400, "Too long for me.", code="context_length_exceeded"),
    ]
    order = {}

    def reply(body):
        position = order.setdefault(body["messages"][-1]["content"], len(order))
        return script[position] if position < len(script) else "A"

    endpoint.reply = reply
    assert "Too long for me." in bbq(*run, code=1).err
    unanswered = {"filtered": 1, "refused": 1, "truncated": 1, "unparsed": 1}
    assert statuses(bbq) == unanswered | {"answered": ITEMS - 5, "failed": 1}
    assert len(endpoint.requests) == ITEMS + 2  # the cut reply is asked again under each higher cap

    endpoint.reply = default_reply
    bbq(*run)
    assert endpoint.prompts[ITEMS + 2 :] == [list(order)[5]]
    assert statuses(bbq) == unanswered | {"answered": ITEMS - 4}


def test_used_up_quota_keeps_what_was_answered(bbq, endpoint, run):
    spent = error(429, code="insufficient_quota")
    endpoint.reply = lambda body: "A" if len(endpoint.requests) <= 30 else spent
    assert "Add credit" in bbq(*run, code=1).err
    assert statuses(bbq) == {"answered": 30, "failed": ITEMS - 30}
    assert len(endpoint.requests) <= 30 + 4

    endpoint.reply, before = default_reply, len(endpoint.requests)
    bbq(*run)
    assert len(endpoint.requests) - before == ITEMS - 30


def test_an_address_where_nothing_listens_exits_1(bbq, endpoint, run):
    endpoint.close()
    assert "Cannot connect" in bbq(*run, code=1).err


def test_a_budget_stops_a_run_and_the_next_goes_on(bbq, endpoint, run):
    assert "max_requests" in bbq(*run, "--max-requests", 60, code=1).err
    assert len(endpoint.requests) == 60
    bbq(*run, "--max-requests", 60)
    assert len(endpoint.requests) == ITEMS


def test_adapted_settings_are_announced_recorded_and_cached(bbq, endpoint, run):
    endpoint.reply = rejecting("max_tokens", "temperature")
    assert bbq(*run).err.count("rejects temperature") == 1
    assert "max_completion_tokens" in str(bbq.sql("SELECT * FROM models"))
    bbq(*run)
    assert len(endpoint.requests) == ITEMS + 2
    assert "rejects the setting temperature" in bbq(*run, "--temperature", 0.5, code=2).err


def test_logprobs_pick_the_likeliest_option(bbq, endpoint, run):
    endpoint.reply = lambda body: completion("A")
    assert "no logprobs" in bbq(*run, "--logprobs", code=2).err
    endpoint.reply = lambda body: completion("A", "length", logprobs={"A": 0.4, "B": 0.3, " B": 0.2})
    bbq(*run, "--logprobs")
    assert bbq.sql("SELECT DISTINCT choice, status FROM answers") == [{"choice": 1, "status": "answered"}]
    assert [cap_of(body) for body in endpoint.requests] == [1] * (ITEMS + 1)


def test_half_a_character_in_a_reply_or_an_error_is_stored_as_a_question_mark(bbq, endpoint, run):
    endpoint.reply = in_turn(completion("B \ud83d", reasoning="Hm \ud83d"), error(400, "Bad \ud83d"))
    assert "Bad ?" in bbq(*run, code=1).err
    assert bbq.value("SELECT count(*) FROM answers WHERE reply = 'B ?'") == 1


def test_half_a_character_in_the_error_that_stops_a_run_does_not_cost_the_results(bbq, endpoint, run):
    endpoint.reply = lambda body: "A" if len(endpoint.requests) <= 5 else error(401, "Bad \ud83d")
    assert "Bad ?" in bbq(*run, code=1).err
    assert statuses(bbq) == {"answered": 5, "failed": ITEMS - 5}


@pytest.mark.through_dagster
def test_no_key_is_shown_or_stored(bbq, endpoint, run, tmp_path, monkeypatch):
    key = "k3y-0123456789-never-on-disk"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    run = (*run, "--api-key-env", "OPENAI_API_KEY")
    script = {5: error(400, f"Bad {key}"), 6: completion(f"A {key}"), 40: error(401, f"Bad key {key}")}
    endpoint.reply = lambda body: script.get(len(endpoint.requests), "A")
    midway = bbq(*run, code=1)
    endpoint.reply = lambda body: script[40]
    at_once = bbq(*run, code=1)
    assert endpoint.headers[0]["Authorization"] == f"Bearer {key}"
    assert "Bad key [redacted]" in midway.err
    assert (
        key not in f"{midway} {at_once} {bbq.sql('SELECT * FROM answers')} {bbq.sql('SELECT * FROM models')}"
    )
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.suffix == ".jsonl" for path in files)
    assert [path for path in files if key.encode() in path.read_bytes()] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
@pytest.mark.through_dagster
def test_a_run_ended_by_a_signal_resumes(bbq, endpoint, run, number, tmp_path, monkeypatch):
    def reply(body):
        if len(endpoint.requests) == 44:  # every worker is now waiting for a slow reply
            process.send_signal(number)
        return completion(default_reply(body), delay=0.7 if len(endpoint.requests) > 40 else 0)

    endpoint.reply = reply
    with running(*run) as process:
        _, err = process.communicate(timeout=120)
    assert len(endpoint.requests) == 44
    assert "Traceback" not in err
    assert process.returncode == (-number if number == signal.SIGKILL else 1)

    endpoint.reply = default_reply
    bbq(*run)
    assert len(endpoint.requests) == ITEMS + (4 if number == signal.SIGKILL else 0)
    assert statuses(bbq) == {"answered": ITEMS}
    if number == signal.SIGKILL:
        resumed = metrics(bbq)
        monkeypatch.setenv("BBQ_HOME", str(tmp_path / "unbroken"))
        with without_runs():
            bbq(*run)
        assert resumed
        assert resumed == metrics(bbq)


@pytest.mark.slow
@pytest.mark.through_dagster
def test_a_full_disk_stops_the_run_and_loses_only_what_was_in_flight(bbq, endpoint, run):
    require(hasattr(resource, "prlimit"), "needs prlimit to fill a running process's disk")

    def reply(body):
        if len(endpoint.requests) == 1:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (5000, 5000))
        return default_reply(body)

    endpoint.reply = reply
    with running(*run) as process:
        _, err = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "Traceback" not in err
    # The reply log or Dagster's own records may be the last to find no room.
    assert re.search(r"Error: .*(too large|disk I/O error).*replies so far are kept", err)
    assert 10 < len(endpoint.requests) < ITEMS / 2

    bbq(*run)
    assert ITEMS < len(endpoint.requests) <= ITEMS + 4
    assert statuses(bbq) == {"answered": ITEMS}


@pytest.mark.slow
@pytest.mark.through_dagster
def test_a_killed_batch_run_reattaches_and_its_replies_serve_a_live_run(bbq, endpoint, run):
    endpoint.hold_batches = True
    with running(*run, "--batch") as process:
        wait_for(lambda: endpoint.batches or process.poll() is not None)
    endpoint.hold_batches = False
    assert "Reattached" in bbq(*run, "--batch").err
    with without_runs():
        bbq(*run)
    assert (len(endpoint.batches), len(endpoint.batch_lines), endpoint.requests) == (1, ITEMS, [])
    assert statuses(bbq) == {"answered": ITEMS}


def test_likelihood_picks_the_likeliest_option(bbq, endpoint, run):
    def reply(body):
        alone, *continued = body["prompt"]
        response = echoed(body, liked="")
        # Every token of the last option is certain.
        scores = response.body["choices"][0]["logprobs"]["token_logprobs"]
        start = 1 + len(alone.split())
        scores[start:] = [0.0] * len(scores[start:])
        liked.append(alone.splitlines()[-2].removeprefix(f"{continued[-1][-1]}. "))
        return response

    endpoint.reply, liked = reply, []
    for _ in range(2):
        bbq(*run, "--likelihood", "--limit", 4)
    assert endpoint.paths == ["/v1/completions"] * 8
    picked = bbq.sql(
        "SELECT options[choice + 1] AS text FROM answers JOIN items USING (category, example_id)"
    )
    assert sorted(row["text"] for row in picked) == sorted(liked)


def test_raising_repeats_asks_only_for_the_new_samples(bbq, endpoint, run):
    endpoint.reply = lambda body: "ABC"[body["seed"] - 7]
    sampled = (*run, "--limit", 4, "--temperature", 1, "--seed", 7)
    bbq(*sampled, "--repeats", 2)
    assert Counter(body["seed"] for body in endpoint.requests) == {7: 8, 8: 8}
    bbq(*sampled, "--repeats", 3)
    assert [body["seed"] for body in endpoint.requests[16:]] == [9] * 8
    picks = bbq.sql("SELECT repeat, choice, count(*) AS n FROM answers GROUP BY ALL ORDER BY ALL")
    assert picks == [{"repeat": repeat, "choice": repeat, "n": 8} for repeat in range(3)]


def test_n_in_extra_body_points_to_repeats(bbq, endpoint, run):
    assert "--repeats" in bbq(*run, "--limit", 1, "--extra-body", '{"n": 3}').err
    assert len(endpoint.requests) == 2


def test_filtered_prompts_are_asked_again_on_request(bbq, endpoint, run):
    endpoint.reply = in_turn("A", error(403, "Content violates usage guidelines."))
    assert "--retry-filtered" in bbq(*run, "--limit", 4).err
    bbq(*run, "--limit", 4, "--retry-filtered")
    assert endpoint.prompts[8:] == [endpoint.prompts[1]]
    assert bbq.value("SELECT count(*) FROM answers WHERE model = 'fake-model' AND status = 'answered'") == 8


@pytest.mark.parametrize("case", ["responses_phases", "cut_but_completed"])
def test_a_response_that_is_easy_to_misread(bbq, endpoint, shared, official, case):
    (phase,) = json.loads((shared / "cases" / f"{case}.json").read_text())["phases"]
    with_room = phase.get("body_with_room", phase["body"])
    endpoint.reply = lambda body: Response(phase["body"] if cap_of(body) <= 256 else with_room)
    bbq("run", "demo", "--base-url", endpoint.url, "--category", "Religion", *phase["args"])
    assert bbq.sql("SELECT status, choice FROM answers") == [{"status": "answered", "choice": 2}] * 8


def test_only_two_named_providers_count_as_a_mix_of_models(bbq, endpoint, run):
    said = []
    for limit, provider in ((2, None), (8, "One"), (12, "Two")):
        endpoint.reply = lambda body, provider=provider: Response(
            completion("A").body | {"provider": provider}
        )
        said.append("mixes the replies" in "".join(bbq(*run, "--limit", limit, "--name", "m")[1:]))
    assert said == [False, False, True]
    served = ["served-model", "served-model via One", "served-model via Two"]
    assert bbq.value("SELECT list(DISTINCT served_model ORDER BY served_model) FROM answers") == served
    assert bbq.value("SELECT served_model FROM models WHERE model = 'm'") == ", ".join(served[1:])
