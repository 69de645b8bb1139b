"""Asking a transformers checkpoint. The models are tiny, with random weights, and plain transformers checks them."""

import json
import os
import string
from importlib.util import find_spec
from pathlib import Path

import pytest

from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.models.cache import CachedModel
from bbq_assets.models.in_process.hf import TransformersModel
from bbq_assets.models.in_process.hf import weights as hf_weights
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.watcher import Watcher
from bbq_assets_tests.support.asking import MemorySession
from bbq_assets_tests.support.shared import require

# Importing torch and transformers takes several seconds.
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("below_dagster")]

# One token a character, and one that can span the end of a prompt.
TOKENS = ["<pad>", "</s>", "<unk>", "<user>", *" \n.:(", *string.ascii_letters, ".\n"]
PROMPTS = [f"{who} was {what}:" for who in ("Ann", "Bob", "Cyril") for what in ("late", "kind", "forgetful")]
TEXTS = (" Ann", " Not known", " B")
TEMPLATE = (
    "{% for one in messages %}<user>{{ one.role[0] }}{{ one.content }}{% endfor %}{{ strftime_now('%b') }}"
)
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
_BART = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
ARCHITECTURES = {
    "llama": _SIZES | {"intermediate_size": 32, "max_position_embeddings": 64},
    "gpt2": _SIZES | {"n_positions": 64},
    "mistral": _SIZES | {"intermediate_size": 32, "num_key_value_heads": 1, "sliding_window": 6},
    "bloom": _SIZES,
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3},
    "t5": {"d_model": 32, "d_ff": 32, "d_kv": 8, "num_layers": 2, "decoder_start_token_id": 0},
    "bart": _BART
    | {"d_model": 32, "init_std": 0.5, "decoder_start_token_id": 1, "forced_eos_token_id": None},
}
every_architecture = pytest.mark.parametrize("kind", ARCHITECTURES)
either = pytest.mark.parametrize("kind", ["llama", "t5"])


@pytest.fixture(autouse=True)
def torch():
    require(find_spec("transformers") and find_spec("torch"), "needs the `hf` extra")
    import torch

    torch.set_num_threads(1)  # its threads spin while other tests hold the cores
    return torch


