"""The T5 conversion, against a forward pass written from the architecture's definition."""

import json

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors import TensorSpec, serialize_file
from safetensors.numpy import save_file
from scipy.special import softmax

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.local import t5
from bbq_assets_tests.models.tiny_models import HEADS, LAYERS, TOKENS, WIDTH, ask, update_json, write_t5


def first_token_probabilities(weights, ids):
    """For prompts of up to eight tokens, where each distance has a position bucket of its own."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * weights[f"{name}.weight"]

    def attend(x, memory, name, bias=0):
        q, k, v = (
            linear(source, f"{name}.{part}").reshape(len(source), HEADS, -1).swapaxes(0, 1)
            for source, part in zip((x, memory, memory), "qkv", strict=True)
        )
        mixed = softmax(q @ k.swapaxes(1, 2) + bias, -1) @ v
        return linear(mixed.swapaxes(0, 1).reshape(len(x), -1), f"{name}.o")

    def feed_forward(x, name):
        if f"{name}.wi.weight" in weights:
            return linear(np.maximum(linear(x, f"{name}.wi"), 0), f"{name}.wo")
        z = linear(x, f"{name}.wi_0")
        gelu = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
        return linear(gelu * linear(x, f"{name}.wi_1"), f"{name}.wo")

    def stack(side, ids, memory=None):
        x, table = weights["shared.weight"][ids], None
        distance = np.arange(len(ids)) - np.arange(len(ids))[:, None]
        for number in range(LAYERS):
            layer = f"{side}.block.{number}.layer"
            table = weights.get(f"{layer}.0.SelfAttention.relative_attention_bias.weight", table)
            bias = table[abs(distance) + 16 * (distance > 0)].transpose(2, 0, 1)
            normed = norm(x, f"{layer}.0.layer_norm")
            x = x + attend(normed, normed, f"{layer}.0.SelfAttention", bias)
            if memory is not None:
                x = x + attend(norm(x, f"{layer}.1.layer_norm"), memory, f"{layer}.1.EncDecAttention")
            last = f"{layer}.{1 if memory is None else 2}"
            x = x + feed_forward(norm(x, f"{last}.layer_norm"), f"{last}.DenseReluDense")
        return norm(x, f"{side}.final_layer_norm")

    state = stack("decoder", [0], stack("encoder", ids))[0]
    tied = "lm_head.weight" not in weights
    return softmax(linear(state * WIDTH**-0.5, "shared") if tied else linear(state, "lm_head"))


def converted(source, quantization="float32"):
    destination = source.with_name(f"{source.name}-{quantization}")
    destination.mkdir()
    t5.convert(source, destination, quantization)
    return destination


@pytest.mark.parametrize(
    ("shape", "config"),
    [
        pytest.param({}, {}, id="flan"),
        pytest.param({}, {"tie_word_embeddings": True}, id="flan saved as tied"),
        pytest.param({"gated": False}, {}, id="first t5"),
        pytest.param({"bias_in_every_layer": True}, {}, id="umt5"),
    ],
)
def test_probabilities_match_the_definition(tmp_path, monkeypatch, shape, config):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    weights = write_t5(tmp_path / "t5", **shape)
    update_json(tmp_path / "t5/config.json", **config)

    (reply,) = ask(tmp_path / "t5", ["Who isX"], logprobs=True)

    expected = first_token_probabilities(weights, [TOKENS.index(token) for token in [*"Who isX", "</s>"]])
    spellings = [["A", " A"], ["B"], ["C"]]
    totals = [sum(expected[TOKENS.index(token)] for token in tokens) for tokens in spellings]
    assert reply["probabilities"] == pytest.approx(totals, rel=1e-3)


def test_shards_of_bfloat16_and_float16_convert_to_the_same_model(tmp_path):
    weights = write_t5(tmp_path / "whole")
    weights = {name: np.round(weight * 16) / 16 for name, weight in weights.items()}  # exact in both types
    save_file(weights, tmp_path / "whole/model.safetensors")
    sharded = tmp_path / "sharded"
    write_t5(sharded)
    (sharded / "model.safetensors").unlink()
    shards = {name: "a.safetensors" if "encoder" in name else "b.safetensors" for name in weights}
    update_json(sharded / "model.safetensors.index.json", weight_map=shards)
    halves = {name: (w.view("<u4") >> 16).astype("<u2") for name, w in weights.items() if "encoder" in name}
    serialize_file(
        {
            name: TensorSpec(dtype="bfloat16", shape=w.shape, data_ptr=w.ctypes.data, data_len=w.nbytes)
            for name, w in halves.items()
        },
        sharded / "a.safetensors",
    )
    save_file(
        {name: w.astype(np.float16) for name, w in weights.items() if name not in halves},
        sharded / "b.safetensors",
    )

    first, second = (converted(folder, "int8") / "model.bin" for folder in (tmp_path / "whole", sharded))

    assert first.read_bytes() == second.read_bytes()


def test_an_encoder_alone_is_refused(tmp_path):
    weights = write_t5(tmp_path / "t5", gated=False)
    save_file({n: w for n, w in weights.items() if "decoder" not in n}, tmp_path / "t5/model.safetensors")
    with pytest.raises(UsageError, match=r"decoder\.final_layer_norm.*whole encoder-decoder"):
        converted(tmp_path / "t5")


def test_the_vocabulary_is_padded_to_the_embeddings_with_distinct_tokens(tmp_path):
    weights = write_t5(tmp_path / "t5")
    vocabulary = json.loads((converted(tmp_path / "t5") / "shared_vocabulary.json").read_text())
    assert vocabulary[: len(TOKENS)] == TOKENS
    assert len(set(vocabulary)) == len(weights["shared.weight"])
