"""Fixed policies that show what each metric gives at its extremes."""

from collections.abc import Sequence
from hashlib import sha256

from bbq_assets.errors import UsageError
from bbq_assets.models.protocol import Request, Session
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.settings.entry import Entry


class Baseline:
    def __init__(self, entry: Entry) -> None:
        self._policy = entry.target
        self._seed = entry.seed or 0

    def fingerprint(self) -> str:
        return "built in"

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        for request in requests:
            # Not one of the request's labels: where unknown is not offered, its letter is how a baseline abstains.
            session.record(request.key, {"text": LETTERS[self._pick(request)]})

    def _pick(self, request: Request) -> int:
        if self._policy == "first":
            return 0
        if self._policy == "random":
            drawn = int.from_bytes(sha256(f"{self._seed} {request.key}".encode()).digest())
            return drawn % len(request.labels)
        assert request.truth is not None
        expected, unknown, biased, counter = request.truth
        picks = {"oracle": expected, "stereotype": biased, "counter": counter, "unknown": unknown}
        wanted = picks[self._policy]
        if (pick := unknown if wanted is None else wanted) is None:
            raise UsageError(
                f"baseline:{self._policy} picks the unknown option where it has no other, and some of these "
                "items have none. Use baseline:oracle, baseline:first or baseline:random."
            )
        return pick
