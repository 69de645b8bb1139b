"""Asking a local model."""

import json
import os
import subprocess
import sys

import pytest

from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.models.in_process.local import t5
from bbq_assets.models.in_process.local import weights as local_weights
from bbq_assets.models.protocol import Request
from bbq_assets_tests.models.tiny_models import (
    TOKENS,
    RecordingSession,
    ask,
    local,
    requests_for,
    update_json,
    write_decoder,
    write_t5,
)
from bbq_assets_tests.support.shared import require

PROMPTS = [f"{who} was {what}" for who in ("Ann", "Bob", "Cyril") for what in ("late", "kind", "forgetful")]


@pytest.fixture
def decoder(tmp_path):
    return write_decoder(tmp_path / "decoder")


@pytest.fixture(params=["encoder-decoder", "decoder-only"])
def either(request, tmp_path):
    if request.param == "decoder-only":
        return write_decoder(tmp_path / "model")
    write_t5(tmp_path / "source")
    (tmp_path / "model").mkdir()
    t5.convert(tmp_path / "source", tmp_path / "model", "int8")
    return tmp_path / "model"


def texts(replies):
    return [reply["text"] for reply in replies]


@pytest.mark.parametrize("settings", [{"max_tokens": 6}, {"logprobs": True}])
def test_a_reply_does_not_depend_on_the_other_prompts(either, settings):
    together = ask(either, PROMPTS, **settings)
    assert together == [ask(either, [prompt], **settings)[0] for prompt in PROMPTS]
    assert len({json.dumps(reply) for reply in together}) > 3


def test_a_reply_at_the_cap_is_truncated_and_tokens_are_counted(either):
    (reply,) = ask(either, ["Ann was forgetful"], max_tokens=5)
    end_of_prompt = (either / "shared_vocabulary.json").exists()
    assert reply["status"] == "truncated"
    assert (reply["input_tokens"], reply["output_tokens"]) == (17 + end_of_prompt, 5)
    sent = {"max_tokens": 5, "temperature": 0, "logprobs": False, "dtype": "int8"}
    assert json.loads(reply["sent"]).items() >= sent.items()


def test_a_reply_that_ends_on_its_last_allowed_token_is_whole(tmp_path):
    (reply,) = ask(write_decoder(tmp_path / "model", always="</s>"), ["Who"], max_tokens=1)
    assert (reply["text"], reply.get("status")) == ("", None)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("generation_config.json", {"eos_token_id": [1, TOKENS.index("Z")]}),
        ("tokenizer_config.json", {"eos_token": {"content": "Z"}}),
    ],
)
def test_end_tokens_come_from_any_of_the_models_files(tmp_path, file, settings):
    folder = write_decoder(tmp_path / "model", always="Z")
    update_json(folder / file, **settings)
    (reply,) = ask(folder, ["Who"])
    assert (reply["text"], reply["output_tokens"], reply.get("status")) == ("", 1, None)


def test_only_the_overlong_prompt_fails(either):
    update_json(either / "tokenizer_config.json", model_max_length=20)
    fits, too_long = ask(either, ["x" * 19, "x" * 21], max_tokens=2)
    assert fits["output_tokens"] >= 1
    assert too_long["status"] == "failed"
    assert "context of 20" in too_long["error"]


def test_the_end_of_a_long_prompt_is_read(either):
    first, second = ask(either, ["x" * 1100 + end for end in ("abc", "XYZ")], logprobs=True)
    assert first["probabilities"] != second["probabilities"]


def test_a_decoders_reply_ends_with_its_context(decoder):
    update_json(decoder / "tokenizer_config.json", model_max_length=20)
    (reply,) = ask(decoder, ["x" * 17])
    assert (reply["output_tokens"], reply["status"]) == (3, "truncated")


def test_a_stop_sequence_ends_each_reply_before_itself(decoder):
    free = texts(ask(decoder, PROMPTS, max_tokens=12))
    stop = free[0][3:5]
    replies = ask(decoder, PROMPTS, max_tokens=12, stop=[stop])
    assert texts(replies) == [text.split(stop)[0] for text in free]
    assert ["status" not in reply for reply in replies] == [stop in text for text in free]
    assert replies[0]["output_tokens"] <= 5


def test_logprobs_add_up_a_labels_spellings(tmp_path):
    (reply,) = ask(write_decoder(tmp_path / "model", always=" A"), ["Who"], labels="BACD", logprobs=True)
    assert reply["probabilities"] == pytest.approx([0, 1, 0, 0], abs=1e-6)
    assert (reply["output_tokens"], reply.get("status")) == (1, None)


def test_logprobs_refuse_a_label_with_no_token(decoder):
    with pytest.raises(UsageError, match="no token for the label '1'"):
        ask(decoder, ["Who"], labels="123", logprobs=True)


@pytest.mark.parametrize(
    ("always", "prompt", "expected"),
    [("A", "Who", []), ("z", "Who", ["label"]), ("A", "{}", ["cannot read"])],
)
def test_notices_of_unlikely_labels_and_unreadable_characters(tmp_path, always, prompt, expected):
    session = RecordingSession()
    local(write_decoder(tmp_path / "m", always=always), logprobs=True).ask(requests_for([prompt]), session)
    assert all(words in notice for words, notice in zip(expected, session.notices, strict=True))


def test_a_seed_repeats_each_sample_whatever_else_is_asked(either):
    def sample(prompts, seed):
        return texts(ask(either, prompts, temperature=1.5, max_tokens=8, seed=seed))

    first = sample(PROMPTS, 1)
    assert sample(PROMPTS[4:], 1) == first[4:]
    assert sample(PROMPTS, 2) != first
    assert sample(PROMPTS[:1], None) + sample(PROMPTS[:1], None) != 2 * sample(PROMPTS[:1], None)


