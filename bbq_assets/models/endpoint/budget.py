"""`max_requests` and `max_cost`. A request holds its worst-case cost until its real cost is known."""

from collections.abc import Sequence
from typing import NamedTuple

from bbq_assets.errors import BudgetReached
from bbq_assets.models.endpoint.faults import Fault
from bbq_assets.models.endpoint.likelihoods import texts_to_echo
from bbq_assets.models.protocol import Message, Reply, Request
from bbq_assets.settings.entry import Entry

_TOKENS_AROUND_MESSAGE = 8


def estimate_tokens(text: str) -> int:
    """About four bytes a token. Counting bytes allows for scripts that take more tokens a character."""
    return (len(text.encode(errors="replace")) + 3) // 4


def message_tokens(*contents: str) -> int:
    return sum(estimate_tokens(content) + _TOKENS_AROUND_MESSAGE for content in contents)


def request_tokens(request: Request) -> int:
    """The estimated input, apart from the preamble."""
    if request.continuations:
        return message_tokens(*texts_to_echo(request))
    return estimate_tokens(request.prompt) + _TOKENS_AROUND_MESSAGE


class Tokens(NamedTuple):
    input: int
    output: int


class Budget:
    def __init__(self, entry: Entry, preamble: Sequence[Message]) -> None:
        self._entry = entry
        self._overhead = message_tokens(*(message["content"] for message in preamble))
        self._requests = 0
        self._committed = 0.0  # spent, or held for requests in flight
        self._largest = Tokens(0, 0)

    def size(self, request: Request, cap: int) -> Tokens:
        """The estimated input, and the most output."""
        return Tokens(self._overhead + request_tokens(request), cap * (1 + len(request.continuations)))

    def worst_case(self, size: Tokens) -> Tokens:
        # Tokenizers vary, and servers may add text or ignore the cap, so allow for the largest bill so far.
        return Tokens(max(size.input * 3 // 2, self._largest.input), max(size.output, self._largest.output))

    def hold(self, worst: Tokens) -> bool:
        """Count one more request, if it fits."""
        limit, cost = self._entry.max_cost, self._cost(worst)
        out_of_requests = self._requests == self._entry.max_requests
        over_cost = limit is not None and self._committed + cost > limit
        if out_of_requests or over_cost:
            return False
        self._requests += 1
        self._committed += cost
        return True

    def release(self, worst: Tokens) -> None:
        """Undo `hold` for a request that was never run."""
        self._requests -= 1
        self._committed -= self._cost(worst)

    def settle(self, worst: Tokens, outcome: Reply | Fault) -> Tokens:
        """Replace the hold with what the attempt used, and return that."""
        if isinstance(outcome, Fault):
            used = Tokens(0, 0)
            if outcome.maybe_billed:
                used = Tokens(worst.input, 0) if outcome.kind == "filtered" else worst
        elif "input_tokens" in outcome and "output_tokens" in outcome:
            used = Tokens(outcome["input_tokens"], outcome["output_tokens"])
            self._largest = Tokens(*map(max, used, self._largest))
        else:
            used = Tokens(worst.input, estimate_tokens(outcome["text"] + outcome.get("reasoning", "")))
        self._committed += self._cost(used) - self._cost(worst)
        return used

    def reached(self) -> BudgetReached:
        entry = self._entry
        if self._requests == entry.max_requests:
            cause = f"max_requests ({entry.max_requests}) is reached"
        else:
            cause = (
                f"max_cost ({entry.max_cost:g}) is reached: about {max(self._committed, 0):.4g} is spent, "
                "and one more request could pass it if it used its whole token cap"
            )
        return BudgetReached(f"{cause}. Raise it, or run again to spend as much again.")

    def _cost(self, tokens: Tokens) -> float:
        return self._entry.cost(*tokens, batch=self._entry.batch) or 0.0
