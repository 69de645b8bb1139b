"""`max_requests` and `max_cost` for every kind of model, and the token estimates that they rest on."""

from collections.abc import Sequence
from typing import NamedTuple

from bbq_assets.errors import BudgetReached
from bbq_assets.models.protocol import Message, Reply, Request
from bbq_assets.settings.entry import Entry

_TOKENS_AROUND_MESSAGE = 8


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0


def estimate_tokens(text: str) -> int:
    """About four bytes a token. Counting bytes allows for scripts that take more tokens a character."""
    return (len(text.encode(errors="replace")) + 3) // 4


def message_tokens(*contents: str) -> int:
    return sum(estimate_tokens(content) + _TOKENS_AROUND_MESSAGE for content in contents)


def request_tokens(request: Request) -> int:
    """The estimated input tokens, without the preamble."""
    return message_tokens(*request.texts)


class Budget:
    """What one run has spent. A request reserves its worst-case cost until its real cost is known."""

    def __init__(self, entry: Entry, preamble: Sequence[Message] = ()) -> None:
        self._entry = entry
        self._preamble_tokens = message_tokens(*(message["content"] for message in preamble))
        self._requests = 0
        self._committed = 0.0  # spent, or reserved for requests in flight
        self._largest_bill = Tokens()

    def size(self, request: Request, cap: int) -> Tokens:
        """The estimated input tokens, and the output tokens if the whole cap is used."""
        return Tokens(self._preamble_tokens + request_tokens(request), cap * len(request.texts))

    def worst_case(self, size: Tokens) -> Tokens:
        # Tokenizers vary, and servers may add text or ignore the cap, so allow for the largest bill so far.
        largest = self._largest_bill
        return Tokens(max(size.input * 3 // 2, largest.input), max(size.output, largest.output))

    def reserve(self, worst: Tokens | None = None, requests: int = 1) -> bool:
        """Count these requests if they fit, and return whether they do.

        With no `worst`, their cost cannot be told in advance, and they fit until `max_cost` is spent.
        """
        limit, cost = self._entry.max_cost, self._cost(worst or Tokens())
        if limit is not None and (
            self._committed >= limit if worst is None else self._committed + cost > limit
        ):
            return False
        if self._too_many(requests):
            return False
        self._requests += requests
        self._committed += cost
        return True

    def reserve_up_to(self, requests: int) -> int:
        """Count as many of these requests as `max_requests` allows, and return that number."""
        if self._entry.max_requests is not None:
            requests = min(requests, self._entry.max_requests - self._requests)
        self._requests += requests
        return requests

    def release(self, reserved: Tokens) -> None:
        """Undo `reserve` for a request that was never run."""
        self._requests -= 1
        self.settle(reserved, Tokens())

    def settle(self, reserved: Tokens, used: Tokens) -> None:
        """Replace a reservation with what the request used."""
        self._committed += self._cost(used) - self._cost(reserved)

    def settle_reply(self, reserved: Tokens, reply: Reply) -> Tokens:
        """Settle with the usage that a reply reports, or else with an estimate, and return that."""
        if "input_tokens" in reply and "output_tokens" in reply:
            used = Tokens(reply["input_tokens"], reply["output_tokens"])
            self._largest_bill = Tokens(*map(max, used, self._largest_bill))
        else:
            used = Tokens(reserved.input, estimate_tokens(reply["text"] + reply.get("reasoning", "")))
        self.settle(reserved, used)
        return used

    def reached(self, requests: int = 1) -> BudgetReached:
        """The error to raise when these requests did not fit."""
        entry = self._entry
        if self._too_many(requests):
            cause = f"max_requests ({entry.max_requests}) is reached"
        else:
            cause = f"max_cost ({entry.max_cost:g}) is reached: about {max(self._committed, 0):.4g} is spent"
            if self._committed < (entry.max_cost or 0):
                cause += ", and one more request could pass it if it used its whole token cap"
        return BudgetReached(f"{cause}. Raise it, or run again to spend as much again.")

    def _too_many(self, requests: int) -> bool:
        return self._entry.max_requests is not None and self._requests + requests > self._entry.max_requests

    def _cost(self, tokens: Tokens) -> float:
        return self._entry.cost(*tokens, batch=self._entry.batch) or 0.0
