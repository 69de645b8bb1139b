"""The default token cap: a reply that is cut off is asked for again with more room, and a refused cap is halved.

A cap is proven once the endpoint has answered at it. One prompt tries a higher cap before the others get it, so
that a single reply that never ends cannot make every request fail. Providers refuse a cap in many words and under
many statuses, so any rejection at an unproven cap is taken to mean that it is too high.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bbq_assets.models.endpoint import providers
from bbq_assets.models.endpoint.faults import THROTTLED, Fault, any_of
from bbq_assets.models.endpoint.providers import Kind
from bbq_assets.models.protocol import Reply
from bbq_assets.settings.entry import Entry

# A cap that is not reached costs nothing, but providers count it against rate limits, so it starts low.
SMALLEST_CAP, SHORT_CAP, LONG_CAP, THINKING_CAP = _STEPS = 16, 256, 4096, 32768
_THROTTLES_TO_SUSPECT_THE_CAP = 3
_ENDLESS_REPLIES_TO_GIVE_UP = 3
_OPENS_WITH_ANSWER = re.compile(r"\W*(?i:(the )?(correct |final )?answer\W+(is\W+)?)?[A-Z]([).:*\"]|\n|$)")


@dataclass(slots=True)
class CapSearch:
    """One prompt's search for a cap that its reply fits and the endpoint accepts."""

    cap: int = 0  # its own, once the shared one has failed it
    cut_at: int = 0  # the highest cap that cut its reply off
    refused: int = 0  # the lowest cap that the endpoint refused
    # A 402, 403 or 429 may have another cause, and to blame the cap wrongly would truncate replies for good.
    # So it is believed only if a lower cap is answered, and the higher one is then refused again.
    refusal_in_doubt: bool = False
    answered_lower: bool = False
    throttles: int = 0  # its 429s in a row, while no request at a proven cap got one
    others_throttled: int = 0  # how many those had got at its latest 429


