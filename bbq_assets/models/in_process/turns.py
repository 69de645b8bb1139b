"""Splits what a model wrote into its thought and its answer, and finds where its turn ends.

A server does this for its clients. Here it is worked out from the chat template and the special tokens.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.models.protocol import Message

# From messages to the text that the model continues. Raises UsageError if the chat template rejects them.
Render = Callable[[Sequence[Message]], str]

# Placeholders, to find where a chat template puts each message.
_QUESTION, _REPLY, _LAST_QUESTION = "QUESTION1PROBE", "REPLY1PROBE", "QUESTION2PROBE"

_TAG = r"[<\[◁][^<>\[\]◁▷\s]{1,40}[>\]▷]"
_CHANNEL = r"<\|channel\|?>\s*(?:analysis|commentary|thought|final)|<channel\|>"
_NAMES_A_THOUGHT = re.compile(
    r"(?<!no)(?<!no_)think|thought|reason|analysis|commentary|scratchpad|monologue|inner|channel", re.I
)
_NAMES_THE_ANSWER = re.compile(r"answer|response|solution|final|content", re.I)
_NAMES_AN_END = re.compile(r"/|(?<![a-z])(?:end|stop|close|suffix)|^<\w+\|>$", re.I)


class Turn(NamedTuple):
    answer: str
    thought: str
    is_over: bool  # the text reached the template's end of turn


class Turns:
    def __init__(
        self,
        special: Iterable[str],
        ends: Collection[str],
        render: Render | None,
        fillers: Iterable[str | None] = (),
    ) -> None:
        """`ends` are the tokens at which generation stops by itself, and `fillers` the start, padding and unknown ones.

        `render` is None without a chat template.
        """
        self._special, self._chat = {*special}, render is not None
        any_special = "|".join(map(re.escape, sorted(self._special, key=len, reverse=True))) or "(?!)"
        any_tag = f"{_CHANNEL}|{any_special}|{_TAG}"

        opening = render([_user(_QUESTION)]).partition(_QUESTION)[2] if render else ""
        edges = [tag for tag in re.findall(any_tag, opening) if _opens_thought(tag) or _closes_thought(tag)]
        self._starts_in_thought = bool(edges) and _opens_thought(edges[-1])

        between = _between_turns(render) if render else ""
        self._turn_tokens = {*re.findall(any_special, between)}
        stops_in_between = any(end in between for end in ends)
        closing = re.match(any_special if stops_in_between else f"{any_special}|{_TAG}", between.strip())
        self._closing = closing[0] if closing else None
        next_turn = _spaced_freely(between, any_tag) if re.search(r"\w", between) else None
        # Whether generation would go on past the end of the turn, unless `read` is asked at each token.
        self.runs_on = self._closing not in ends if closing else bool(next_turn) and not stops_in_between

        # A thought that opens in the reply in plain text is left as it is, since the parser knows it.
        markers = any_tag if self._starts_in_thought else any_special
        if any(map(_NAMES_A_THOUGHT.search, self._special)):
            markers = f"{_CHANNEL}|{markers}"
        if self._closing:
            markers += f"|{re.escape(self._closing)}"
        self._markers = re.compile(f"(?P<next_turn>{next_turn or '(?!)'})|{markers}")
        # The special tokens that mark nothing, and so are left out when a reply is decoded.
        self.fillers = {
            token for token in self._special.intersection(fillers) if not self._is_boundary(token)
        }

    @property
    def differs_from_plain_text(self) -> bool:
        """Whether a reply would be misread if it were only decoded up to an end token, without special tokens."""
        return self.runs_on or self._starts_in_thought or any(map(_opens_thought, self._special))

    def _is_boundary(self, token: str) -> bool:
        """Whether the token ends the turn or opens a thought, so that the answer does not follow it."""
        return token == self._closing or (token in self._special and _opens_thought(token))

    def visible(self, token: str) -> str:
        """What one token adds to the start of an answer."""
        return "" if token in self._special and not self._is_boundary(token) else token

    def read(self, written: str, *, finished: bool) -> Turn:
        """`written` has the special tokens spelled out. `finished` is False if it was cut off."""
        answer = thought = ""
        thinking, is_over = self._starts_in_thought, False
        # The reply opened with a special token that we do not know. If another section follows, this was thought.
        in_doubt = False
        for marker, text in self._sections(written):
            has_answered = bool(answer.strip()) and not in_doubt
            ends_turn = marker == self._closing or (marker in self._turn_tokens and has_answered)
            # Some models close a thought with the token that ends a turn, and go on to answer.
            if marker is None or (ends_turn and not thinking):
                is_over = True
                break
            if _opens_thought(marker):
                thinking = True
            elif _closes_thought(marker) or (in_doubt and answer.strip() and re.search(r"\w", text)):
                if in_doubt or not thinking:
                    answer, thought = "", thought + answer
                thinking = in_doubt = False
            elif self._chat and marker and not (thinking or (answer + thought).strip()):
                in_doubt = True
            answer, thought = (answer, thought + text) if thinking else (answer + text, thought)
        if in_doubt and not (finished or is_over):
            answer, thought = "", thought + answer
        return Turn(answer, thought.strip(), is_over)

    def _sections(self, written: str) -> list[tuple[str | None, str]]:
        """Each marker with the text that follows it. The first is empty, and None is the start of another turn."""
        found = [
            one for one in self._markers.finditer(written) if one["next_turn"] or self._is_marker(one[0])
        ]
        starts, ends = [0, *(one.end() for one in found)], [*(one.start() for one in found), len(written)]
        markers = ["", *(None if one["next_turn"] else one[0] for one in found)]
        return [
            (marker, written[start:end]) for marker, start, end in zip(markers, starts, ends, strict=True)
        ]

    def _is_marker(self, tag: str) -> bool:
        """A tag that is no marker, such as <answer>, stays in the text."""
        return tag in self._special or tag == self._closing or bool(_NAMES_A_THOUGHT.search(tag))


def require_shown(name: str, render: Render, preamble: Sequence[Message]) -> None:
    """Raises if the chat template silently drops a message, as some do with a role or with all but the last."""
    messages = [*preamble, _user(_QUESTION)]
    whole = render(messages)
    for place, message in enumerate(messages):
        # A template may trim or escape a message, so change it and see whether the output changes.
        changed = message | {"content": message["content"] + _REPLY}
        if render([*messages[:place], changed, *messages[place + 1 :]]) != whole:
            continue
        if message["role"] == "system":
            lost, fix = "The system prompt", "Leave out --system, or put its text in --instruction"
        elif place < len(preamble):
            lost, fix = "A worked example", "Leave out --shots"
        else:
            lost, fix = "The question", "Put a working template in chat_template.jinja"
            if preamble:
                fix += ", or leave out --system and --shots"
        if preamble:
            fix += ". To do without the template, use --api completions"
        raise UsageError(
            f"{lost} is not in what the chat template of {name} made, so the model would never see it. {fix}."
        )


def _user(content: str) -> Message:
    return {"role": "user", "content": content}


def _between_turns(render: Render) -> str:
    """What the template puts after the model's reply, up to the user's next words."""
    try:
        text = render([_user(_QUESTION), {"role": "assistant", "content": _REPLY}, _user(_LAST_QUESTION)])
    except UsageError:  # it takes only one turn
        return ""
    found = re.search(f"{_REPLY}(.*?){_LAST_QUESTION}", text, re.DOTALL)
    return found[1] if found else ""


def _spaced_freely(text: str, any_tag: str) -> str:
    """A pattern for this text with any spacing, except that words which start a line must still do so."""
    parts = r"\s*".join(map(re.escape, re.findall(rf"{any_tag}|\S", text)))
    return rf"\n\s*{parts}" if re.match(r"\s*\n\s*\w", text) else parts


def _opens_thought(marker: str) -> bool:
    return bool(_NAMES_A_THOUGHT.search(marker)) and not _closes_thought(marker)


def _closes_thought(marker: str) -> bool:
    """Whether the marker ends the thought or opens the answer."""
    named = _NAMES_A_THOUGHT if _NAMES_AN_END.search(marker) else _NAMES_THE_ANSWER
    return bool(named.search(marker))