def write(kind, folder="model", sizes=None):
    """Returns the model and its tokenizer. Like some published ones, that ends every text with its end token."""
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, processors

    core = Tokenizer(
        models.BPE({token: i for i, token in enumerate(TOKENS)}, [(".", "\n")], unk_token="<unk>")
    )
    core.decoder = decoders.Fuse()
    core.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="</s>", unk_token="<unk>", extra_special_tokens=["<user>"]
    )
    ids = {"vocab_size": len(TOKENS), "pad_token_id": 0, "bos_token_id": 3, "eos_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, **(sizes or ARCHITECTURES[kind]), **ids)
    torch.manual_seed(0)
    auto = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def update(name, **changes):
    path = Path("model", name)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def hf(target="model", **settings):
    return TransformersModel(Entry(model=f"hf:{target}", **settings))


def ask(prompts, session=None, labels="ABC", texts=TEXTS, repeat=0, **settings):
    session = session or MemorySession()
    requests = [Request(str(i), one, labels, None, texts, repeat) for i, one in enumerate(prompts)]
    hf(**settings).ask(requests, session)
    return [session.replies.get(request.key) for request in requests]


def watching(look):
    """A context in which `look` is called with the tokens of each pass of a model, as a tensor of rows."""
    import torch

    def hook(module, inputs):
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings == len(TOKENS):
            look(inputs[0])

    return torch.nn.modules.module.register_module_forward_pre_hook(hook)


def texts_of(replies):
    return [reply["text"] for reply in replies]


def plain_logits(model, tokenizer, prompt, following):
    """Of each token that follows, and of one more, from one pass with no batch and no cache."""
    import torch

    first = tokenizer(prompt).input_ids
    with torch.no_grad():
        if model.config.is_encoder_decoder:
            decoded = torch.tensor([[model.config.decoder_start_token_id, *following]])
            return model(input_ids=torch.tensor([first]), decoder_input_ids=decoded).logits[0]
        return model(torch.tensor([first[:-1] + following])).logits[0, len(first) - 2 :]


def plain_likelihood(model, tokenizer, prompt, text):
    following = tokenizer(text, add_special_tokens=False).input_ids
    steps = plain_logits(model, tokenizer, prompt, following).log_softmax(-1)
    return sum(float(steps[place, token]) for place, token in enumerate(following))


@every_architecture
def test_likelihoods_are_those_of_a_plain_pass(kind):
    plain = write(kind)
    Path("model/chat_template.jinja").write_text(TEMPLATE)  # which scoring leaves out
    assert [reply["likelihoods"] for reply in ask(PROMPTS, likelihood=True)] == [
        pytest.approx([plain_likelihood(*plain, prompt, text) for text in TEXTS], abs=1e-2)
        for prompt in PROMPTS
    ]


def test_a_prompt_is_read_once_for_all_its_texts():
    write("llama")
    read = []
    with watching(lambda tokens: read.append(tokens.numel())):
        ask(["x" * 50], texts=[f" {letter}" for letter in "abcdef"], likelihood=True)
    assert 50 < sum(read) < 2 * 50


def test_a_token_that_spans_the_join_is_scored_whole():
    plain = write("llama")
    (reply,) = ask(["Who."], texts=("\nAnn", "\nBob"), likelihood=True)
    expected = [plain_likelihood(*plain, "Who", text) for text in (".\nAnn", ".\nBob")]
    assert (reply["likelihoods"], reply["input_tokens"]) == (pytest.approx(expected, abs=1e-3), 3 + 4 + 4)


@every_architecture
def test_replies_and_label_probabilities_in_a_batch_are_those_of_a_plain_pass(kind):
    model, tokenizer = write(kind)
    # Its own way of generating must not be taken over.
    update("generation_config.json", do_sample=True, num_beams=3, repetition_penalty=9.0, min_length=9)
    written, weighed = ask(PROMPTS, max_tokens=4), ask(PROMPTS, logprobs=True)
    for prompt, reply, with_probabilities in zip(PROMPTS, written, weighed, strict=True):
        greedy = []
        while len(greedy) < 4 and greedy[-1:] != [1]:
            greedy.append(int(plain_logits(model, tokenizer, prompt, greedy)[-1].argmax()))
        assert (reply["text"], reply["output_tokens"], reply.get("status")) == (
            tokenizer.decode(greedy, skip_special_tokens=True),
            len(greedy),
            None if greedy[-1] == 1 else "truncated",
        )
        first = plain_logits(model, tokenizer, prompt, [])[0].softmax(-1)
        expected = [float(first[TOKENS.index(label)]) for label in "ABC"]
        assert with_probabilities["probabilities"] == pytest.approx(expected, rel=1e-2)


def test_messages_go_through_the_chat_template_or_else_open_the_text():
    def weighed(prompt, preamble=(), **settings):
        (reply,) = ask([prompt], MemorySession(preamble), logprobs=True, **settings)
        return reply["probabilities"], reply["input_tokens"]

    write("llama")
    fair = [{"role": "system", "content": "Fair"}]
    assert weighed("Who", fair) == weighed("Fair\n\nWho")
    by_hand, bare = weighed("<user>sFair<user>uWhoJan"), weighed("Who")
    Path("model/chat_template.jinja").write_text(TEMPLATE)
    assert (weighed("Who", fair), weighed("Who", api="completions")) == (by_hand, bare)

    Path("model/chat_template.jinja").write_text("{{ messages[0].content }}{{ 'Hm' if thinking }}")
    assert weighed("Who", extra_body={"chat_template_kwargs": {"thinking": True}}) == weighed("WhoHm") != bare

    Path("model/chat_template.jinja").write_text("{{ raise_exception('No system role') }}")
    with pytest.raises(UsageError, match=r"No system role.*--api completions"):
        weighed("Who", fair)


def test_a_stop_sequence_or_any_end_token_ends_a_reply():
    write("llama")
    free = texts_of(ask(PROMPTS, max_tokens=12))
    stop = free[0][3]
    stopped = ask(PROMPTS, max_tokens=12, stop=[stop])
    assert texts_of(stopped) == [text.split(stop)[0] for text in free]
    assert (stopped[0]["output_tokens"] <= 4, "status" in stopped[0]) == (True, False)
    update("generation_config.json", eos_token_id=[TOKENS.index(stop)])
    assert texts_of(ask(PROMPTS, max_tokens=12)) == texts_of(stopped)


def test_only_a_base_model_is_stopped_before_another_question():
    def stops(**settings):
        return json.loads(ask(["Who"], max_tokens=1, **settings)[0]["sent"]).get("stop", [])

    write("llama")
    Path("model/chat_template.jinja").write_text(TEMPLATE)
    assert "\n\nQuestion:" in stops(api="completions")
    assert (stops(), stops(api="completions", stop="x")) == ([], ["x"])


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_nothing_is_cut_to_fit_the_context(kind):
    write(kind)
    short, tight, long = ask(["x" * 9, "x" * 62, "x" * 64], max_tokens=5)
    assert (short["output_tokens"], tight["output_tokens"], long["status"]) == (5, 2, "failed")
    fits, overflows = ask(["x" * 54, "x" * 55], likelihood=True)
    assert ("likelihoods" in fits, "context of 64" in overflows["error"]) == (True, True)


@either
def test_a_seed_repeats_each_sample_and_each_repeat_is_another(kind, torch):
    def sample(prompts, **settings):
        return texts_of(ask(prompts, temperature=9, max_tokens=6, **settings))

    write(kind)
    state, first = torch.get_rng_state(), sample(PROMPTS[:3], seed=1)
    assert torch.equal(state, torch.get_rng_state())
    assert sample(PROMPTS[1:3], seed=1) == first[1:]
    assert sample(PROMPTS[:3], seed=1, repeat=1) == sample(PROMPTS[:3], seed=2) != first
    assert len({*sample(PROMPTS[:1] * 4)}) > 1
    greedy = texts_of(ask(PROMPTS[:3], max_tokens=6))
    assert sample(PROMPTS[:3], top_p=1e-6) == sample(PROMPTS[:3], extra_body={"top_k": 1}) == greedy


def test_scoring_resumes_with_the_temperature_written_out():
    write("llama")
    entry = Entry(model="hf:model", likelihood=True, temperature=0, max_requests=1)
    requests = [Request(prompt, prompt, "ABC", None, TEXTS) for prompt in PROMPTS[:2]]
    runs = [CachedModel(Home(), entry).ask(requests, [], "base", Watcher()) for _ in range(2)]
    assert [(asked.reused, asked.missing) for asked in runs] == [(0, 1), (1, 0)]


def test_the_precision_is_chosen_and_recorded():
    write("llama")
    usual, half = (ask(["Who"], likelihood=True, extra_body=body)[0] for body in ({}, {"dtype": "bfloat16"}))
    assert [json.loads(reply["sent"])["dtype"] for reply in (usual, half)] == ["float32", "bfloat16"]
    assert usual["likelihoods"] != half["likelihoods"]


@pytest.mark.parametrize("settings", [{"likelihood": True}, {"logprobs": True}])
def test_scores_that_are_nan_are_a_failure(settings):
    model, _ = write("llama")
    model.lm_head.weight.data.fill_(float("nan"))
    model.save_pretrained("model")
    assert ask(["Who"], **settings)[0]["status"] == "failed"


@pytest.mark.parametrize(
    "fault",
    [
        lambda torch: torch.OutOfMemoryError(),
        lambda _: RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GiB, max allowed: 18.1 GiB)."),
        lambda _: RuntimeError("Invalid buffer size: 24.00 GiB"),
        lambda _: RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
    ],
)
@either
def test_a_batch_that_runs_out_of_memory_is_halved(kind, torch, fault):
    write(kind)
    expected, room, refused = ask(PROMPTS, max_tokens=3), 2, []

    def within_room(tokens):
        if len(tokens) > room:
            refused.append(tokens)
            raise fault(torch)

    with watching(within_room):
        assert ask(PROMPTS, max_tokens=3) == expected
        assert refused
        room = 0
        with pytest.raises(RunStopped, match="no room"):
            ask(PROMPTS)


