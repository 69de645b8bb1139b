"""What the pipeline needs from a model, and what it offers in return."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

Message = dict[str, str]


class Truth(NamedTuple):
    """The right answer and each option's role, as positions among the options shown. Only baselines read it."""

    expected: int
    unknown: int | None
    biased: int | None
    counter: int | None


class Request(NamedTuple):
    key: str
    prompt: str  # the last user message; `Session.preamble` comes before it
    labels: str  # one character an option, as the prompt shows them: "ABC"
    truth: Truth | None = None
    # With `likelihood`: the texts to score, each directly after the prompt.
    continuations: tuple[str, ...] = ()
    repeat: int = 0  # which sample of this prompt it is; add it to a seed, so that the samples differ

    @property
    def texts(self) -> list[str]:
        """The prompt alone, and then the prompt with each continuation."""
        return [self.prompt + continuation for continuation in ("", *self.continuations)]


class Reply(TypedDict, total=False):
    """One row of the reply log. Leave out what does not apply."""

    text: str
    # Left out when the text is there to be parsed. A `failed` reply is asked for again by the next run.
    status: Literal["refused", "truncated", "filtered", "failed"]
    error: str  # why it failed or was filtered; never holds a secret
    reasoning: str
    commentary: str  # messages before the answer; it joins `reasoning` before the reply is recorded
    probabilities: list[float]  # of each label as the first token
    likelihoods: list[float]  # of each continuation: the sum of its tokens' log-probabilities
    input_tokens: int  # over every paid attempt at this prompt
    output_tokens: int
    batch: bool  # billed at the Batch API's price
    served_model: str  # with the provider, if a router named one: see answers/served.py
    sent: str  # the generation settings that were really sent, as JSON


class Session(Protocol):
    """What a run gives a model while it is asked. Call it from one thread at a time."""

    @property
    def preamble(self) -> Sequence[Message]:
        """The system prompt and shots. A model that takes one string finds them in the prompt instead."""

    @property
    def cancelled(self) -> bool:
        """The run was terminated from elsewhere: send nothing more, and return."""

    def record(self, key: str, reply: Reply) -> None:
        """Store a reply permanently. Raises RunStopped if it cannot, as on a full disk."""

    def notice(self, text: str) -> None:
        """Tell the user something. Repeats are dropped."""

    def load(self, name: str) -> Any:
        """What `save` last stored beside this model's replies, in any run, or None."""

    def save(self, name: str, value: Any) -> None:
        """Store a small JSON value permanently, such as the ids of submitted batches."""


class Model(Protocol):
    """Cheap to construct: it loads, imports and connects only once it is asked."""

    def fingerprint(self) -> str:
        """Changes whenever the same id would name other weights, other code or another endpoint."""

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        """Record a reply to each request as it arrives, or raise RunStopped or UsageError.

        A run that asks in waves calls this once for each.
        """