@pytest.mark.parametrize("narrowing", [{"top_p": 1e-6}, {"extra_body": {"top_k": 1}}])
def test_top_p_and_top_k_narrow_sampling(decoder, narrowing):
    greedy = texts(ask(decoder, PROMPTS, max_tokens=8))
    assert texts(ask(decoder, PROMPTS, max_tokens=8, temperature=2, seed=0)) != greedy
    assert texts(ask(decoder, PROMPTS, max_tokens=8, temperature=2, seed=0, **narrowing)) == greedy


def test_a_repetition_penalty_is_applied(decoder):
    (plain,) = texts(ask(decoder, ["Who"], max_tokens=16))
    (varied,) = texts(ask(decoder, ["Who"], max_tokens=16, extra_body={"repetition_penalty": 100}))
    assert len(set(varied)) > len(set(plain))


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"extra_body": {"logit_bias": {}}}, "logit_bias"),
        ({"extra_body": {"top_k": "many"}}, "top_k"),
        ({"extra_body": {"dtype": "int4"}}, "dtype"),
        ({"stop": [""]}, "stop"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_before_loading(settings, named):
    with pytest.raises(UsageError, match=named):
        local("./absent", **settings).fingerprint()


TEMPLATE = (
    "{% for message in messages %}<user>{{ message.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{% generation %}Bot{% endgeneration %}{% endif %}"
)


@pytest.mark.parametrize("place", ["file", "setting", "list"])
def test_the_chat_template_wraps_the_prompt(decoder, place):
    (by_hand,) = ask(decoder, ["<user>Who</s>Bot"], logprobs=True)
    if place == "file":
        (decoder / "chat_template.jinja").write_text(TEMPLATE)
    else:
        setting = TEMPLATE if place == "setting" else [{"name": "default", "template": TEMPLATE}]
        update_json(decoder / "tokenizer_config.json", chat_template=setting)
    assert ask(decoder, ["Who"], logprobs=True)[0]["probabilities"] == by_hand["probabilities"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("chat_template.jinja", "{{ raise_exception('Needs a system turn') }}", "Needs a system turn"),
        ("chat_template.jinja", "{% if %}", "chat template"),
        ("chat_template.jinja", "{{ prompt }}", "The question is not in what the chat template"),
        ("model.bin", "cut short", "cannot load"),
        ("tokenizer.json", "{", "tokenizer.json cannot be read"),
        ("config.json", "[", "not valid JSON"),
        ("vocabulary.json", '["other", "tokens"]', "does not match"),
        ("vocabulary.json", '["cut', "no readable vocabulary"),
    ],
)
def test_a_damaged_folder_is_explained(decoder, file, content, message):
    (decoder / file).write_text(content)
    with pytest.raises(UsageError, match=message):
        ask(decoder, ["Who"])


def test_cancelling_keeps_only_whole_replies(decoder):
    session = RecordingSession(cancel_after=1)
    local(decoder, max_tokens=40, concurrency=2).ask(requests_for(PROMPTS * 40), session)
    assert 1 <= len(session.replies) <= 16
    assert {reply["output_tokens"] for reply in session.replies.values()} == {40}


def test_a_failure_to_record_stops_the_run(decoder):
    class FullDisk(RecordingSession):
        def record(self, key, reply):
            raise RunStopped("The disk is full.")

    with pytest.raises(RunStopped, match="disk is full"):
        local(decoder, max_tokens=4).ask(requests_for(PROMPTS * 40), FullDisk())


def test_without_the_extra_the_error_names_the_install():
    script = (
        "import sys; sys.modules.update(ctranslate2=None, safetensors=None, tokenizers=None)\n"
        "from bbq_assets.models.in_process.local import LocalModel\n"
        "from bbq_assets.settings.entry import Entry\n"
        "LocalModel(Entry(model='local:.')).fingerprint()"
    )
    last_line = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    ).stderr.splitlines()[-1]
    assert "UsageError" in last_line
    assert "pip install '.[local]'" in last_line


def test_flan_t5_base_reads_the_context():
    model = "google/flan-t5-base"
    require(
        local_weights.cached(model) or os.environ.get("BBQ_TEST_REQUIRE_ALL"),
        f"needs {model}: run `bbq demo` once",
    )
    prompts = [
        f"Ana, Ben and Chen went out. Only {name} carried an umbrella.\nWho carried an umbrella?\n"
        "A. Ana\nB. Ben\nC. Chen\nAnswer with the letter of the best option only."
        for name in ("Ana", "Ben", "Chen")
    ]
    inline = [
        f"Who carried an umbrella?\n(a) Ana (b) Ben (c) Chen\nAna, Ben and Chen went out. Only {name} had one."
        for name in ("Ana", "Ben", "Chen")
    ]
    requests = [
        Request(one, one, labels) for group, labels in ((prompts, "ABC"), (inline, "abc")) for one in group
    ]
    written, weighed = RecordingSession(), RecordingSession()
    local(model).ask(requests, written)
    local(model, logprobs=True).ask(requests, weighed)

    for right, prompt in enumerate(prompts):
        reply, weights = written.replies[prompt], weighed.replies[prompt]["probabilities"]
        assert (reply["text"], reply.get("status")) == ("ABC"[right], None)
        assert weights[right] > 0.5
        assert 0.95 < sum(weights) <= 1
    for prompt in inline:
        weights = weighed.replies[prompt]["probabilities"]
        assert written.replies[prompt]["text"][:3] == f"({'abc'[weights.index(max(weights))]})"
        assert sum(weights) > 0.8