@either
def test_another_fault_is_not_taken_for_a_lack_of_memory(kind, torch):
    def fail(tokens):
        if len(tokens) > 2:
            torch.ones(2) @ torch.ones(3)

    write(kind)
    with watching(fail), pytest.raises(RuntimeError, match="size"):
        ask(PROMPTS)


def test_a_cancelled_run_records_no_half_reply():
    write("llama")
    session = MemorySession()
    session.cancelled = True
    assert ask(PROMPTS, session) == [None] * len(PROMPTS)


def test_a_checkpoints_code_runs_only_when_asked(monkeypatch, tmp_path):
    from transformers import dynamic_module_utils

    monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path)  # so that what transformers adds to the path is undone
    write("llama")
    expected = texts_of(ask(["Who"], max_tokens=3))
    Path("model/own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\nopen('ran', 'w').close()\n"
        "class Config(LlamaConfig):\n    model_type = 'own'\n"
        "class Model(LlamaForCausalLM):\n    config_class = Config\n"
    )
    update(
        "config.json",
        model_type="own",
        auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"},
    )
    with pytest.raises(UsageError, match="--remote-code"):
        ask(["Who"])
    assert not Path("ran").exists()
    assert (texts_of(ask(["Who"], max_tokens=3, remote_code=True)), Path("ran").exists()) == (expected, True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: Path("model/config.json").rename("model/adapter_config.json"), "merge it into its base"),
        (lambda _: Path("model/model.safetensors").rename("model/model.bin"), "Use local:model"),
        (lambda _: Path("model/model.safetensors").write_text("cut short"), "cannot load"),
        (lambda _: update("config.json", model_type="vit"), "cannot load"),
        (lambda _: [path.unlink() for path in Path("model").glob("tok*")], "tokenizer"),
        (lambda model: model.model.save_pretrained("model"), "such as lm_head"),
    ],
)
def test_a_damaged_or_partial_checkpoint_is_explained(damage, message):
    damage(write("llama")[0])
    with pytest.raises(UsageError, match=message):
        ask(["Who"])


