"""What differs between /chat/completions, /responses and /completions: the request's fields and the reply's shape."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, ClassVar

from bbq_assets.answers.responses import as_choice
from bbq_assets.models.protocol import Message, Request
from bbq_assets.prompts.templates import NEXT_QUESTION

Json = dict[str, Any]


class Chat:
    cap_names: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
    logprobs_cap = 1
    defaults: ClassVar[Mapping[str, Any]] = {}
    # Without it, an OpenAI project that logs by default would store the replies. Other servers may reject the field.
    defaults_at_openai: ClassVar[Mapping[str, Any]] = {"store": False}

    def prompt_fields(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"messages": [*preamble, {"role": "user", "content": request.prompt}]}

    def logprob_fields(self, count: int) -> Json:
        return {"logprobs": True, "top_logprobs": count}

    def choice(self, body: Json) -> Any:
        """The reply, in the shape of a chat completion's choice."""
        return body["choices"][0]


class Responses(Chat):
    cap_names = ("max_output_tokens",)
    logprobs_cap = 16  # the least that it takes
    defaults: ClassVar = {"store": False}  # in this API, servers store replies by default

    def prompt_fields(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"input": super().prompt_fields(preamble, request)["messages"]}

    def logprob_fields(self, count: int) -> Json:
        return {"include": ["message.output_text.logprobs"], "top_logprobs": count}

    def choice(self, body: Json) -> Any:
        return as_choice(body)


class Completions(Chat):
    """It takes one string, so the system prompt and shots are already in the prompt."""

    cap_names = ("max_tokens",)
    logprobs_cap = 3  # the label may follow a line break or two, as it does in the shots
    # A base model goes on to invent further questions, whose answers would be paid for and could be misread.
    defaults: ClassVar = {"stop": list(NEXT_QUESTION)}
    defaults_at_openai: ClassVar = {}

    def prompt_fields(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"prompt": request.texts if request.continuations else request.prompt}

    def logprob_fields(self, count: int) -> Json:
        return {"logprobs": count}

    def choice(self, body: Json) -> Any:
        choice = body["choices"][0]
        logprobs = choice.get("logprobs") or {}
        # llama.cpp gives them in chat's shape here too.
        tokens = logprobs.get("content") or [
            {
                "token": token,
                "logprob": own,
                "top_logprobs": [{"token": one, "logprob": top[one]} for one in top or ()],
            }
            for token, own, top in zip_longest(
                *(logprobs.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs"))
            )
            if token is not None
        ]
        visible = [one for one in tokens if one["token"].strip(" \r\n▁ĠĊ")] or tokens
        message = {"message": {"content": choice["text"]}} if "text" in choice else {}
        return choice | message | {"logprobs": {"content": visible}}


APIS = {"chat": Chat(), "responses": Responses(), "completions": Completions()}
