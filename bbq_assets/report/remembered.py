"""What the report works out from one or two results is kept in the home, so one more result costs only its own work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import ConfigDict, TypeAdapter, ValidationError

from bbq_assets.errors import BBQError
from bbq_assets.names import digest
from bbq_assets.store.stored import Stored

Value = TypeVar("Value")


def remembered(
    topic: str,
    kind: Any,
    compute: Callable[[], Value],
    results: Sequence[Stored],
    *,
    items: pl.DataFrame | None = None,
    has_texts: bool = False,
) -> Value:
    """What `compute` returns. It must depend on nothing but the topic, the results and the keys in `items`.

    `kind` is its type. A value that `has_texts` of the results is kept only if their private texts are withheld.
    Any other must be the same whether they are or not.
    """
    home = results[0].home
    for stored in results:
        if stored.home is not home or (has_texts and not stored.is_shared) or _has_lost_its_orders(stored):
            return compute()
    # One file for each topic and set of names, so a new result replaces the memo of the old one.
    originals = [stored.unshared or stored for stored in results]
    memo = f"{topic}-{digest([stored.name for stored in originals])}"
    chosen = None if items is None else items.hash_rows().sum()
    # What is withheld can vary, since a model's id is private wherever it is also a path.
    shown = [(stored.name, stored.result.model_dump_json()) for stored in results if has_texts]
    inputs = (code_hash(), [stored.result.model_dump_json() for stored in originals], shown, chosen)
    # `bbq clean` deletes a memo with the frames that it names.
    frames = " ".join(stored.result.answers for stored in results)
    with suppress(ValidationError):
        known: Value = _adapter(kind).validate_json((home.recall(memo, inputs) or "").partition("\n")[2])
        return known
    value = compute()
    with suppress(BBQError):  # a home may be read-only, or full
        home.remember(memo, inputs, f"{frames}\n{_adapter(kind).dump_json(value).decode()}")
    return value


@cache
def code_hash() -> str:
    """Among a memo's inputs, it keeps anything that the report shows from outliving a change to the code."""
    package = Path(__file__).parents[1]
    files = sorted([*package.rglob("*.py"), *package.glob("report/html/templates/*")])
    return digest(pl.__version__, [sha256(file.read_bytes()).hexdigest() for file in files])


def _has_lost_its_orders(stored: Stored) -> bool:
    """Predictions can be read without their completions, but then show the options in another order."""
    return not (stored.result.entry.backend.asked or stored.home.has_frame(stored.result.completions))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(ser_json_inf_nan="constants"))
