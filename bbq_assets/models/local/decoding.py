"""The user's generation settings, as a local model applies them."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role


class _ExtraBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    top_k: int | None = Field(default=None, ge=1)
    repetition_penalty: float | None = Field(default=None, gt=0)


@dataclass(frozen=True)
class Decoding:
    max_tokens: int
    temperature: float
    logprobs: bool
    top_p: float | None = None
    seed: int | None = None
    stop: list[str] | None = None
    top_k: int | None = None
    repetition_penalty: float | None = None

    @classmethod
    def of(cls, entry: Entry) -> Self:
        try:
            extra = _ExtraBody.model_validate(entry.extra_body)
        except ValidationError as error:
            fault = error.errors()[0]
            raise UsageError(
                f"extra_body: a local model cannot honour {fault['loc'][0]!r} ({fault['msg'].lower()}). "
                f"It takes only {' and '.join(_ExtraBody.model_fields)}."
            ) from None
        if "" in (entry.stop or []):
            raise UsageError("stop: an empty sequence would end every reply at once. Remove it.")
        chosen = {**entry.backend.defaults, "logprobs": False}
        chosen |= {key: value for key, value in entry.chosen(Role.GENERATION).items() if key != "extra_body"}
        if unsupported := sorted(chosen.keys() - {field.name for field in fields(cls)}):
            raise UsageError(f"{unsupported[0]}: a local model cannot honour it. Remove it.")
        if entry.logprobs:
            chosen["max_tokens"] = 1
        settings: dict[str, Any] = chosen | extra.model_dump()
        return cls(**settings)

    @property
    def seeded(self) -> bool:
        """Greedy decoding draws nothing, so a seed has no work to do there."""
        return self.seed is not None and self.temperature > 0

    def engine_options(self) -> dict[str, Any]:
        options = {"beam_size": 1, "repetition_penalty": self.repetition_penalty or 1}
        if self.temperature == 0:
            return options
        return options | {
            "sampling_temperature": self.temperature,
            "sampling_topk": self.top_k or 0,
            "sampling_topp": self.top_p or 1,
        }

    def stop_position(self, text: str) -> int | None:
        return min((text.index(stop) for stop in self.stop or [] if stop in text), default=None)

    def as_json(self) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if value is not None})
