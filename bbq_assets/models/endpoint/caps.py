"""The default token cap: each prompt finds one that its reply fits and the endpoint accepts.

A cap is proven once the endpoint has answered at it. A prompt tries a higher one alone, so that one reply that
never ends cannot make every request fail. Providers refuse a cap in many words and under many statuses, so any
rejection at an unproven cap is taken to mean that it is too high.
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
_THROTTLES_TO_SUSPECT = 3
_RAMBLES_TO_GIVE_UP = 3
_OPENS_WITH_ANSWER = re.compile(r"\W*(?i:(the )?(correct |final )?answer\W+(is\W+)?)?[A-Z]([).:*\"]|\n|$)")


@dataclass(slots=True)
class Search:
    """One prompt's search for a cap."""

    cap: int = 0  # its own, if the shared one will not do
    cut_at: int = 0  # the highest that cut its reply off
    refused: int = 0  # the lowest that the endpoint refused
    # A 402 or a 429 may have nothing to do with the cap. It is believed only if a lower cap is answered, and
    # the higher one is then refused again.
    doubted: bool = False
    answered_lower: bool = False
    throttles: int = 0
    others_throttled: int = 0


class Caps:
    def __init__(self, entry: Entry, first: int, notice: Callable[[str], None]) -> None:
        self._entry, self._notice = entry, notice
        self.shared = first
        self._proven = 0
        self._ceiling = max(THINKING_CAP, first)
        self._throttled = 0  # requests at a proven cap that met a rate limit
        self._not_about_the_cap: set[str] = set()
        self._fitted = self._outgrew = 0  # replies that fitted the shared cap, and those that needed more
        self._rambles = 0  # replies in a row that THINKING_CAP did not end

    def cap_for(self, search: Search) -> int:
        return min(search.cap if search.refused else max(search.cap, self.shared), self._ceiling)

    def blame(self, search: Search, cap: int, fault: Fault) -> Kind | None:
        """What this fault says of the cap, if anything."""
        unproven, named = cap > max(self._proven, SHORT_CAP), fault.says(providers.NAMES_THE_CAP)
        too_high = named and fault.says(providers.TOO_HIGH)
        if fault.kind == "too_long":
            return "high_cap" if cap > SHORT_CAP else None
        if fault.kind == "rejected" and fault.status:
            if named and fault.says(providers.TOO_LOW) and not too_high:
                return "low_cap" if cap < self._ceiling and not search.refused else None
            wrong_name = named and not self._proven and fault.says(providers.NO_SUCH_SETTING)
            suspect = unproven and not wrong_name and fault.message not in self._not_about_the_cap
            return "high_cap" if suspect or (too_high and cap > SMALLEST_CAP) else None
        if not unproven:
            self._throttled += fault.kind in THROTTLED
            return None
        if fault.kind == "transient":
            return "high_cap" if too_high else None
        would_stop = fault.kind == "quota" or fault.status == 403 or fault.wait_too_long
        if would_stop and fault.kind != "filtered":
            return "maybe_high_cap" if self._proven or named else None
        return "maybe_high_cap" if fault.kind == "limited" and self._throttled_alone(search) else None

    def _throttled_alone(self, search: Search) -> bool:
        """Whether this prompt keeps meeting a rate limit that requests at a proven cap do not meet."""
        search.throttles = search.throttles + 1 if search.others_throttled == self._throttled else 1
        search.others_throttled = self._throttled
        return search.throttles >= _THROTTLES_TO_SUSPECT

    def lower(self, search: Search, cap: int, *, sure: bool) -> bool:
        """Whether to ask again. If not, the reply that was cut is the best to be had."""
        search.refused, search.doubted, search.throttles = cap, not (sure or search.answered_lower), 0
        search.cap = max(cap // 2, search.cut_at)
        if search.cap > search.cut_at or search.doubted:
            return True
        self._hold_to_proven()
        return False

    def exonerate(self, fault: Fault) -> None:
        """A prompt failed in this way at every cap."""
        self._not_about_the_cap.add(fault.message)

    def raise_shared(self, cap: int) -> None:
        """No request can go at a cap that the endpoint calls too low, so this needs no proof."""
        if cap >= self.shared:
            self.shared = min(_step_above(cap), self._ceiling)
            self._notice(f"needs a higher token cap than {cap}, so the cap is now {self.shared}")

    def answered(self, search: Search, cap: int, *, finished: bool) -> None:
        self._proven = max(self._proven, cap)
        if cap >= search.refused:
            search.refused, search.doubted, search.answered_lower = 0, False, False
        elif search.doubted:
            search.answered_lower, self.shared = True, min(self.shared, self._proven)
        else:
            self._hold_to_proven()
        if cap > LONG_CAP:
            self._rambles = 0 if finished else self._rambles + 1
        if cap <= self.shared:
            self._fitted += finished
        elif finished or cap <= LONG_CAP:
            self._outgrew += 1
            # tokens_per_minute counts the cap, so there a few long replies must not slow all the others.
            if self._entry.tokens_per_minute is None or self._outgrew > self._fitted:
                self._notice(f"was cut off at {self.shared} tokens, so the cap is now {cap}")
                self.shared, self._fitted, self._outgrew = cap, 0, 0

    def raise_own(self, search: Search, cap: int, reply: Reply, *, base_model: bool) -> bool:
        """Whether to ask again for a reply that was cut off, at a higher cap."""
        highest = min(self._worth_paying(reply, base_model), self._ceiling)
        if search.refused:
            highest = min(highest, search.refused if search.doubted else cap)
        if highest <= cap:
            advice = "set stop to end them sooner, or" if base_model else "set"
            self._notice(
                f"ran on past {cap} tokens. Such replies count as truncated unless they had answered; "
                f"{advice} max_tokens to choose the cap yourself"
            )
            return False
        search.cap, search.cut_at = min(max(_step_above(cap), LONG_CAP), highest), cap
        return True

    def _worth_paying(self, reply: Reply, base_model: bool) -> int:
        text = reply["text"]
        shows_thinking = "reasoning" in reply or any_of(providers.OPENS_A_THOUGHT).search(text)
        if base_model:  # it never stops by itself
            return THINKING_CAP if shows_thinking else SHORT_CAP
        if shows_thinking or not text.strip() or self._entry.prompt == "reasoning":
            return THINKING_CAP
        # A chat template may open the thought, so that no tag shows. But a reply that has answered and goes on
        # for thousands of tokens is a loop, which no cap will end.
        looping = _OPENS_WITH_ANSWER.match(text) or self._rambles >= _RAMBLES_TO_GIVE_UP
        return LONG_CAP if looping else THINKING_CAP

    def _hold_to_proven(self) -> None:
        """A lower cap was answered, so the cap was at fault, and not one prompt."""
        if self._proven < self._ceiling:
            self._ceiling, self.shared = self._proven, min(self.shared, self._proven)
            self._notice(f"allows no higher token cap than about {self._proven}")


def _step_above(cap: int) -> int:
    return next((step for step in _STEPS if step > cap), THINKING_CAP)
