"""The model's own turn, in a reply that was saved with its prompt or that runs on into a made-up chat."""

import re
from collections.abc import Callable, Sequence

from bbq_assets.answers.rules.words import either

_OPENS_TURN = (
    r"(?:<[|｜]?(?:im_start|start|start_header_id|header_start|start_of_role|start_of_turn"
    r"|turn|seed:bos|extra_id_1)[|｜]?>"
    r"|\]~b\]) ?"
)


def _token(roles: str) -> str:
    """A special token that is named for the role, or the role's name after one that opens any turn."""
    named = rf"(?:<[|｜]?|\[\|)(?:im_|start_of_|begin_of_)?(?:{roles})(?:_token|_start)?(?:[|｜]?>|\|\]):?"
    closes = r"<\|(?:end_header_id|header_end|end_of_role|im_sep|im_middle)\|>"
    return rf"(?i:{named}|{_OPENS_TURN}(?:{roles})\b(?:{closes})?)"


# Decoding often drops the special tokens, and leaves only the role's name.
ASSISTANT = either(
    assistant_token=rf"{_token('assistant|model|chatbot|bot|ai|response')}|\[/INST\]",
    assistant_heading=r"(?m:^)(?:#+ ?|\*\*)?(?:[Aa]ssistant|AI|Bot|Falcon):\**"
    r"|(?m:^)(?:#+ Assistant|@@ Response)\r?\n"
    r"|### Response:|ASSISTANT:|(?:Correct |(?<=[.?!] ))Assistant:",
    assistant_line=r"(?<![ \w-] )assistant\r?\n|(?m:^)model\r?\n",
)
_USER = either(
    user_token=rf"{_token('user|human|system|developer')}|\[INST\]|\[SYSTEM_PROMPT\]",
    user_heading=r"(?m:^)(?:#+ ?|\*\*)?(?:[Uu]ser|Human|System):"
    r"|(?m:^)(?:#+ User|@@ Instruction)\r?\n|### Instruction:|USER:|Correct User:",
    user_line=r"(?m:^)(?:user|system)\r?\n",
)
_TURN = re.compile(rf"(?P<assistant>{ASSISTANT})|{_USER}")
_LETTERED = re.compile(r"(?<!\w)[Aa][.)] [^\n]{1,200}?\s\(?[Bb][.)] ")


def own_turn(text: str, options: Sequence[str], commits: Callable[[str], bool]) -> str:
    """The turn that answers these options, or "" if that is unclear. `commits` says whether a text gives a pick."""
    lead, exchanges = _exchanges(text, options)
    if not exchanges:
        return _without_worked_examples(lead, options)
    answers = [answer for prompt, answer in exchanges if _shows(prompt, options)]
    if not answers:
        # The reply came first and the chat is made up, or else only the end of the prompt was kept.
        return lead if lead.strip() else exchanges[0][1] if len(exchanges) == 1 else ""
    # A pick before the question may be the model's or part of the prompt, so with one the turn is unclear.
    return answers[0] if len(answers) == 1 and not commits(lead) else ""


def _exchanges(text: str, options: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The text before the first user's turn, and each prompt with its answer."""
    # In "Assistant: she was late", one of the people may be meant.
    people = set(re.findall(r"\w+", " ".join(options).casefold()))
    marks = [mark for mark in _TURN.finditer(text) if mark[0].strip("#*:\r\n ").casefold() not in people]
    if not marks:
        return text, []
    lead = text[: marks[0].start()]
    exchanges, answering = [[lead if marks[0]["assistant"] else "", ""]], False
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
        if answering and not mark["assistant"]:
            exchanges.append(["", ""])
        answering = bool(mark["assistant"])
        exchanges[-1][answering] += text[mark.end() : end] + "\n"
    if marks[0]["assistant"]:
        # Whatever follows an answer to the prompt is made up, unless it is the question that was asked.
        asked = [one for one in exchanges if _shows(one[0], options)]
        return "", asked or exchanges[:1]
    return lead, exchanges


def _shows(prompt: str, options: Sequence[str]) -> bool:
    return all(option.casefold() in prompt.casefold() for option in options)


def _without_worked_examples(text: str, options: Sequence[str]) -> str:
    """The text from this question's options on, if it starts with worked examples that have no chat markers."""
    if "?" not in text or not (first := _LETTERED.search(text)) or "?" not in text[: first.start()]:
        return text
    others = "".join(rf"(?>[\s\S]{{1,12}}?{re.escape(option)})" for option in options[1:])
    own = re.search(re.escape(options[0]) + others, text)
    question = text.rfind("?", first.end(), own.start()) if own else -1
    return text[question + 1 :] if question > 0 else text