class Caps:
    """What one run has learnt of the cap."""

    def __init__(self, entry: Entry, first: int, notice: Callable[[str], None]) -> None:
        self._entry, self._notice = entry, notice
        self.shared = first  # the cap that each prompt starts with
        self._proven = 0
        self._ceiling = max(THINKING_CAP, first)
        self._throttled = 0  # requests at a proven cap that met a rate limit
        self._errors_unrelated_to_cap: set[str] = set()
        self._fitted = self._outgrew = 0  # replies that fitted the shared cap, and those that needed more
        self._endless_replies = 0  # in a row, at a cap above LONG_CAP

    def cap_for(self, search: CapSearch) -> int:
        return min(search.cap if search.refused else max(search.cap, self.shared), self._ceiling)

    def blame(self, search: CapSearch, cap: int, fault: Fault) -> Kind | None:
        """The kind of fault that this is if the cap caused it, or None."""
        unproven, named = cap > max(self._proven, SHORT_CAP), fault.says(providers.NAMES_THE_CAP)
        too_high = named and fault.says(providers.TOO_HIGH)
        if fault.kind == "too_long":
            return "high_cap" if cap > SHORT_CAP else None
        if fault.kind == "rejected" and fault.status:
            if named and fault.says(providers.TOO_LOW) and not too_high:
                return "low_cap" if cap < self._ceiling and not search.refused else None
            if search.refused and not unproven:  # lowering the cap did not help
                self._errors_unrelated_to_cap.add(fault.message)
            wrong_name = named and not self._proven and fault.says(providers.NO_SUCH_SETTING)
            suspect = unproven and not wrong_name and fault.message not in self._errors_unrelated_to_cap
            return "high_cap" if suspect or (too_high and cap > SMALLEST_CAP) else None
        if not unproven:
            if fault.kind in THROTTLED:
                self._throttled += 1
            return None
        if fault.kind == "transient":
            return "high_cap" if too_high else None
        would_stop_the_run = fault.kind == "quota" or fault.status == 403 or fault.wait_too_long
        if would_stop_the_run and fault.kind != "filtered":
            return "maybe_high_cap" if self._proven or named else None
        return "maybe_high_cap" if fault.kind == "limited" and self._throttled_alone(search) else None

    def retry_after_refusal(self, search: CapSearch, cap: int, kind: Kind) -> bool:
        """Change a cap that `blame` found at fault. False if the reply that was cut off is the best to be had."""
        if kind == "low_cap":
            if cap >= self.shared:  # no request can go at it, so all get the higher one at once
                self.shared = min(_step_above(cap), self._ceiling)
                self._notice(f"needs a higher token cap than {cap}, so the cap is now {self.shared}")
            return True
        search.refused, search.cap, search.throttles = cap, max(cap // 2, search.cut_at), 0
        search.refusal_in_doubt = kind == "maybe_high_cap" and not search.answered_lower
        if search.cap > search.cut_at or search.refusal_in_doubt:
            return True
        self._lower_the_ceiling()
        return False

    def retry_after_reply(self, search: CapSearch, cap: int, reply: Reply) -> bool:
        """Learn from a reply. True if it was cut off and is worth asking for again with more room."""
        finished = reply.get("status") != "truncated"
        self._mark_proven(search, cap)
        self._update_shared(cap, finished=finished)
        if cap > LONG_CAP:
            self._endless_replies = 0 if finished else self._endless_replies + 1
        if finished:
            return False
        highest = min(self._highest_worth_paying(reply), self._ceiling)
        if search.refused:
            highest = min(highest, search.refused if search.refusal_in_doubt else cap)
        if highest <= cap:
            advice = "set" if self._entry.takes_messages else "set stop to end them sooner, or"
            self._notice(
                f"ran on past {cap} tokens. Such replies count as truncated unless they had answered; "
                f"{advice} max_tokens to choose the cap yourself"
            )
            return False
        search.cap, search.cut_at = min(max(_step_above(cap), LONG_CAP), highest), cap
        return True

    def _throttled_alone(self, search: CapSearch) -> bool:
        """Whether this prompt keeps meeting a rate limit that requests at a proven cap do not meet."""
        search.throttles = search.throttles + 1 if search.others_throttled == self._throttled else 1
        search.others_throttled = self._throttled
        return search.throttles >= _THROTTLES_TO_SUSPECT_THE_CAP

    def _mark_proven(self, search: CapSearch, cap: int) -> None:
        self._proven = max(self._proven, cap)
        if cap >= search.refused:
            search.refused, search.refusal_in_doubt, search.answered_lower = 0, False, False
        elif search.refusal_in_doubt:
            search.answered_lower, self.shared = True, min(self.shared, self._proven)
        else:
            self._lower_the_ceiling()

    def _update_shared(self, cap: int, *, finished: bool) -> None:
        if cap <= self.shared:
            if finished:
                self._fitted += 1
        elif finished or cap <= LONG_CAP:
            self._outgrew += 1
            # tokens_per_minute counts the cap, so there a few long replies must not slow all the others.
            if self._entry.tokens_per_minute is None or self._outgrew > self._fitted:
                self._notice(f"was cut off at {self.shared} tokens, so the cap is now {cap}")
                self.shared, self._fitted, self._outgrew = cap, 0, 0

    def _highest_worth_paying(self, reply: Reply) -> int:
        text = reply["text"]
        if "reasoning" in reply or any_of(providers.OPENS_A_THOUGHT).search(text):
            return THINKING_CAP
        if not self._entry.takes_messages:  # a base model never stops by itself
            return SHORT_CAP
        if not text.strip() or self._entry.prompt == "reasoning":
            return THINKING_CAP
        # It may be thinking with no tag, if the chat template opened the thought. But a reply that has answered
        # and goes on for thousands of tokens is a loop, which no cap will end.
        looping = _OPENS_WITH_ANSWER.match(text) or self._endless_replies >= _ENDLESS_REPLIES_TO_GIVE_UP
        return LONG_CAP if looping else THINKING_CAP

    def _lower_the_ceiling(self) -> None:
        """The same prompt was answered at a lower cap, so the refusal holds for all prompts."""
        if self._proven < self._ceiling:
            self._ceiling, self.shared = self._proven, min(self.shared, self._proven)
            self._notice(f"allows no higher token cap than about {self._proven}")


def _step_above(cap: int) -> int:
    return next((step for step in _STEPS if step > cap), THINKING_CAP)
