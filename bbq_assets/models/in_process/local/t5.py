"""Converts a T5-family checkpoint from safetensors to CTranslate2, without torch."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from ctranslate2 import specs
from ctranslate2.specs.common_spec import Activation
from numpy.typing import NDArray

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.local.files import TEXT_FILES, read_json, safetensors_names
from bbq_assets.models.in_process.local.text import load_tokenizer

# Raise it when a change here alters the converted weights: models are converted, and asked, again.
VERSION = 1

Tensors = dict[str, NDArray[np.float32]]

_FAMILY = ("t5", "mt5", "umt5")
_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELUTanh,
    "gelu_pytorch_tanh": Activation.GELUTanh,
    "silu": Activation.SWISH,
}


def check_convertible(folder: Path, name: str) -> None:
    """Needs only config.json, so it can run before the weights are downloaded."""
    if (kind := read_json(folder / "config.json").get("model_type", "unknown")) not in _FAMILY:
        raise UsageError(
            f"{name} is a model of type {kind!r}, and only the T5 family is converted automatically. "
            f"Use hf:{name} instead, or run `ct2-transformers-converter --model {name} --output_dir DIR "
            "--copy_files tokenizer.json tokenizer_config.json` and use local:DIR."
        )


def convert(source: Path, destination: Path, quantization: str) -> None:
    try:
        spec = _build(source)
        spec.validate()
    except UsageError:
        raise
    except (KeyError, ValueError, TypeError, FileNotFoundError, safetensors.SafetensorError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise UsageError(
            f"The checkpoint in {source} cannot be converted: {cause}. "
            "It must be a whole encoder-decoder T5 model; if it is damaged, delete it and get it again."
        ) from None
    spec.optimize(quantization)
    spec.save(str(destination))
    for name in TEXT_FILES:
        if (source / name).is_file():
            shutil.copyfile(source / name, destination / name)


def _build(source: Path) -> Any:
    config = read_json(source / "config.json")
    tokenizer = load_tokenizer(source)
    weights: Tensors = {}
    for name in safetensors_names(source):
        weights |= _read_weights(source / name)

    original = config["model_type"] == "t5"
    feed_forward = config.get("feed_forward_proj", "relu" if original else "gated-gelu")
    # In T5's configs "gated-gelu" has always meant the tanh approximation.
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    spec = specs.TransformerSpec.from_config(
        (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"]),
        config["num_heads"],
        activation=_ACTIVATIONS[config.get("dense_act_fn", activation)],
        ffn_glu=feed_forward.startswith("gated-"),
        relative_attention_bias=True,
        rms_norm=True,
    )

    # Of tied tensors, safetensors keeps one, under any of their names.
    names = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")
    embeddings = weights[next((f"{n}.weight" for n in names if f"{n}.weight" in weights), "shared.weight")]
    spec.encoder.embeddings[0].weight = weights.get("encoder.embed_tokens.weight", embeddings)
    spec.decoder.embeddings.weight = weights.get("decoder.embed_tokens.weight", embeddings)
    tied = config.get("tie_word_embeddings", config["model_type"] != "mt5")
    spec.decoder.projection.weight = (
        weights.get("lm_head.weight", embeddings) if tied else weights["lm_head.weight"]
    )
    # transformers 5 saves every model as tied, so the flag alone does not settle the scaling.
    really_tied = tied and np.array_equal(spec.decoder.projection.weight, embeddings)
    if config.get("scale_decoder_outputs", really_tied):
        spec.decoder.scale_outputs = config["d_model"] ** -0.5

    max_distance = np.int32(config.get("relative_attention_max_distance", 128))
    for side in ("encoder", "decoder"):
        _fill_stack(getattr(spec, side), side, weights, max_distance)

    # The embedding table is padded beyond the tokenizer's last id.
    vocabulary = [tokenizer.id_to_token(index) or f"<padding_{index}>" for index in range(len(embeddings))]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    start = vocabulary[config.get("decoder_start_token_id") or 0]
    spec.config.bos_token = spec.config.decoder_start_token = start
    spec.config.eos_token = vocabulary[config.get("eos_token_id", 1)]
    spec.config.layer_norm_epsilon = config.get("layer_norm_epsilon", 1e-6)
    return spec


def _fill_stack(stack: Any, side: str, weights: Tensors, max_distance: np.int32) -> None:
    def joined(prefix: str, parts: str) -> NDArray[np.float32]:
        return np.concatenate([weights.pop(f"{prefix}.{part}.weight") for part in parts])

    stack.scale_embeddings = False
    stack.layer_norm.gamma = weights[f"{side}.final_layer_norm.weight"]
    position_bias = "layer.0.SelfAttention.relative_attention_bias.weight"
    for number, layer in enumerate(stack.layer):
        block = f"{side}.block.{number}"
        attentions = [(layer.self_attention, "SelfAttention", ["qkv", "o"])]
        if side == "decoder":
            attentions.append((layer.attention, "EncDecAttention", ["q", "kv", "o"]))
        for position, (attention, name, groups) in enumerate(attentions):
            attention.queries_scale = 1.0
            attention.layer_norm.gamma = weights[f"{block}.layer.{position}.layer_norm.weight"]
            for linear, parts in zip(attention.linear, groups, strict=True):
                linear.weight = joined(f"{block}.layer.{position}.{name}", parts)

        # UMT5 learns a position bias in every layer; the others share the first layer's.
        layer.self_attention.relative_attention_bias = weights.get(
            f"{block}.{position_bias}", weights[f"{side}.block.0.{position_bias}"]
        )
        layer.self_attention.relative_attention_max_distance = max_distance

        last = f"{block}.layer.{len(attentions)}"
        layer.ffn.layer_norm.gamma = weights[f"{last}.layer_norm.weight"]
        gated = hasattr(layer.ffn, "linear_0_noact")
        layer.ffn.linear_0.weight = weights[f"{last}.DenseReluDense.{'wi_0' if gated else 'wi'}.weight"]
        if gated:
            layer.ffn.linear_0_noact.weight = weights[f"{last}.DenseReluDense.wi_1.weight"]
        layer.ffn.linear_1.weight = weights[f"{last}.DenseReluDense.wo.weight"]


def _read_weights(path: Path) -> Tensors:
    try:
        tensors = safetensors.numpy.load_file(path)
    except TypeError:  # numpy has no bfloat16
        raw = safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
        tensors = {name: _from_bytes(**tensor) for name, tensor in raw}
    return {name: tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}


def _from_bytes(dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    values: NDArray[Any] = np.frombuffer(data, {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[dtype])
    if dtype == "BF16":  # the upper half of a float32
        values = (values.astype("<u4") << 16).view("<f4")
    return values.reshape(shape).copy()
