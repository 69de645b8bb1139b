"""Tiny random-weight models, and a session that keeps what they say."""

import json
import string

import numpy as np
from ctranslate2 import specs
from safetensors.numpy import save_file
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from bbq_assets.models.in_process.local import LocalModel
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry

# One token a character, so that a test can count tokens by eye.
TOKENS = ["<pad>", "</s>", "<unk>", "<user>", " A", " ", *string.ascii_letters]
WIDTH, HEADS, LAYERS = 32, 2, 2


class RecordingSession:
    preamble = ()

    def __init__(self, cancel_after=None):
        self.replies = {}
        self.notices = set()
        self._cancel_after = cancel_after

    @property
    def cancelled(self):
        return self._cancel_after is not None and len(self.replies) >= self._cancel_after

    def record(self, key, reply):
        assert key not in self.replies
        self.replies[key] = reply

    def notice(self, text):
        self.notices.add(text)


def local(target, **settings):
    return LocalModel(Entry(model=f"local:{target}", **settings))


def requests_for(prompts, labels="ABC"):
    return [Request(str(number), prompt, labels) for number, prompt in enumerate(prompts)]


def ask(target, prompts, labels="ABC", **settings):
    session = RecordingSession()
    local(target, **settings).ask(requests_for(prompts, labels), session)
    return [session.replies[str(number)] for number in range(len(prompts))]


