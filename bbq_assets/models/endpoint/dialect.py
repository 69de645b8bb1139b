"""The request body that this model accepts. Our defaults adapt; the user's settings never do."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from bbq_assets.answers.outcomes import MIN_LABEL_PROBABILITY
from bbq_assets.answers.responses import used_whole_cap
from bbq_assets.errors import UsageError
from bbq_assets.models.endpoint import providers
from bbq_assets.models.endpoint.apis import APIS, Json
from bbq_assets.models.endpoint.caps import LONG_CAP, SHORT_CAP, Caps, Search
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.endpoint.stored import corrected
from bbq_assets.models.endpoint.target import OPENAI_URL, public_address
from bbq_assets.models.protocol import Reply, Request, Session
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.secrets import expanded

_OUR_OWN_SETTINGS = ("api", "logprobs", "likelihood", "max_tokens")  # they are not sent under these names
_LONGEST_MISPLACED_ANSWER = 200  # characters; more than this in the reasoning field may really be thinking


class Settings(NamedTuple):
    """The part of a request that can adapt. The batch ledger stores it, so a new field needs a default."""

    cap_name: str | None
    cap: int
    zero_temperature: bool
    top_logprobs: int
    full_top_p: bool = False


@dataclass(slots=True)
class Question:
    """One prompt, across its attempts."""

    request: Request
    search: Search = field(default_factory=Search)
    cut_reply: Reply | None = None  # the latest attempt that the cap cut off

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
    def __init__(self, entry: Entry, session: Session, learnt: Settings | None = None) -> None:
        self._entry, self._session, self._api = entry, session, APIS[entry.endpoint_api]
        chosen = entry.generation_settings
        extra = chosen.pop("extra_body", {})
        if entry.likelihood:
            chosen = {}  # no reply is written, and some servers would scale the scores by a temperature
        self._chosen = {
            name: value for name, value in chosen.items() if name not in _OUR_OWN_SETTINGS
        } | extra
        self._from_variables = {name: new for name, old in extra.items() if (new := expanded(old)) != old}
        self._sent_as_json: dict[tuple[Settings, int], str] = {}
        self.accepted = False  # whether the endpoint has answered any request
        self._gave_scores = False

        at_openai = _is_openai(public_address(entry))
        self._api_defaults = {**self._api.defaults, **(self._api.defaults_at_openai if at_openai else {})}
        # Servers that do not know max_completion_tokens ignore it silently, while those that have
        # retired max_tokens say so. Only OpenAI is sure to know the new name.
        names = self._api.cap_names[:: -1 if at_openai else 1]
        own_names = [name for name in names if name in extra]
        self._cap_names: list[str | None] = [None] if own_names else [*names, None]  # None sends no cap
        cap = chosen.get("max_tokens")
        if own_names and cap:
            self._chosen.setdefault(self._api.cap_names[0], cap)
        self._cap_is_default = not (own_names or cap or entry.likelihood)
        cap = extra[own_names[0]] if own_names else cap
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

    def settings_for(self, question: Question) -> Settings:
        cap = self._caps.cap_for(question.search)
        return self._settings if cap == self._settings.cap else self._settings._replace(cap=cap)

    def body(self, settings: Settings, request: Request) -> Json:
        fields = self._fields(settings, request.repeat) | self._from_variables
        return {"model": self._entry.model, **fields, **self._api.asking(self._session.preamble, request)}

    def interpret(self, question: Question, used: Settings, fault: Fault) -> Fault:
        """The fault, under another kind if our token cap is to blame for it."""
        if not self._cap_may_change(used):
            return fault
        if (
            fault.kind == "rejected"
            and not self.accepted
            and self._objection(used, fault)
            not in (
                None,
                used.cap_name,
            )
        ):
            return fault
        return fault._replace(kind=self._caps.blame(question.search, used.cap, fault) or fault.kind)

    def conclude(self, question: Question, used: Settings, outcome: Reply | Fault) -> Reply | None:
        """The row to record for an attempt that needs no plain retry, or None to ask again, adapted."""
        if isinstance(outcome, Fault):
            reply = self._after_fault(question, used, outcome)
        else:
            reply = self._after_reply(question, used, outcome)
        if reply is not None and "sent" not in reply:
            reply["sent"] = self._sent(used, question.request)
        if reply is not None and corrected(reply, self._entry) != reply:
            reply["checked"] = True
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
        """It names the variables in extra_body, and never has their values."""
        key = settings, request.repeat
        if key not in self._sent_as_json:
            self._sent_as_json[key] = json.dumps(self._fields(*key), sort_keys=True)
        return self._sent_as_json[key]

    def _after_fault(self, question: Question, used: Settings, fault: Fault) -> Reply | None:
        if fault.kind == "cut":
            return self._after_reply(question, used, {"text": "", "status": "truncated"})
        if fault.kind == "filtered":
            return question.total({"status": "filtered", "error": str(fault)})
        if fault.kind in ("high_cap", "maybe_high_cap"):
            again = self._caps.lower(question.search, used.cap, sure=fault.kind == "high_cap")
            return None if again else question.cut_reply
        if fault.kind == "low_cap":
            self._caps.raise_shared(used.cap)
            return None
        if fault.kind == "rejected" and self._adapt(used, fault):
            if not question.cut_reply:
                question.search = Search()  # any refusal so far was of this setting, not of the cap
            return None
        if question.search.refused:
            self._caps.exonerate(fault)
        return question.failure(fault)

    def _after_reply(self, question: Question, used: Settings, reply: Reply) -> Reply | None:
        self.accepted = True
        if commentary := reply.pop("commentary", None):
            reply["reasoning"] = f"{reply.get('reasoning', '')}\n\n{commentary}".strip()
        if self._entry.logprobs or self._entry.likelihood:
            return self._with_scores(question, reply)
        if used_whole_cap(reply["text"], reply.get("output_tokens"), self._fields(used)):
            reply.setdefault("status", "truncated")
        if not (reply["text"].strip() or commentary):
            self._explain_empty(reply)
        question.total(reply)
        if not self._cap_may_change(used):
            return reply
        cut = reply.get("status") == "truncated"
        self._caps.answered(question.search, used.cap, finished=not cut)
        base_model = not self._entry.takes_messages
        if cut and self._caps.raise_own(question.search, used.cap, reply, base_model=base_model):
            reply["sent"] = self._sent(used, question.request)
            question.cut_reply = reply
            return None
        return reply

    def _cap_may_change(self, used: Settings) -> bool:
        return self._cap_is_default and used.cap_name is not None

    def _explain_empty(self, reply: Reply) -> None:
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

    def _with_scores(self, question: Question, reply: Reply) -> Reply:
        if reply.get("status") in ("filtered", "refused"):
            reply.pop("probabilities", None)
            return reply
        if "probabilities" not in reply and "likelihoods" not in reply:
            if self._gave_scores:
                return question.failure("the reply came without logprobs")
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
        """The setting that a rejection is about. Two of our defaults are refused under other names."""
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
        """Whether to ask again. Requests in flight report the same fault, so each step is taken once."""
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
        setting = {"top_logprobs": "logprobs", "include": "logprobs", used.cap_name: "max_tokens"}.get(
            name, name
        )
        if self._entry.likelihood and name in ("echo", "logprobs"):
            setting = "likelihood"
        raise UsageError(
            f"{self._entry.model} rejects the setting {setting} ({fault}). "
            "A setting that you chose is never dropped: change it or remove it."
        )

    def _change(self, notice: str, **changes: Any) -> bool:
        if (changed := self._settings._replace(**changes)) != self._settings:
            self._settings = changed
            self._notice(notice)
        return True

    def _notice(self, text: str) -> None:
        self._session.notice(f"{self._entry.model} {text}.")


def _is_openai(address: str) -> bool:
    """Its regional hosts too, such as eu.api.openai.com."""
    return f".{urlsplit(address).hostname}".endswith(f".{urlsplit(OPENAI_URL).hostname}")


def _rejected_setting(fault: Fault, sent: Iterable[str]) -> str | None:
    """The setting that an error objects to: the one it names as `param`, else the first that it mentions."""
    names = list(sent)
    if (param := (fault.param or "").partition(".")[0]) in names:
        return param
    if not names or not fault.says(providers.OBJECTS):
        return None
    mention = re.search(rf"\b({'|'.join(map(re.escape, names))})\b", fault.message.lower())
    return mention[1] if mention else None
