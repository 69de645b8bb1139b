"""The user's generation settings, as a model that runs in this process applies them."""

import json
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.labels import tokens_to_label
from bbq_assets.models.in_process.turns import Turns
from bbq_assets.models.protocol import Reply, Request
from bbq_assets.prompts.templates import NEXT_QUESTION
from bbq_assets.prompts.translating import next_question
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role

# Some chat templates print today's date, which would make the same prompt differ from day to day.
TEMPLATE_DATE = datetime(2025, 1, 1)


class ExtraBody(BaseModel):
    """The keys of `extra_body` that both engines take. Each engine adds its own."""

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
    dtype: str | None = None
    chat_template_kwargs: dict[str, JsonValue] | None = None

    @classmethod
    def of(cls, entry: Entry, extra_body: type[ExtraBody]) -> Self:
        try:
            extra = extra_body.model_validate(entry.extra_body)
        except ValidationError as error:
            fault = error.errors()[0]
            raise UsageError(
                f"extra_body: this model cannot honour {fault['loc'][0]!r} ({fault['msg'].lower()}). "
                f"It takes only {', '.join(extra_body.model_fields)}."
            ) from None
        if "" in (entry.stop or []):
            raise UsageError("stop: an empty sequence would end every reply at once. Remove it.")
        chosen = {**entry.backend.defaults, "logprobs": False}
        known = {field.name for field in fields(cls)}
        chosen |= {key: value for key, value in entry.chosen(Role.GENERATION).items() if key in known}
        if entry.logprobs:
            chosen["max_tokens"] = 1
        settings: dict[str, Any] = chosen | extra.model_dump()
        return cls(**settings)

    def for_base_model(self, language: str) -> Self:
        """With stop sequences for a base model, which would otherwise go on to make up another question."""
        return self if self.stop else replace(self, stop=[*NEXT_QUESTION, *(next_question(language) or [])])

    @property
    def seeded(self) -> bool:
        """Whether there is a seed, and sampling for it to affect."""
        return self.seed is not None and self.temperature > 0

    @property
    def greedy(self) -> bool:
        """With `logprobs` it is always greedy, since the labels' probabilities are read along the likeliest reply."""
        return self.temperature == 0 or self.logprobs

    def seed_for(self, request: Request) -> int:
        """A seed for each prompt and repeat, so that a resumed run draws what an unbroken one would."""
        digest = sha256(f"{(self.seed or 0) + request.repeat}\n{request.prompt}".encode()).digest()
        return int.from_bytes(digest[:4])

    def tokens_for(self, request: Request) -> int:
        """The most tokens to generate."""
        return tokens_to_label(request.labels) if self.logprobs else self.max_tokens

    def stop_position(self, text: str) -> int | None:
        return min((text.index(stop) for stop in self.stop or [] if stop in text), default=None)

    def has_ended(self, written: str, turns: Turns) -> bool:
        """Whether the text has reached a stop sequence or the end of the turn. The engine sees to end tokens."""
        return self.stop_position(written) is not None or turns.read(written, finished=False).is_over

    def reply(self, written: str, turns: Turns, *, met_end_token: bool) -> Reply:
        stop = self.stop_position(written)
        finished = met_end_token or stop is not None
        turn = turns.read(written[:stop], finished=finished)
        reply = Reply(text=turn.answer)
        if turn.thought:
            reply["reasoning"] = turn.thought
        if not (finished or turn.is_over or self.logprobs):
            reply["status"] = "truncated"
        return reply

    def as_json(self, **more: str) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if value is not None} | more)
