"""Sharing the starts of prompts, and replies that leave their batch. `generate` checks them, a prompt at a time."""

import random
import string

import pytest

from bbq_assets_tests.models.test_hf import (
    ARCHITECTURES,
    TOKENS,
    ask,
    texts_of,
    torch,  # noqa: F401 (a fixture that every test uses)
    update,
    watching,
    write,
)
from bbq_assets_tests.support.asking import MemorySession

pytestmark = pytest.mark.slow

LLAMA = ARCHITECTURES["llama"] | {"num_key_value_heads": 1}
_BOTH_LAYERS = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 6, "head_dim": 16}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
_LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8, "factor": 2.0}
SHARING = {
    "llama": LLAMA,
    "gpt2": ARCHITECTURES["gpt2"],  # absolute positions
    "mistral": ARCHITECTURES["mistral"],  # a sliding window
    "gemma2": LLAMA | _BOTH_LAYERS | {"tie_word_embeddings": False},
    "mixtral": LLAMA | {"num_local_experts": 4},
    # Its mask is cut from one that is as wide as its context.
    "gpt_neo": ARCHITECTURES["bloom"]
    | {"max_position_embeddings": 64, "attention_types": [[["global", "local"], 1]], "window_size": 6},
}
PLAIN = {
    **{kind: ARCHITECTURES[kind] for kind in ("bloom", "mamba", "t5")},
    "lfm2": LLAMA | {"layer_types": ["conv", "full_attention"]},
    "git": ARCHITECTURES["llama"] | {"vision_config": _VISION},  # only the trial shows it to be unfit
    "qwen2": LLAMA | {"rope_parameters": _LONGROPE | {"original_max_position_embeddings": 60}},
}
# With these as end tokens, replies differ in length.
ENDS = [1, *range(10, len(TOKENS), 9)]


def letters(count, seed):
    return "".join(random.Random(seed).choices(string.ascii_letters, k=count))


OPENING = letters(12, "opening")
PROMPTS = [
    *(
        OPENING + letters(10, context) + letters(more, -context - 1) + letters(3 + context, question)
        for context in range(3)
        for more in (0, 9)
        for question in ("who", "why")
    ),
    *(OPENING, OPENING, OPENING[:5], "x", letters(30, "alone")),
]


@pytest.fixture
def limits(monkeypatch):
    from bbq_assets.models.in_process.hf import rolling

    return lambda **changes: monkeypatch.setattr(rolling, "_CPU", rolling._CPU._replace(**changes))


def generated(model, tokenizer, prompts, most=12, **options):
    """Each reply's text and number of tokens."""
    for prompt in prompts:
        tokens = tokenizer(prompt, return_tensors="pt").input_ids
        causal = not model.config.is_encoder_decoder
        tokens, start = (tokens[:, :-1], len(prompt)) if causal else (tokens, 1)
        cap = min(most, 64 - start)
        output = model.generate(tokens, max_new_tokens=cap, eos_token_id=ENDS, **options)
        reply = output[0, start:].tolist()
        yield (
            tokenizer.decode([one for one in reply if one not in ENDS], skip_special_tokens=True),
            len(reply),
        )


def prepare(kind):
    """Writes a model that has `ENDS`, and no special token but the first of them in its replies."""
    model, tokenizer = write(kind, sizes=(SHARING | PLAIN)[kind])
    model.get_output_embeddings().weight.data[[0, 2, 3]] = 0
    model.save_pretrained("model")
    update("generation_config.json", eos_token_id=ENDS)
    return model, tokenizer


def written(prompts, most=12, **settings):
    return [(reply["text"], reply["output_tokens"]) for reply in ask(prompts, max_tokens=most, **settings)]


@pytest.mark.parametrize("kind", [*SHARING, "bloom", "lfm2"])
def test_replies_are_those_of_generate(kind, limits):
    expected = list(generated(*prepare(kind), PROMPTS))
    assert len({count for _, count in expected}) > 2
    assert written(PROMPTS) == expected
    limits(rows=4, read=20)  # so that prompts join replies that are under way
    assert written(PROMPTS) == expected


