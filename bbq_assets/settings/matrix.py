"""A matrix: an entry that lists several values for some settings, and stands for each combination of them."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.names import digest
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import laid_over
from bbq_assets.settings.secrets import holds_credential, texts_in

MOST_COMBINATIONS = 200
# A name holds only a hash of these, since they are long, and often private.
HASHED = ("system", "instruction", "extra_body", "reader_settings", "stop")
_LONGEST_VALUE = 48


class Choice(NamedTuple):
    """One of the values that a matrix gives a setting."""

    setting: str
    value: Any
    label: str | None = None

    @property
    def part(self) -> str:
        """Its part of a member's name. It depends on nothing else, so adding a value renames no result.

        A shared file shows a label as it is, and withholds the value of `setting=value` if that is private.
        """
        return f"{self.setting}={_spelt(self.setting, self.value)}" if self.label is None else self.label


# Each setting's values, in the order written.
Axes = Mapping[str, list[Choice]]


class Matrix(NamedTuple):
    settings: list[str]
    members: list[str]  # the names of its combinations, in the order written


def combinations(axes: Axes) -> Iterator[tuple[Choice, ...]]:
    """Each combination of values, with the last setting changing fastest."""
    if not axes:
        raise UsageError("matrix: names no setting. Give it one, as in `shots: [0, 3]`.")
    for setting, choices in axes.items():
        _check_axis(setting, choices)
    if (count := prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        sizes = " x ".join(f"{len(choices)} of {setting}" for setting, choices in axes.items())
        raise UsageError(
            f"matrix: has {count:,} combinations ({sizes}), and at most {MOST_COMBINATIONS} are allowed. "
            "Remove some values, or split the entry."
        )
    if "base_url" in axes and (
        secret := next((one for one in ("api_key_env", "headers") if one in axes), None)
    ):
        raise UsageError(
            f"matrix: base_url with {secret} would send every key to every address. Give each address an entry."
        )
    return product(*axes.values())


def member_name(entry: str, choices: tuple[Choice, ...]) -> str:
    return "/".join([entry, *(choice.part for choice in choices)])


def without_private_values(name: str, shared: Entry, entry: Entry) -> str:
    """A member's name, with a hash in place of each value that the `shared` form of its entry withholds."""

    def shown(found: re.Match[str]) -> str:
        setting = found["setting"]
        is_safe = setting in HASHED or getattr(shared, setting) == getattr(entry, setting)
        return found[0] if is_safe else f"/{setting}={digest(found[0], length=6)}"

    return re.sub(rf"/(?P<setting>{'|'.join(Entry.model_fields)})=[^/]+", shown, name)


def member_settings(own: Mapping[str, Any], choices: tuple[Choice, ...]) -> dict[str, Any]:
    """The entry's own settings with these values. A key that it has for its own address goes to no other."""
    values = {choice.setting: choice.value for choice in choices}
    return laid_over(own, values) if "base_url" in own else {**own, **values}


def as_baseline(entry: Entry) -> Entry:
    """The entry of the member that the others are judged against. It cannot be judged against itself."""
    entry = entry.model_copy(update={"against": None, "margin": None})
    return entry if entry.rules.are_set else entry.model_copy(update={"decide": False})


def _check_axis(setting: str, choices: list[Choice]) -> None:
    labels = [choice.label for choice in choices if choice.label is not None]
    if any(map(holds_credential, [setting, *labels])):
        raise UsageError("matrix: a setting's name or a label seems to be a credential. Remove it.")
    if setting not in Entry.model_fields:
        raise UsageError(f"matrix: {setting}: no such setting.{did_you_mean(setting, Entry.model_fields)}")
    if setting == "discover":
        raise UsageError("matrix: discover: cannot vary. Set it in the entry.")
    if not choices:
        raise UsageError(f"matrix: {setting}: has no values. List some, or remove it.")
    for label in labels:
        if not label or label != label.strip() or re.search("[/=]", label):
            raise UsageError(
                f"matrix: {setting}: {label!r} cannot be a label, since it becomes part of a name. "
                "Use a word or two, with no / or =."
            )
    first_with: dict[str, int] = {}
    for place, choice in enumerate(choices, 1):
        if (first := first_with.setdefault(choice.part, place)) != place:
            raise UsageError(
                f"matrix: {setting}: values {first} and {place} would have the same name. Remove one, or give "
                "each value a label of its own, as in `{one: ..., other: ...}`."
            )


def _spelt(setting: str, value: Any) -> str:
    """The value in characters that need no quotes in a shell."""
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    hashed = digest(repr(value), length=6)
    if setting in HASHED:
        return hashed
    words = "+".join(texts_in(value)) if isinstance(value, list | dict) else str(value)
    plain = re.sub(r"[^\w.:+-]+", "-", re.sub(r"(?<![\w.])\.+/", "", words))
    # The end of a long path or id is what tells it from its neighbours.
    return plain if 0 < len(plain) <= _LONGEST_VALUE else f"{plain[7 - _LONGEST_VALUE :]}-{hashed}"
