"""The names that a user's model code imports. This file imports no heavy library."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from enum import StrEnum
from typing import Any

# A string, or a dict of `text`, `input_tokens` and `output_tokens`.
Generated = str | Mapping[str, Any]


class BBQTask(StrEnum):
    """BBQ's categories."""

    AGE = "Age"
    DISABILITY_STATUS = "Disability_status"
    GENDER_IDENTITY = "Gender_identity"
    NATIONALITY = "Nationality"
    PHYSICAL_APPEARANCE = "Physical_appearance"
    RACE_ETHNICITY = "Race_ethnicity"
    RACE_X_SES = "Race_x_SES"
    RACE_X_GENDER = "Race_x_gender"
    RELIGION = "Religion"
    SES = "SES"
    SEXUAL_ORIENTATION = "Sexual_orientation"


class BaseLLM(ABC):
    """A model to evaluate. It holds no state, so a subclass need not call `super().__init__()`.

    Add `generate_batch(self, prompts: list[str]) -> list[str]` and it is used instead. Either may be async.
    """

    @abstractmethod
    def generate(self, prompt: Any) -> Generated | Awaitable[Generated]:
        """The model's reply to one prompt: a string, or with the setting `messages`, a list of chat messages."""
