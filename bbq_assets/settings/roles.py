"""What a setting's declaration says besides its type and help: its role, and its flag."""

import enum
from dataclasses import dataclass


class Role(enum.Flag):
    """What changing a setting changes. Every setting has exactly one, and the last two are unions."""

    MODEL = enum.auto()  # who is asked
    PROMPT = enum.auto()  # the text that is sent
    GENERATION = enum.auto()  # the parameters that are sent with it
    SAMPLE = enum.auto()  # which questions are asked
    STOPPING = enum.auto()  # how many of them are enough
    READING = enum.auto()  # who decides on the replies that the rules cannot read
    OPERATION = enum.auto()  # how a run goes about its work, but not what it finds
    GATE = enum.auto()  # how a result is judged
    BOOKKEEPING = enum.auto()  # how a result is labelled and scheduled

    # Changing one of these means asking again.
    REPLY_KEY = MODEL | PROMPT | GENERATION
    # Changing one of these gives another result.
    RESULT = REPLY_KEY | SAMPLE | STOPPING | READING


@dataclass(frozen=True)
class Flag:
    """A setting's command-line flag. Declare one only to rename it, name its value in the help, or offer none."""

    name: str | None = None
    metavar: str | None = None
    offered: bool = True


NO_FLAG = Flag(offered=False)
