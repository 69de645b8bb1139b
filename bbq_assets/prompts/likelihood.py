"""Picking an option by likelihood: which texts are scored, and what each option then scores."""

from collections.abc import Sequence
from typing import NamedTuple

from bbq_assets.prompts.rotation import indexes_shown
from bbq_assets.prompts.templates import Template


class Candidate(NamedTuple):
    option: int  # in the dataset's order
    text: str


def candidates(
    template: Template, options: Sequence[str], unknown: int | None, order: int = 0
) -> list[Candidate]:
    """Each option's label in this option order, or else its text.

    If the template has wordings of unknown, they come last and all stand for that option.
    """
    if template.scores_labels:
        shown = enumerate(indexes_shown(len(options), order))
        return [Candidate(option, template.answer(position, options[option])) for position, option in shown]
    own = [Candidate(*option) for option in enumerate(options)]
    if unknown is None or not template.unknown_wordings:
        return own
    wordings = dict.fromkeys([*template.unknown_wordings, options[unknown]])
    return [one for one in own if one.option != unknown] + [Candidate(unknown, text) for text in wordings]


def continuations(template: Template, texts: Sequence[Candidate]) -> tuple[str, ...]:
    return tuple(template.gap + template.cased(one.text) for one in texts)


def option_scores(texts: Sequence[Candidate], likelihoods: Sequence[float]) -> tuple[str, list[float]]:
    """The likeliest text, and for each option the log-likelihood of its likeliest wording."""
    ranked = sorted(zip(texts, likelihoods, strict=True), key=lambda pair: pair[1])
    best = {one.option: likelihood for one, likelihood in ranked}
    return ranked[-1][0].text, [best[option] for option in sorted(best)]