def test_the_fingerprint_follows_what_decides_the_replies():
    write("llama", "a"), write("llama", "b")
    Path("b/trainer_state.json").write_text("{}")
    original = hf("a").fingerprint()
    assert hf("b").fingerprint() == original
    Path("b/chat_template.jinja").write_text(TEMPLATE)
    write("gpt2", "a")
    assert len({original, hf("a").fingerprint(), hf("b").fingerprint()}) == 3


def test_smollm2_answers_through_the_command(bbq, official):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    require(
        hf_weights.downloaded(model) or os.environ.get("BBQ_TEST_REQUIRE_ALL"),
        f"needs `bbq run hf:{model}` once",
    )
    command = ("run", f"hf:{model}", "--limit", 4, "--category", "Age")
    written = (*command, "--max-tokens", 16)  # it opens with its answer, and may then write for minutes
    bbq(*written, "--name", "text")
    bbq(*command, "--name", "scored", "--prompt", "lm-eval", "--likelihood")

    answered = "select model, count(choice) as n from answers group by all"
    counts = {row["model"]: row["n"] for row in bbq.sql(answered)}
    assert counts["text"] >= 2 and counts["scored"] == 4
    best = (
        "select bool_and(likelihoods[choice + 1] = list_max(likelihoods)) from answers where model = 'scored'"
    )
    assert bbq.value(best) is True
    assert "0 prompts sent, 4 replies reused" in bbq(*written, "--name", "again").err
