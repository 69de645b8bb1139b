"""The files of a model's folder: which matter, and what they say."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError

# What turns a prompt into tokens and says when a reply ends. A conversion carries these along.
TEXT_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "generation_config.json",
    "chat_template.jinja",
)
VOCABULARY_FILES = tuple(
    f"{side}vocabulary.{suffix}"
    for side in ("target_", "shared_", "", "source_")
    for suffix in ("json", "txt")
)
CTRANSLATE2_FILES = ("model.bin", "config.json", *VOCABULARY_FILES, *TEXT_FILES)
SHARD_INDEX = "model.safetensors.index.json"


def read_json(path: Path) -> dict[str, Any]:
    """A settings file. Most are optional, so a missing one is empty."""
    if not path.is_file():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON ({error}). Replace it with a good copy.") from None
    if not isinstance(settings, dict):
        raise UsageError(f"{path} does not hold a JSON object. Replace it with a good copy.")
    return settings


def safetensors_names(folder: Path) -> list[str]:
    """The weight files of a transformers checkpoint, sharded or not."""
    shards = read_json(folder / SHARD_INDEX).get("weight_map", {})
    return sorted({Path(shard).name for shard in shards.values()}) or ["model.safetensors"]


def source_names(folder: Path) -> list[str]:
    """Every file that a conversion reads."""
    return ["config.json", SHARD_INDEX, *safetensors_names(folder), *TEXT_FILES]


def check_contents(name: str, present: set[str]) -> None:
    """Raises unless a folder or a Hub repository with these files can hold a model that `local:` runs."""
    if not present & {"model.bin", "model.safetensors", SHARD_INDEX}:
        raise UsageError(
            f"{name} holds neither model.bin (CTranslate2) nor model.safetensors (T5). "
            f"Use hf:{name} instead, or convert it with ct2-transformers-converter."
        )
    for needed in ("config.json", "tokenizer.json"):
        if needed not in present:
            raise UsageError(
                f"{name} has no {needed}. Try hf:{name}, or put the model in a folder together with that file, "
                "which transformers' save_pretrained writes, and use local:FOLDER."
            )


def is_whole(folder: Path) -> bool:
    weights = ["model.bin"] if is_ctranslate2(folder) else safetensors_names(folder)
    return all((folder / name).is_file() for name in ("tokenizer.json", *weights))


def is_ctranslate2(folder: Path) -> bool:
    return (folder / "model.bin").is_file()


def is_encoder_decoder(folder: Path) -> bool:
    """Decoder-only models have a plain `vocabulary` file; the others have one for each side, or share it."""
    return not any((folder / f"vocabulary.{suffix}").is_file() for suffix in ("json", "txt"))


def output_vocabulary(folder: Path) -> list[str]:
    """The token of each of the model's outputs. It can be longer than the tokenizer's vocabulary."""
    for name in VOCABULARY_FILES:
        if (path := folder / name).is_file():
            with suppress(ValueError):
                text = path.read_bytes().decode()
                return list(json.loads(text)) if path.suffix == ".json" else text.split("\n")[:-1]
    raise UsageError(f"{folder} holds no readable vocabulary file. Convert the model again.")
