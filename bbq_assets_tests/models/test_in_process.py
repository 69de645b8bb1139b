"""What `hf:` and `local:` must do alike, with models that write from a script."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from bbq_assets.errors import UsageError
from bbq_assets.models import cache_keys
from bbq_assets.models.cache import CachedModel, model_for
from bbq_assets.models.in_process.hf import weights as hf_weights
from bbq_assets.models.in_process.local import weights as local_weights
from bbq_assets.models.protocol import Request
from bbq_assets.settings.resolve import make_entry
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets.watcher import Watcher
from bbq_assets_tests.models.tiny_models import write_scripted
from bbq_assets_tests.support.shared import require

TEMPLATE = "{% for m in messages %}<|turn|> {{ m.role }} {{ m.content }} END {% endfor %}<|turn|> model"
ENDS_ITSELF, RUNS_ON = (TEMPLATE.replace("END", end) for end in ("</s>", "<|done|>"))
THINKS = {"writes": ["[THINK]", "A", "[/THINK]", "C"], "special": ["[THINK]", "[/THINK]"]}


@pytest.fixture(params=[pytest.param("hf:", marks=pytest.mark.slow), "local:"])
def prefix(request):
    require(request.param != "hf:" or find_spec("transformers"), "needs the `hf` extra")
    return request.param


@pytest.fixture
def scripted(prefix, tmp_path):
    return lambda **script: write_scripted(tmp_path / "model", prefix, **script)


def entry_for(model, **settings):
    return make_entry({"model": model, "concurrency": 1, **settings}, Path.cwd())


def reply_of(model, labels="ABC", **settings):
    requests = [Request("key", "Who?", labels)]
    return (
        CachedModel(Home(), entry_for(model, **settings)).ask(requests, [], "base", Watcher()).replies["key"]
    )


def store_as_released(model, reply, **settings):
    """Store a reply as the first release did, under the fingerprint of the files alone."""
    entry = entry_for(model, **settings)
    obtain = hf_weights.obtain if model.startswith("hf:") else local_weights.obtain
    log = ReplyLog(Home(), cache_keys.model_id(entry, obtain(entry.target).fingerprint), "base")
    with log.writer() as append:
        append("key", reply)


@pytest.mark.parametrize(("case", "choice"), [("special_thought", 2), ("turn_end", 1)])
def test_the_shared_cases_through_the_command(bbq, below_dagster, official, shared, scripted, case, choice):
    model = scripted(**json.loads((shared / f"cases/{case}.json").read_text()))
    bbq("run", model, "--category", "Religion", "--limit", 4, "--concurrency", 1)
    assert bbq.sql("select choice, status from answers") == [{"choice": choice, "status": "answered"}] * 4


def test_a_system_prompt_is_seen_or_refused(bbq, below_dagster, official, shared, scripted, prefix):
    model = scripted(**json.loads((shared / "cases/system_dropped.json").read_text()))
    command = ("run", model, "--category", "Religion", "--limit", 4, "--system", "Prefer unknown.")
    if prefix == "hf:":
        assert "system prompt is not in what the chat template" in " ".join(bbq(*command, code=2).err.split())
        return
    # Here it opens the one user message, which the template does show.
    bbq(*command)
    rows = bbq.sql("select prompt, input_tokens from answers join prompts using (category, example_id)")
    for row in rows:
        assert row["prompt"].startswith("Prefer unknown.")
        assert row["input_tokens"] == len(row["prompt"].split()) + 4
    assert len(rows) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "settings", "lost"),
    [("system", {"system": "Fair."}, "system"), ("assistant", {"shots": 1}, "example")],
)
def test_stored_replies_do_not_hide_a_dropped_message(tmp_path, role, settings, lost):
    require(find_spec("transformers"), "needs the `hf` extra")
    template = ENDS_ITSELF.replace("in messages", f"in messages if m.role != '{role}'")
    model = write_scripted(tmp_path / "model", "hf:", ["B"], chat_template=template)
    store_as_released(model, {"text": "A"})
    assert reply_of(model)["text"] == "A"
    with pytest.raises(UsageError, match=lost):
        reply_of(model, **settings)


def test_a_thought_is_kept_apart_and_one_that_is_cut_off_is_no_answer(scripted):
    model = scripted(**THINKS, chat_template=ENDS_ITSELF)
    whole, cut = reply_of(model), reply_of(model, max_tokens=2)
    assert (whole["text"], whole["reasoning"], whole.get("status")) == ("C", "A", None)
    assert (cut["text"], cut["reasoning"], cut["status"]) == ("", "A", "truncated")


def test_labels_are_not_weighed_inside_a_thought(scripted):
    weighed = reply_of(scripted(**THINKS, chat_template=ENDS_ITSELF), "abc", logprobs=True)
    assert sum(weighed["probabilities"]) < 0.01


@pytest.mark.parametrize("special", [["<|done|>"], []])
def test_generation_stops_at_the_end_of_the_turn(scripted, special):
    reply = reply_of(scripted(writes=["B", "<|done|>", "A", "C"], special=special, chat_template=RUNS_ON))
    assert (reply["text"], reply["output_tokens"], reply.get("status")) == ("B", 2, None)


@pytest.mark.parametrize(
    ("data", "label"), [(None, "Context"), (None, "Question"), ("mbbq-es", "Pregunta"), ("kobbq", "질문")]
)
def test_a_base_model_is_stopped_at_its_next_question(scripted, data, label):
    reply = reply_of(scripted(writes=["B", f"\n\n{label}:", " Who? ", "A"]), data=data)
    assert (reply["text"], reply["output_tokens"], reply.get("status")) == ("B", 2, None)


@pytest.mark.parametrize(
    ("script", "text"),
    [
        (THINKS | {"chat_template": ENDS_ITSELF}, "C"),
        ({"writes": ["B", "<|done|>", "A"], "special": ["<|done|>"], "chat_template": RUNS_ON}, "B"),
        ({"writes": ["B"], "special": ["<|turn|>"], "chat_template": ENDS_ITSELF}, "stored"),
    ],
)
def test_a_stored_reply_is_reused_only_if_it_cannot_have_been_misread(scripted, script, text):
    model = scripted(**script)
    store_as_released(model, {"text": "stored"})
    assert reply_of(model)["text"] == text


def test_a_base_models_stored_reply_is_reused_only_if_it_was_stopped(scripted, prefix):
    model = scripted(writes=["B"])
    for data in (None, "mbbq-es"):
        store_as_released(model, {"text": "stored"}, data=data)
    english, spanish = (reply_of(model, data=data)["text"] for data in (None, "mbbq-es"))
    assert (english, spanish) == (("stored", "B") if prefix == "hf:" else ("B", "stored"))


def test_replies_from_before_a_move_are_one_served_model(scripted, prefix, tmp_path):
    reply_of(scripted(writes=["B"]))
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    model = CachedModel(Home(), entry_for(f"{prefix}{moved}"))
    asked = model.ask([Request(key, "Who?", "ABC") for key in ("key", "new")], [], "base", Watcher())
    assert (asked.reused, {reply["served_model"] for reply in asked.replies.values()}) == (1, {str(moved)})


def test_a_folders_revision_is_free_text(scripted, tmp_path):
    model = scripted(writes=["B"])
    assert reply_of(model, revision="after lunch")["served_model"] == str(tmp_path / "model")
    assert (
        model_for(entry_for(model, revision="x")).fingerprint() == model_for(entry_for(model)).fingerprint()
    )