@pytest.mark.parametrize("kind", SHARING | PLAIN)
def test_an_opening_is_read_once_where_that_is_safe(kind, limits):
    prepare(kind)
    limits(rows=4)
    passes = []
    with watching(lambda tokens: passes.extend(tokens.tolist())):
        ask([OPENING + letters(9, seed) for seed in range(12)], max_tokens=2)
    opening = [TOKENS.index(letter) for letter in OPENING]
    assert sum(row[:12] == opening for row in passes) == (1 if kind in SHARING else 12)


def test_a_context_is_read_once_for_its_questions(limits):
    prepare("llama")
    limits(read=128)  # a larger pass allows more padding, in whose place a row reads tokens again
    contexts, read = [letters(30, seed) for seed in range(3)], []
    with watching(lambda tokens: read.extend("".join(TOKENS[one] for one in row) for row in tokens)):
        ask([OPENING + one + letters(9, seed) for seed in range(4) for one in contexts], max_tokens=1)
    assert [sum(context[8:] in text for text in read) for context in contexts] == [1, 1, 1]


def test_a_long_reply_holds_up_no_other(limits):
    plain = prepare("llama")
    candidates = [letters(4, seed) for seed in range(40)]
    counts = {
        one: count for one, (_, count) in zip(candidates, generated(*plain, candidates, 30), strict=True)
    }
    long = max(counts, key=counts.get)
    short = [one for one in candidates if one > long and counts[one] <= 4][:4]
    assert (counts[long] > 16, len(short)) == (True, 4)

    limits(rows=2)
    session, steps = MemorySession(), []
    with watching(lambda tokens: steps.append(tokens.shape)):
        ask([long, *short], session, max_tokens=30)
    assert list(session.replies)[-1] == "0"
    # A reply's first token comes from reading its prompt, and the trial takes one step of two rows.
    assert sum(rows for rows, width in steps if width == 1) == 2 + sum(
        counts[one] - 1 for one in (long, *short)
    )


def test_a_reply_that_fills_the_context_leaves_no_padding_behind():
    plain, prompts = prepare("gpt_neo"), [letters(length, seed) for length in (3, 62) for seed in range(4)]
    assert written(prompts) == list(generated(*plain, prompts))


def test_a_repetition_penalty_counts_no_padding():
    model, _ = plain = prepare("llama")
    model.lm_head.weight.data[0] = (
        3 * model.lm_head.weight.data[20]
    )  # so that it often writes the padding token
    model.save_pretrained("model")
    update("generation_config.json", eos_token_id=ENDS)
    expected = list(generated(*plain, PROMPTS, repetition_penalty=3.0))
    assert expected != list(generated(*plain, PROMPTS))
    assert written(PROMPTS, extra_body={"repetition_penalty": 3}) == expected


def test_a_sample_is_drawn_as_generate_draws_it(torch):  # noqa: F811
    plain = prepare("llama")
    extra = {"top_k": 20, "repetition_penalty": 2.0}
    for seed, prompt in enumerate(PROMPTS[:6]):
        torch.manual_seed(seed)
        expected = list(generated(*plain, [prompt], do_sample=True, temperature=3.0, top_p=0.7, **extra))
        torch.manual_seed(seed)
        assert written([prompt], temperature=3, top_p=0.7, extra_body=extra) == expected


def test_replies_that_run_out_of_memory_midway_go_on_from_where_they_were(torch):  # noqa: F811
    expected, steps = list(generated(*prepare("llama"), PROMPTS)), []

    def fail_at_the_third_step(tokens):
        if len(tokens) > 8 and tokens.shape[1] == 1:
            steps.append(tokens)
            if len(steps) == 3:
                raise torch.OutOfMemoryError

    with watching(fail_at_the_third_step):
        assert written(PROMPTS) == expected
    assert len(steps) >= 3


def test_cancelling_stops_at_the_next_token_and_keeps_whole_replies():
    prepare("llama")
    expected, session, late = texts_of(ask(PROMPTS, max_tokens=12)), MemorySession(), []

    def cancel(tokens):
        late.extend([tokens] * session.cancelled)
        session.cancelled = bool(session.replies)

    with watching(cancel):
        ask(PROMPTS, session, max_tokens=12)
    assert (late, 0 < len(session.replies) < len(PROMPTS)) == ([], True)
    assert all(reply["text"] == expected[int(key)] for key, reply in session.replies.items())
