"""Counts replies and their tokens as they go by."""

from collections import Counter

from bbq_assets.models.protocol import Reply
from bbq_assets.settings.entry import Entry
from bbq_assets.store.manifests import Usage


class Tally:
    def __init__(self) -> None:
        self.count = self.failed = self.filtered = 0
        self.first_failure: str | None = None
        # By whether they were billed at the Batch API's price. Empty if no reply has reported its tokens.
        self._inputs: Counter[bool] = Counter()
        self._outputs: Counter[bool] = Counter()

    def add(self, reply: Reply) -> None:
        self.count += 1
        self.filtered += reply.get("status") == "filtered"
        if reply.get("status") == "failed":
            self.failed += 1
            self.first_failure = self.first_failure or reply.get("error")
        if "input_tokens" in reply or "output_tokens" in reply:
            batch = reply.get("batch", False)
            self._inputs[batch] += reply.get("input_tokens") or 0
            self._outputs[batch] += reply.get("output_tokens") or 0

    def usage(self, entry: Entry, requests: int) -> Usage:
        total = Usage(requests=requests if entry.backend.cached else 0)
        for batch, read in self._inputs.items():
            written = self._outputs[batch]
            total += Usage(
                input_tokens=read, output_tokens=written, cost=entry.cost(read, written, batch=batch)
            )
        return total
