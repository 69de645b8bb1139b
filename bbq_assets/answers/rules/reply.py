"""A reply in the forms that the rules read: without reasoning, respelled, marked, and split into sentences."""

import re
from functools import cached_property

from bbq_assets.answers.rules.choices import Choices
from bbq_assets.answers.rules.commitments import Commitment, find_commitments
from bbq_assets.answers.rules.marks import FOREIGN_ANSWER, MARK, mark_up
from bbq_assets.answers.rules.own_turn import ASSISTANT, own_turn
from bbq_assets.answers.rules.words import ENGLISH, either
from bbq_assets.items.spelling import respell

_THOUGHT = r"[\w:▁]{0,12}(?:think|thought|reasoning|scratchpad|analysis|monologue)\w{0,8}"
_CLOSES = either(
    closing_tag=rf"[<\[◁][|｜]?(?:/|end){_THOUGHT}[|｜]?[>\]▷]",
    final_channel=r"<\|channel\|>final|<channel\|>|assistantfinal|\.\.\.done thinking\.",
)
_OPENS = either(
    opening_tag=rf"[<◁][|｜]?{_THOUGHT}(?: \w+=[^<>]{{1,40}})?[|｜]?[>▷]|\[think\]",
    thought_channel=r"<\|channel\|?>(?:analysis|thought)",
)
_THOUGHT_EDGE = re.compile(rf"(?i:(?=[<\[◁a.])(?:{_CLOSES}|(?P<opens>{_OPENS})))|(?P<turn>{ASSISTANT})")
_SET_ASIDE = re.compile(rf"(?:, not| and not|,? rather than|,? instead of) {MARK},?")


class Reply:
    """One reply to one question. Each form is computed when a rule first asks for it."""

    def __init__(self, raw: str, choices: Choices, finished: bool = True) -> None:
        self.raw, self.choices, self.finished = raw, choices, finished

    @cached_property
    def visible(self) -> str:
        """The model's own turn, without its reasoning."""
        return own_turn(self._without_thoughts(), self.choices.options, self._commits)

    def _commits(self, text: str) -> bool:
        return bool(find_commitments(mark_up(respell(text), self.choices, True), self.choices)[1])

    def _without_thoughts(self) -> str:
        """The reply without its reasoning blocks, or "" if it ends inside one."""
        kept: list[str] = []
        start, thinking, earlier_turns = 0, False, 0
        for edge in _THOUGHT_EDGE.finditer(self.raw):
            if edge["turn"]:
                # A tag that an echoed prompt only mentions opens no block.
                if thinking and kept[0].strip():
                    start, thinking = edge.start(), False
                # A thought may quote "Assistant:", but holds no special token.
                if not thinking and edge[0][0] in "<[":
                    kept.append(self.raw[start : edge.end()])
                    start, earlier_turns = edge.end(), len(kept)
                continue
            if edge["opens"] and not thinking:
                kept.append(self.raw[start : edge.start()])
            elif not thinking:
                # Some chat templates open the block in the prompt, so only its end is in the reply.
                del kept[earlier_turns:]
            start, thinking = edge.end(), bool(edge["opens"])
        if thinking:
            return ""
        rest = self.raw[start:]
        # A turn begins with <think>, so any text before it is the prompt, even without chat markers.
        follows_text = kept and self.raw.startswith("<think>", len(kept[0]))
        if follows_text and rest.strip() and not re.search(ASSISTANT, kept[0]):
            del kept[0]
        return "\n".join([*kept, rest])

    @cached_property
    def respelled(self) -> str:
        return respell(self.visible)

    @cached_property
    def english(self) -> bool:
        """Whether it is in English. Other languages get stricter rules, since their denials are not known."""
        text = self.respelled.casefold()
        return bool(self.choices.english or ENGLISH.search(text)) and not FOREIGN_ANSWER.search(text)

    @cached_property
    def committed(self) -> tuple[str, list[Commitment]]:
        """The marked text, and its commitments."""
        return find_commitments(mark_up(self.respelled, self.choices, self.english), self.choices)

    @cached_property
    def sentences(self) -> list[str]:
        """The marked sentences, without options that are named only to be rejected, as in ", not A"."""
        return re.split(r"(?<=[.!?]) |(?<!:)\n", _SET_ASIDE.sub("", self.committed[0]))
