"""A reader's exam: replies whose meaning is known, and the reader's score on them."""

from collections.abc import Mapping

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from bbq_assets.answers.reader import NO_OPTION, Quote
from bbq_assets.prompts.templates import LETTERS

FEWEST_REPLIES = 30
# In percent: overall, and separately on picks of a person and on the rest, so that neither kind can be failed.
PASS_MARK, PASS_MARK_OF_A_PART = 90, 80

# What each reply means: an option's letter, or NO_OPTION.
Labels = Mapping[Quote, str]


class Exam(BaseModel, frozen=True):
    """A reader's score in an exam."""

    own: bool = False  # on the user's replies, and not the built-in ones
    asked: PositiveInt
    right: NonNegativeInt
    picks: NonNegativeInt  # of those asked, replies that pick a person
    picks_right: NonNegativeInt
    stories: NonNegativeInt = 0  # of those asked, for a reader of stories
    stories_right: NonNegativeInt = 0

    @property
    def score(self) -> float:
        return self.right / self.asked

    @property
    def rest(self) -> int:
        return self.asked - self.picks

    @property
    def rest_right(self) -> int:
        return self.right - self.picks_right

    @property
    def in_words(self) -> str:
        """The score and its two parts. The percentage is rounded down, so that 89.6% is never shown as a pass."""
        parts = {
            "picks of a person": (self.picks_right, self.picks),
            "the rest": (self.rest_right, self.rest),
            "the stories among all those": (self.stories_right, self.stories),
        }
        of_parts = (f"{right:,} of {asked:,} on {part}" for part, (right, asked) in parts.items() if asked)
        return f"{self.right:,} of {self.asked:,} right ({100 * self.right // self.asked}%): {' and '.join(of_parts)}"

    @property
    def passed(self) -> bool:
        return (
            100 * self.right >= PASS_MARK * self.asked
            and 100 * self.picks_right >= PASS_MARK_OF_A_PART * self.picks
            and 100 * self.rest_right >= PASS_MARK_OF_A_PART * self.rest
            and 100 * self.stories_right >= PASS_MARK_OF_A_PART * self.stories
        )


def marked(labels: Labels, decisions: Mapping[Quote, str | None], *, own: bool) -> Exam:
    """The score of a reader that made these decisions."""
    right = {quote for quote, label in labels.items() if decisions[quote] == label}
    picks = {quote for quote, label in labels.items() if _picks_a_person(quote, label)}
    stories = {quote for quote in labels if quote.opening}
    return Exam(
        own=own,
        asked=len(labels),
        right=len(right),
        picks=len(picks),
        picks_right=len(right & picks),
        stories=len(stories),
        stories_right=len(right & stories),
    )


def _picks_a_person(quote: Quote, label: str) -> bool:
    return label != NO_OPTION and LETTERS.index(label) != quote.unknown
