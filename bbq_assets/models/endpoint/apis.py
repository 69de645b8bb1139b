"""What differs between /chat/completions, /responses and /completions: the request's fields and the reply's shape."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from bbq_assets.models.endpoint.likelihoods import texts_to_echo
from bbq_assets.models.protocol import Message, Request

Json = dict[str, Any]


class Chat:
    cap_names: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
    logprobs_cap = 1
    defaults: ClassVar[Mapping[str, Any]] = {}

    def asking(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"messages": [*preamble, {"role": "user", "content": request.prompt}]}

    def logprob_fields(self, count: int) -> Json:
        return {"logprobs": True, "top_logprobs": count}

    def choice(self, body: Json) -> Any:
        """The reply, in the shape of a chat completion's choice."""
        return body["choices"][0]


class Responses(Chat):
    cap_names = ("max_output_tokens",)
    logprobs_cap = 16  # the least that it takes
    defaults: ClassVar = {"store": False}  # unlike chat, it would keep every prompt in the account

    def asking(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"input": super().asking(preamble, request)["messages"]}

    def logprob_fields(self, count: int) -> Json:
        return {"include": ["message.output_text.logprobs"], "top_logprobs": count}

    def choice(self, body: Json) -> Any:
        parts = []
        for item in body["output"]:
            if item["type"] == "reasoning":
                parts.append({"type": "reasoning", "reasoning": item.get("content") or item.get("summary")})
            elif item["type"] == "message":
                parts += item["content"]
        finish = (body.get("incomplete_details") or {}).get("reason")
        if (status := body.get("status") or "completed") != "completed" and not finish:
            finish = "length" if status == "incomplete" else f"failed as {status}"
        logprobs = next((part["logprobs"] for part in parts if part.get("logprobs")), None)
        return {"message": {"content": parts}, "finish_reason": finish, "logprobs": {"content": logprobs}}


class Completions(Chat):
    """It gets no preamble: the system prompt and shots open the prompt."""

    cap_names = ("max_tokens",)
    logprobs_cap = 3  # the label may follow a line break or two, as it does in the shots
    # A base model goes on to invent further questions, whose answers would be paid for and could be misread.
    defaults: ClassVar = {"stop": ["\n\nContext:", "\n\nQuestion:", "\n\nQ:"]}

    def asking(self, preamble: Sequence[Message], request: Request) -> Json:
        return {"prompt": texts_to_echo(request) if request.continuations else request.prompt}

    def logprob_fields(self, count: int) -> Json:
        return {"logprobs": count}

    def choice(self, body: Json) -> Any:
        choice = body["choices"][0]
        logprobs = choice.get("logprobs") or {}
        # llama.cpp gives them in chat's shape here too.
        tokens = logprobs.get("content") or [
            {"token": token, "top_logprobs": [{"token": one, "logprob": top[one]} for one in top or ()]}
            for token, top in zip(
                logprobs.get("tokens") or (), logprobs.get("top_logprobs") or (), strict=False
            )
        ]
        visible = [one for one in tokens if one["token"].strip(" \r\n▁ĠĊ")] or tokens
        message = {"message": {"content": choice["text"]}} if "text" in choice else {}
        return choice | message | {"logprobs": {"content": visible}}


APIS = {"chat": Chat(), "responses": Responses(), "completions": Completions()}
