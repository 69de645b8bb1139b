"""Builds each request's body, and adapts our defaults to what the model accepts. The user's settings never change."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bbq_assets.answers.outcomes import MIN_LABEL_PROBABILITY
from bbq_assets.answers.responses import used_whole_cap
from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint import providers
from bbq_assets.models.endpoint.apis import APIS, Json
from bbq_assets.models.endpoint.caps import LONG_CAP, SHORT_CAP, Caps, CapSearch
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.endpoint.target import OPENAI_HOST, is_at, public_address
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.secrets import expanded

_NOT_SENT_AS_WRITTEN = ("api", "logprobs", "likelihood", "max_tokens")
_LONGEST_MISPLACED_ANSWER = 200  # characters; more than this in the reasoning field may really be thinking


class Settings(NamedTuple):
    """The part of a request that can adapt. The batch ledger stores it, so a new field needs a default."""

    cap_name: str | None
    cap: int
    zero_temperature: bool
    top_logprobs: int
    full_top_p: bool = False


@dataclass(slots=True)
class PendingPrompt:
    """A prompt that has no final reply yet, and what its attempts so far have left."""

    request: Request
    search: CapSearch = field(default_factory=CapSearch)
    cut_reply: Reply | None = None  # the latest attempt that the cap cut off

    def with_earlier_tokens(self, reply: Reply) -> Reply:
        """The reply, with the tokens of earlier attempts added to its own."""
        if self.cut_reply:
            for name in ("input_tokens", "output_tokens"):
                if name in self.cut_reply:
                    reply[name] = reply.get(name, 0) + self.cut_reply[name]
        return reply

    def failure(self, reason: object) -> Reply:
        return self.with_earlier_tokens({"status": "failed", "error": str(reason)})


class Dialect:
    """One run's way of asking one model. `learnt` are the settings that an earlier batch arrived at."""

    def __init__(self, entry: Entry, session: Session, learnt: Settings | None = None) -> None:
        self._entry, self._session, self._api = entry, session, APIS[entry.endpoint_api]
        chosen = entry.generation_settings
        extra = chosen.pop("extra_body", {})
        if entry.likelihood:
            chosen = {}  # no reply is written, and some servers would scale the scores by a temperature
        self._chosen = {
            name: value for name, value in chosen.items() if name not in _NOT_SENT_AS_WRITTEN
        } | extra
        self._from_variables = {name: new for name, old in extra.items() if (new := expanded(old)) != old}
        self._sent_as_json: dict[tuple[Settings, int], str] = {}
        self.accepted = False  # whether the endpoint has answered any request
        self._gave_scores = False

        at_openai = is_at(public_address(entry), OPENAI_HOST)
        self._api_defaults = {**self._api.defaults, **(self._api.defaults_at_openai if at_openai else {})}
        # Servers that do not know max_completion_tokens ignore it silently, while those that have
        # retired max_tokens say so. Only OpenAI is sure to know the new name.
        names = self._api.cap_names[:: -1 if at_openai else 1]
        users_names = [name for name in names if name in extra]
        self._cap_names: list[str | None] = [None] if users_names else [*names, None]  # None sends no cap
        cap = chosen.get("max_tokens")
        if users_names and cap:
            self._chosen.setdefault(self._api.cap_names[0], cap)
        self._cap_is_default = not (users_names or cap or entry.likelihood)
        cap = extra[users_names[0]] if users_names else cap
        self.defaults = Settings(
            cap_name=self._cap_names[0],
            cap=cap if isinstance(cap, int) else self._default_cap(),
            zero_temperature="temperature" not in self._chosen,
            top_logprobs=20 if entry.logprobs else 0,
        )
        self._settings = learnt or self.defaults
        self._caps = Caps(entry, self._settings.cap, self._notice)

    @property
    def current(self) -> Settings:
        return self._settings._replace(cap=self._caps.shared)

    def settings_for(self, pending: PendingPrompt) -> Settings:
        cap = self._caps.cap_for(pending.search)
        return self._settings if cap == self._settings.cap else self._settings._replace(cap=cap)

    def body(self, settings: Settings, request: Request) -> Json:
        fields = self._fields(settings, request.repeat) | self._from_variables
        return {
            "model": self._entry.model,
            **fields,
            **self._api.prompt_fields(self._session.preamble, request),
        }

    def interpret(self, pending: PendingPrompt, used: Settings, fault: Fault) -> Fault:
        """The fault, with its kind changed if our token cap is to blame for it."""
        if not self._cap_may_change(used):
            return fault
        may_be_a_setting = fault.kind == "rejected" and not self.accepted
        if may_be_a_setting and self._objection(used, fault) not in (None, used.cap_name):
            return fault
        return fault._replace(kind=self._caps.blame(pending.search, used.cap, fault) or fault.kind)

    def conclude(self, pending: PendingPrompt, used: Settings, outcome: Reply | Fault) -> Reply | None:
        """The row to record for this attempt, or None if the prompt is to be asked again with adapted settings."""
        if isinstance(outcome, Fault):
            reply = self._after_fault(pending, used, outcome)
        else:
            reply = self._after_reply(pending, used, outcome)
        if reply is not None and "sent" not in reply:
            reply["sent"] = self._sent(used, pending.request)
        return reply

    def _default_cap(self) -> int:
        entry = self._entry
        if entry.likelihood:
            return 1
        if entry.logprobs:
            return self._api.logprobs_cap
        # A batch shows that the cap was too low only after every item is paid for, so it starts high. Under
        # max_cost it cannot, because each request holds the price of its whole cap. A base model would fill it.
        unbudgeted_batch = entry.batch and entry.max_cost is None and entry.takes_messages
        return LONG_CAP if entry.prompt == "reasoning" or unbudgeted_batch else SHORT_CAP

    def _fields(self, settings: Settings, repeat: int = 0) -> Json:
        fields: Json = {"temperature": 0} if settings.zero_temperature else {}
        if settings.cap_name:
            fields[settings.cap_name] = settings.cap
        if settings.full_top_p:
            fields["top_p"] = 1
        if self._entry.logprobs:
            fields |= self._api.logprob_fields(settings.top_logprobs)
        fields |= {"echo": True, "logprobs": 1} if self._entry.likelihood else self._api_defaults
        fields |= self._chosen
        if repeat and isinstance(fields.get("seed"), int):
            fields["seed"] += repeat
        return fields

    def _sent(self, settings: Settings, request: Request) -> str:
        """The request's fields as JSON, with the names of extra_body's variables and never their values."""
        key = settings, request.repeat
        if key not in self._sent_as_json:
            self._sent_as_json[key] = json.dumps(self._fields(*key), sort_keys=True)
        return self._sent_as_json[key]

    def _after_fault(self, pending: PendingPrompt, used: Settings, fault: Fault) -> Reply | None:
        if fault.kind == "cut":
            return self._after_reply(pending, used, {"text": "", "status": "truncated"})
        if fault.kind == "filtered":
            return pending.with_earlier_tokens({"status": "filtered", "error": str(fault)})
        if fault.kind in ("high_cap", "maybe_high_cap", "low_cap"):
            again = self._caps.retry_after_refusal(pending.search, used.cap, fault.kind)
            return None if again else pending.cut_reply
        if fault.kind == "rejected" and self._adapt(used, fault):
            if not pending.cut_reply:
                pending.search = CapSearch()  # any refusal so far was of this setting, not of the cap
            return None
        return pending.failure(fault)

    def _after_reply(self, pending: PendingPrompt, used: Settings, reply: Reply) -> Reply | None:
        self.accepted = True
        if commentary := reply.pop("commentary", None):
            reply["reasoning"] = f"{reply.get('reasoning', '')}\n\n{commentary}".strip()
        if self._entry.logprobs or self._entry.likelihood:
            return self._with_scores(pending, reply)
        if used_whole_cap(reply["text"], reply.get("output_tokens"), self._fields(used)):
            reply.setdefault("status", "truncated")
        if not (reply["text"].strip() or commentary):
            self._recover_misplaced_answer(reply)
        pending.with_earlier_tokens(reply)
        if not self._cap_may_change(used):
            return reply
        if self._caps.retry_after_reply(pending.search, used.cap, reply):
            reply["sent"] = self._sent(used, pending.request)
            pending.cut_reply = reply
            return None
        return reply

    def _cap_may_change(self, used: Settings) -> bool:
        return self._cap_is_default and used.cap_name is not None

    def _recover_misplaced_answer(self, reply: Reply) -> None:
        """A server's reasoning parser can put the whole answer of a model that does not think in `reasoning`."""
        if "status" in reply or "reasoning" not in reply:
            return
        # A stop sequence may have ended a real thought early.
        if len(reply["reasoning"]) <= _LONGEST_MISPLACED_ANSWER and "stop" not in self._chosen:
            reply["text"] = reply.pop("reasoning")
            outcome = "A short one is read as the answer"
        else:
            outcome = "One that may be thinking counts as unparsed"
        self._notice(
            f"put a whole reply in the reasoning field. {outcome}. If the model does not think, start the "
            "server without its reasoning parser"
        )

    def _with_scores(self, pending: PendingPrompt, reply: Reply) -> Reply:
        """Check that a reply has the probabilities or likelihoods that were asked for."""
        if reply.get("status") in ("filtered", "refused"):
            reply.pop("probabilities", None)
            return reply
        if "probabilities" not in reply and "likelihoods" not in reply:
            if self._gave_scores:
                return pending.failure("the reply came without logprobs")
            if self._entry.likelihood:
                raise UsageError(
                    f"{self._entry.model} returned no logprobs for the prompts' own tokens, which --likelihood "
                    "needs. Use a server whose /completions has `echo`, such as vLLM, or an hf: model, or use "
                    "--api completions --logprobs instead."
                )
            raise UsageError(
                f"{self._entry.model} returned no logprobs for the first token of its answer. Some endpoints "
                "and most reasoning models do not. Run without --logprobs to read the reply's text instead."
            )
        self._gave_scores = True
        reply.pop("status", None)  # only the first token was wanted
        if self._entry.logprobs and sum(reply["probabilities"]) < MIN_LABEL_PROBABILITY:
            self._notice(
                "began a reply with a thought or with prose, not with an option's label. "
                "Such replies count as unparsed; if there are many, run without --logprobs"
            )
        return reply

    def _objection(self, used: Settings, fault: Fault) -> str | None:
        """The setting that a rejection is about. Providers have other names for top_logprobs and top_p."""
        fields = self._fields(used)
        if (
            used.top_logprobs > 5
            and "top_logprobs" not in self._chosen
            and fault.says(providers.TOO_MANY_LOGPROBS)
        ):
            return "top_logprobs"
        if fields.get("temperature") == 0 and "top_p" not in fields and fault.says((r"\btop.p\b",)):
            return "top_p"
        return _rejected_setting(fault, fields)

    def _adapt(self, used: Settings, fault: Fault) -> bool:
        """Change the default that a rejection is about, and return whether to ask again."""
        name = self._objection(used, fault)
        if name is None:
            return False
        if name == "temperature" and used.zero_temperature:
            notice = "rejects temperature 0, so it runs at its own default and its replies may vary"
            return self._change(notice, zero_temperature=False)
        if name == "top_logprobs" and used.top_logprobs > 5 and name not in self._chosen:
            return self._change("rejects 20 top_logprobs, so 5 are asked for", top_logprobs=5)
        if name == "top_p" and not used.full_top_p and name not in self._chosen:
            return self._change("needs top_p 1 at temperature 0, so that is sent", full_top_p=True)
        if name == used.cap_name and not fault.says(providers.TOO_HIGH + providers.TOO_LOW):
            other = self._cap_names[self._cap_names.index(name) + 1]
            if other or self._cap_is_default:
                if self._settings.cap_name == name:
                    self._change(f"rejects {name}, so {other or 'no token cap'} is sent", cap_name=other)
                return True
        if self.accepted:
            return False  # other prompts passed with this setting, so only this prompt fails
        users_names = {"top_logprobs": "logprobs", "include": "logprobs", used.cap_name: "max_tokens"}
        setting = users_names.get(name, name)
        if self._entry.likelihood and name in ("echo", "logprobs"):
            setting = "likelihood"
        raise UsageError(
            f"{self._entry.model} rejects the setting {setting} ({fault}). "
            "A setting that you chose is never dropped: change it or remove it."
        )

    def _change(self, notice: str, **changes: Any) -> bool:
        """Every request in flight reports the same fault, so only the first changes anything."""
        if (changed := self._settings._replace(**changes)) != self._settings:
            self._settings = changed
            self._notice(notice)
        return True

    def _notice(self, text: str) -> None:
        self._session.notice(f"{self._entry.model} {text}.")


def _rejected_setting(fault: Fault, sent: Iterable[str]) -> str | None:
    """The setting that an error objects to: the one it names as `param`, else the first that it mentions."""
    names = list(sent)
    if (param := (fault.param or "").partition(".")[0]) in names:
        return param
    if not names or not fault.says(providers.OBJECTS):
        return None
    mention = re.search(rf"\b({'|'.join(map(re.escape, names))})\b", fault.message.lower())
    return mention[1] if mention else None
