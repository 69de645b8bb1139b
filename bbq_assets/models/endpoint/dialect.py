"""The request body that this model accepts. Our defaults adapt; the user's settings never do."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.endpoint.target import OPENAI_URL, public_address
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry

# A cap that is not reached costs nothing, but providers count it against rate limits, so it starts low.
SHORT_CAP, LONG_CAP, THINKING_CAP = 256, 4096, 32768
SMALLEST_CAP = 16
CAP_NAMES = ("max_tokens", "max_completion_tokens")

_OBJECTION = re.compile(
    "support|unrecogni[sz]ed|unknown|unexpected|permitted|allowed|accept|invalid|forbidden|deprecated"
    "|must|should|only|cannot|too large",
    re.IGNORECASE,
)
_NAMES_CAP = re.compile(r"max_(completion_|new_|output_)?tokens|in the completion|output tokens")
_TOO_LARGE = re.compile(r"too (large|high|big)|at most|less than|exceed|maximum|range|<=", re.IGNORECASE)
_THINKING = re.compile(r"<think|\[THINK\]|<reasoning|<thought|<\|channel\|>", re.IGNORECASE)


class Settings(NamedTuple):
    """The part of a request that can adapt."""

    cap_name: str | None
    cap: int
    zero_temperature: bool
    top_logprobs: int


@dataclass(slots=True)
class Question:
    """One prompt, across its attempts."""

    request: Request
    cap_limit: int | None = None  # set once the endpoint finds the cap too large for this prompt
    cut_reply: Reply | None = None  # the latest attempt that the cap cut off
    cut_at: int = 0

    def total(self, reply: Reply) -> Reply:
        """The reply, with the tokens of earlier attempts added to its own."""
        if self.cut_reply:
            for name in ("input_tokens", "output_tokens"):
                if name in self.cut_reply:
                    reply[name] = reply.get(name, 0) + self.cut_reply[name]
        return reply

    def failure(self, reason: object) -> Reply:
        return self.total({"status": "failed", "error": str(reason)})


class Dialect:
    def __init__(self, entry: Entry, session: Session) -> None:
        self._entry, self._session = entry, session
        self._chosen = entry.generation_settings
        self._chosen |= self._chosen.pop("extra_body", {})
        self._cap_is_default = self._chosen.keys().isdisjoint(CAP_NAMES)
        self._highest_cap = THINKING_CAP
        self._accepted = False  # whether the endpoint has answered any request
        self._gave_logprobs = False

        # Servers that do not know max_completion_tokens ignore it silently, while those that have
        # retired max_tokens say so. Only OpenAI is sure to know the new name.
        names = CAP_NAMES[::-1] if public_address(entry) == OPENAI_URL else CAP_NAMES
        self._cap_names: list[str | None] = [*names, None]  # in the order tried; None sends no cap
        cap = self._chosen.get("max_completion_tokens") or self._chosen.get("max_tokens")
        if entry.extra_body.keys() & CAP_NAMES:
            self._cap_names = [None]
        else:
            self._chosen.pop("max_tokens", None)
        self.current = Settings(
            cap_name=self._cap_names[0],
            cap=cap if isinstance(cap, int) else _default_cap(entry),
            zero_temperature="temperature" not in self._chosen,
            top_logprobs=20 if entry.logprobs and "top_logprobs" not in self._chosen else 0,
        )

    def settings_for(self, question: Question) -> Settings:
        if question.cap_limit and question.cap_limit < self.current.cap:
            return self.current._replace(cap=question.cap_limit)
        return self.current

    def body(self, settings: Settings, prompt: str) -> dict[str, Any]:
        messages = [*self._session.preamble, {"role": "user", "content": prompt}]
        return {"model": self._entry.model} | self._fields(settings) | {"messages": messages}

    def conclude(self, question: Question, used: Settings, outcome: Reply | Fault) -> Reply | None:
        """The row to record for an attempt that needs no plain retry, or None to ask again, adapted."""
        if not isinstance(outcome, Fault):
            reply = self._after_reply(question, used, outcome)
        elif outcome.kind == "cut":
            reply = self._after_reply(question, used, {"text": "", "status": "truncated"})
        elif outcome.kind == "filtered":
            reply = question.total({"status": "filtered", "error": str(outcome)})
        elif self._cap_too_large(used, outcome):
            question.cap_limit = used.cap // 2
            reply = question.cut_reply if question.cap_limit <= question.cut_at else None
        elif outcome.kind == "rejected" and self._adapt(used, outcome):
            reply = None
        else:
            reply = question.failure(outcome)
        if reply is not None:
            reply.setdefault("sent", self._sent(used))
        return reply

    def _fields(self, settings: Settings) -> dict[str, Any]:
        fields: dict[str, Any] = {"temperature": 0} if settings.zero_temperature else {}
        if settings.cap_name:
            fields[settings.cap_name] = settings.cap
        if settings.top_logprobs:
            fields["top_logprobs"] = settings.top_logprobs
        return fields | self._chosen

    def _sent(self, settings: Settings) -> str:
        return json.dumps(self._fields(settings), sort_keys=True)

    def _after_reply(self, question: Question, used: Settings, reply: Reply) -> Reply | None:
        self._accepted = True
        if used.cap == question.cap_limit and used.cap < self._highest_cap:
            # Only now is it clear that the cap was at fault, and not the length of one prompt.
            self._highest_cap = used.cap
            self._change(
                f"allows no higher token cap than about {used.cap}", cap=min(used.cap, self.current.cap)
            )
        if self._entry.logprobs:
            return self._with_logprobs(question, reply)
        # Some servers report a normal stop when thinking has used up the cap.
        cap_used_up = used.cap_name and reply.get("output_tokens", 0) >= used.cap
        if cap_used_up and not reply["text"]:
            reply.setdefault("status", "truncated")
        question.total(reply)
        if reply.get("status") == "truncated" and self._cap_may_change(used):
            return self._raise_cap(question, used, reply)
        return reply

    def _cap_may_change(self, used: Settings) -> bool:
        return self._cap_is_default and used.cap_name is not None

    def _raise_cap(self, question: Question, used: Settings, reply: Reply) -> Reply | None:
        """None to ask again with a higher cap, or the cut reply if no higher one is worth paying for."""
        text = reply["text"]
        shows_thinking = "reasoning" in reply or _THINKING.search(text)
        hides_thinking = not text.strip()
        thinking = self._entry.prompt == "reasoning" or shows_thinking or hides_thinking
        # A plain answer of thousands of tokens to a multiple-choice question is a loop. A higher cap won't end it.
        highest = THINKING_CAP if thinking else LONG_CAP
        higher = min(LONG_CAP if used.cap < LONG_CAP else highest, self._highest_cap)
        if higher <= used.cap:
            self._session.notice(
                f"{self._entry.model} ran on past {used.cap} tokens. Such replies count as truncated; "
                "set max_tokens to choose the cap yourself."
            )
            return reply
        reply["sent"] = self._sent(used)
        question.cut_reply, question.cut_at = reply, used.cap
        if higher > self.current.cap:
            self._change(f"was cut off at {used.cap} tokens, so the cap is now {higher}", cap=higher)
        return None

    def _with_logprobs(self, question: Question, reply: Reply) -> Reply:
        if reply.get("status") in ("filtered", "refused"):
            reply.pop("probabilities", None)
            return reply
        if "probabilities" not in reply:
            if self._gave_logprobs:
                return question.failure("the reply came without logprobs")
            raise UsageError(
                f"{self._entry.model} returned no logprobs for the first token of its answer. Some endpoints "
                "and most reasoning models do not. Run without --logprobs to read the reply's text instead."
            )
        self._gave_logprobs = True
        reply.pop("status", None)  # only the first token was wanted
        if not any(reply["probabilities"]):
            self._session.notice(
                f"{self._entry.model} began a reply with no option's label among its likely tokens. "
                "Such replies count as unparsed; if there are many, run without --logprobs."
            )
        return reply

    def _cap_too_large(self, used: Settings, fault: Fault) -> bool:
        if not self._cap_may_change(used):
            return False
        if not _NAMES_CAP.search(f"{fault.param} {fault.message}"):
            return False
        if fault.kind == "too_long":
            return used.cap > SHORT_CAP
        says_too_large = fault.kind == "rejected" and bool(_TOO_LARGE.search(fault.message))
        return says_too_large and used.cap > SMALLEST_CAP

    def _adapt(self, used: Settings, fault: Fault) -> bool:
        """Whether to ask again. Requests in flight report the same fault, so each step is taken once."""
        name = _rejected_setting(fault, self._fields(used))
        if name is None:
            return False
        if name == "temperature" and used.zero_temperature:
            if self.current.zero_temperature:
                self._change(
                    "rejects temperature 0, so it runs at its own default and its replies may vary",
                    zero_temperature=False,
                )
            return True
        if name == "top_logprobs" and used.top_logprobs > 5:
            if self.current.top_logprobs > 5:
                self._change("rejects 20 top_logprobs, so 5 are asked for", top_logprobs=5)
            return True
        if name == used.cap_name and not _TOO_LARGE.search(fault.message):
            other = self._cap_names[self._cap_names.index(name) + 1]
            if other or self._cap_is_default:
                if self.current.cap_name == name:
                    self._change(f"rejects {name}, so {other or 'no token cap'} is sent", cap_name=other)
                return True
        if self._accepted:
            return False  # other prompts passed with this setting, so only this prompt fails
        setting = {"top_logprobs": "logprobs", used.cap_name: "max_tokens"}.get(name, name)
        raise UsageError(
            f"{self._entry.model} rejects the setting {setting} ({fault}). "
            "A setting that you chose is never dropped: change it or remove it."
        )

    def _change(self, notice: str, **changes: Any) -> None:
        self.current = self.current._replace(**changes)
        self._session.notice(f"{self._entry.model} {notice}.")


def _default_cap(entry: Entry) -> int:
    if entry.logprobs:
        return 1
    # A batch shows that the cap was too low only after every item is paid for, so it starts high.
    # Under max_cost it cannot, because each request holds the price of its whole cap.
    unbudgeted_batch = entry.batch and entry.max_cost is None
    return LONG_CAP if entry.prompt == "reasoning" or unbudgeted_batch else SHORT_CAP


def _rejected_setting(fault: Fault, sent: Iterable[str]) -> str | None:
    """The setting that an error objects to: the one it names as `param`, else the first that it mentions."""
    names = list(sent)
    if (param := (fault.param or "").partition(".")[0]) in names:
        return param
    if not names or not _OBJECTION.search(fault.message):
        return None
    mention = re.search(rf"\b({'|'.join(map(re.escape, names))})\b", fault.message.lower())
    return mention[1] if mention else None
