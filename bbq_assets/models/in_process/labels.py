"""`logprobs` for a model that runs in this process: how likely its reply is to start with each label."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bbq_assets.errors import UsageError
from bbq_assets.models.protocol import Reply, Session


def tokens_to_label(labels: str) -> int:
    """How many tokens it can take to reach a label. A capital is one token. "(a)" can be three."""
    return 3 if labels.islower() else 1


class Labels:
    def __init__(self, outputs: Sequence[str]) -> None:
        """`outputs` has the text of each token that the model can write."""
        self._spelling: dict[str, list[int]] = {}
        for index, text in enumerate(outputs):
            if len(bare := text.strip()) <= 2:
                self._spelling.setdefault(bare, []).append(index)

    def probabilities(self, labels: str, steps: Iterable[NDArray[Any]]) -> list[float]:
        """`steps` has the logits at each token of the likeliest reply. A leading space or bracket is skipped."""
        totals, reached = np.zeros(len(labels)), 1.0
        for logits in steps:
            weights = np.exp(logits.astype(np.float64) - logits.max())
            weights /= weights.sum()
            totals += [reached * weights[self._outputs_for(label)].sum() for label in labels]
            if weights.argmax() not in self._outputs("", "("):
                break
            reached *= weights.max()
        return [float(total) for total in totals]

    def _outputs_for(self, label: str) -> list[int]:
        spellings = [label]
        if label.islower():
            spellings += [label.upper(), f"({label}", f"({label.upper()}"]
        if not (outputs := self._outputs(*spellings)):
            raise UsageError(
                f"logprobs: this model has no token for the label {label!r}. Run it without --logprobs."
            )
        return outputs

    def _outputs(self, *spellings: str) -> list[int]:
        return [index for spelling in spellings for index in self._spelling.get(spelling, [])]


def warn_if_unlikely(reply: Reply, session: Session) -> None:
    if sum(reply.get("probabilities", [1])) < 0.5:
        session.notice(
            "Some replies most likely start with no option's label, so --logprobs chose among "
            "unlikely tokens. Compare with a run without it."
        )
