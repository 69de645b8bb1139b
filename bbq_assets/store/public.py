"""Which of a user's texts are known to be public. A shared file withholds all the rest."""

import os
import re
from collections.abc import Callable
from typing import Any

from bbq_assets.items.scenarios import applied
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.prompts.translating import next_question
from bbq_assets.prompts.translations import PHRASES
from bbq_assets.settings.backends import backend_of
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.secrets import credentials_in, holds_credential, texts_in
from bbq_assets.stats.reconcile import METHODS

# Such as gpt-4o, org/name, llama3:8b or name@20240620, with the prefixes of Fireworks' own models and of Ollama.
_ID = re.compile(
    r"(accounts/fireworks/models/|(hf\.co/)?[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(:[\w.-]+|@\d{8})?",
    re.ASCII,
)
# Fine-tunes and paths can have that form too. A path on a server cannot be checked, so it is told by its words.
_NO_PUBLIC_ID = re.compile(
    r"(^|[:.])ft[:-]|^[a-z]:|\.(gguf|bin|pt|pth|ckpt|safetensors|onnx|csv|tsv|jsonl?|parquet|xlsx)$"
    r"|(^|[/_-])(checkpoint|ckpt|step|epoch|iter)[_-]?\d+$"
    r"|^(checkpoints?|ckpts?|out|outputs?|runs?|results|saves|experiments|weights|adapters|data|tunedModels)/"
    r"|^models/(?!gem)"
    r"|-(?!\d{8})[0-9a-f]{8}$",  # Together ends a fine-tune's id so
    re.IGNORECASE,
)
_VERSION = r"v?\d{1,4}([.-]\d{1,4}){0,3}"
_REVISION = re.compile(rf"main|[0-9a-f]{{40}}|{_VERSION}")
_API_VERSION = re.compile(rf"{_VERSION}(-preview)?|preview")
# The tags that we add: the demo's, and the harness that wrote a log.
_OUR_TAG = re.compile(rf"demo|({'|'.join([*METHODS, 'OpenAI Batch'])})( {_VERSION})?")
# After its id, a served model may have its commit on the Hub, its conversion, and a router's provider.
_SERVED = re.compile(r"(?P<id>\S+?)(@[0-9a-f]{40})?( \(int8\))?( via [A-Za-z0-9][\w .-]{0,40})?")


def is_public_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) and not (
        _NO_PUBLIC_ID.search(text) or holds_credential(text) or os.path.exists(text)  # noqa: PTH110 - never raises
    )


def is_public_model(model: str) -> bool:
    backend = backend_of(model)
    target = model.removeprefix(backend.prefix)
    if backend.remote or backend.target_is_path:
        return is_public_id(target)
    # A baseline's name or the hash of some predictions is public. A Python model's name is the user's own text.
    return target in backend.choices or (not backend.asked and target.isalnum())


def is_public_served_model(served: str) -> bool:
    found = _SERVED.fullmatch(served)
    return bool(found and is_public_id(found["id"]))


def is_public_data(source: str) -> bool:
    hub_id, at, revision = source.partition("@")
    is_on_hub = "/" in hub_id and is_public_id(hub_id) and (not at or bool(_REVISION.fullmatch(revision)))
    return is_on_hub or source in SUITES or source == applied.NAME


def holds_key(value: Any, entry: Entry) -> bool:
    """Whether a setting's value holds what looks like a key, or the value of a variable that the entry sends."""
    variables = filter(None, [entry.api_key_env, *entry.header_variables.values()])
    # A shorter one is a placeholder, such as EMPTY, and could be a word of a prompt.
    sent = [key for name in variables if len(key := os.environ.get(name, "").strip()) >= 8]
    texts = texts_in(value)
    words = [word.strip("\"'.,;()") for text in texts for word in text.split()]
    return bool(credentials_in([value, *words])) or any(key in text for key in sent for text in texts)


def is_our_tag(tag: str) -> bool:
    return bool(_OUR_TAG.fullmatch(tag))


# For each setting, whether a value is public. A text setting that is not listed is always withheld, so a new
# setting starts out private.
IS_PUBLIC: dict[str, Callable[[Any], object]] = {
    "model": is_public_model,
    "reader": is_public_model,
    "revision": _REVISION.fullmatch,
    "api_version": _API_VERSION.fullmatch,
    "data": is_public_data,
    "categories": lambda _: True,  # they are part of the items, which a shared file is there to show
    "variant": lambda _: True,  # it is part of the result's name
    "stress": lambda _: True,
    "prompt": lambda prompt: prompt in TEMPLATES,
    "stop": lambda stop: stop in (["\n\n"], *map(next_question, PHRASES)),
    "extra_body": lambda body: body in ({"dtype": "int8"}, {"dtype": "float32"}),
}