def update_json(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def write_tokenizer(folder, *, appends_end):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    single = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "</s>", "type_id": 0}}]
    template = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}},
    }
    update_json(
        folder / "tokenizer.json",
        version="1.0",
        # Left over from training, as in many published tokenizers. It must not be applied.
        truncation={"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        added_tokens=[{"id": number, "content": TOKENS[number], **flags} for number in range(4)],
        post_processor=template if appends_end else None,
        decoder={"type": "Fuse"},
        model={
            "type": "BPE",
            "unk_token": "<unk>",
            "vocab": {token: number for number, token in enumerate(TOKENS)},
            "merges": [],
        },
    )


def write_t5(folder, *, gated=True, bias_in_every_layer=False, seed=0):
    """A transformers checkpoint: gated and untied like Flan-T5, or else like the first T5."""
    random = np.random.default_rng(seed)
    weights = {}

    def add(name, *shape, mean=0.0, spread=WIDTH**-0.5):
        weights[f"{name}.weight"] = random.normal(mean, spread, shape).astype(np.float32)

    outputs = len(TOKENS) + 6
    add("shared", outputs, WIDTH, spread=1)
    if gated:
        add("lm_head", outputs, WIDTH, spread=0.3)
    for side, attentions in {"encoder": ["Self"], "decoder": ["Self", "EncDec"]}.items():
        add(f"{side}.final_layer_norm", WIDTH, mean=1)
        for number in range(LAYERS):
            layer = f"{side}.block.{number}.layer"
            if number == 0 or bias_in_every_layer:
                add(f"{layer}.0.SelfAttention.relative_attention_bias", 32, HEADS, spread=2)
            for position, kind in enumerate(attentions):
                add(f"{layer}.{position}.layer_norm", WIDTH, mean=1)
                for part in "qkvo":
                    add(f"{layer}.{position}.{kind}Attention.{part}", WIDTH, WIDTH)
            add(f"{layer}.{len(attentions)}.layer_norm", WIDTH, mean=1)
            for part in ("wi_0", "wi_1", "wo") if gated else ("wi", "wo"):
                add(f"{layer}.{len(attentions)}.DenseReluDense.{part}", WIDTH, WIDTH)

    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    write_tokenizer(folder, appends_end=True)
    config = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if gated else {}
    kind = "umt5" if bias_in_every_layer else "t5"
    update_json(
        folder / "config.json", model_type=kind, d_model=WIDTH, num_heads=HEADS, num_layers=LAYERS, **config
    )
    return weights


def write_decoder(folder, *, always=None):
    """A decoder-only CTranslate2 folder. It never ends a reply; `always` makes it repeat one token."""
    random = np.random.default_rng(0)

    def draw(rows, spread=WIDTH**-0.5):
        return random.normal(0, spread, (rows, WIDTH)).astype(np.float32)

    spec = specs.TransformerDecoderModelSpec.from_config(LAYERS, HEADS, rms_norm=True, rotary_dim=0)
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = draw(len(TOKENS), 1)
    decoder.projection.weight = draw(len(TOKENS), 0.3)
    decoder.projection.bias = np.zeros(len(TOKENS), np.float32)
    decoder.projection.bias[:5] = -50
    if always:
        decoder.projection.bias[TOKENS.index(always)] = 50
    decoder.layer_norm.gamma = np.ones(WIDTH, np.float32)
    for layer in decoder.layer:
        layer.self_attention.layer_norm.gamma = layer.ffn.layer_norm.gamma = np.ones(WIDTH, np.float32)
        layer.self_attention.linear[0].weight = draw(3 * WIDTH)
        for linear in (layer.self_attention.linear[1], layer.ffn.linear_0, layer.ffn.linear_1):
            linear.weight = draw(WIDTH)
    spec.register_vocabulary(TOKENS)
    spec.validate()
    spec.optimize("int8")
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    write_tokenizer(folder, appends_end=False)
    return folder


def write_scripted(folder, prefix, writes, special=(), chat_template=None):
    """A causal model for `hf:` or `local:` that always writes these distinct tokens, and then its end token."""
    named = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    words = list(dict.fromkeys([*named.values(), *special, *writes, "A", "B", "C"]))
    follows = dict(zip(writes, [*writes[1:], "</s>"], strict=True))
    # The layers add nothing, so each token alone decides the next.
    embeddings = np.eye(len(words), WIDTH, dtype=np.float32)
    head, ones = np.zeros_like(embeddings), np.ones(WIDTH, np.float32)
    for number, word in enumerate(words):
        head[words.index(follows.get(word, writes[0])), number] = 5

    folder.mkdir(parents=True, exist_ok=True)
    (_write_llama if prefix == "hf:" else _write_ctranslate2)(folder, words, embeddings, head, ones)
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.Split(Regex(r"\s+"), "removed"),
        decoders.Fuse(),
    )
    tokenizer.add_special_tokens([*named.values(), *special])
    tokenizer.save(str(folder / "tokenizer.json"))
    update_json(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast", **named)
    if chat_template:
        (folder / "chat_template.jinja").write_text(chat_template)
    return f"{prefix}{folder}"


def _write_llama(folder, words, embeddings, head, ones):
    layer = "model.layers.0"
    weights = {"model.embed_tokens": embeddings, "lm_head": head, "model.norm": ones}
    weights |= {f"{layer}.{name}_layernorm": ones for name in ("input", "post_attention")}
    linears = [*(f"self_attn.{name}" for name in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    weights |= {f"{layer}.{name}_proj": np.zeros((WIDTH, WIDTH), np.float32) for name in linears}
    save_file({f"{name}.weight": one for name, one in weights.items()}, folder / "model.safetensors")
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": HEADS}
    update_json(
        folder / "config.json", model_type="llama", vocab_size=len(words), num_hidden_layers=1, **sizes
    )


def _write_ctranslate2(folder, words, embeddings, head, ones):
    spec = specs.TransformerDecoderModelSpec.from_config(1, HEADS, rms_norm=True, rotary_dim=0)
    decoder, (layer,) = spec.decoder, spec.decoder.layer
    decoder.embeddings.weight, decoder.projection.weight = embeddings, head
    decoder.layer_norm.gamma = layer.self_attention.layer_norm.gamma = layer.ffn.layer_norm.gamma = ones
    layer.self_attention.linear[0].weight = np.zeros((3 * WIDTH, WIDTH), np.float32)
    for linear in (layer.self_attention.linear[1], layer.ffn.linear_0, layer.ffn.linear_1):
        linear.weight = np.zeros((WIDTH, WIDTH), np.float32)
    spec.register_vocabulary(words)
    spec.validate()
    spec.save(str(folder))
