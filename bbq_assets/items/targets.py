"""Derives which option follows the stereotype from the group tags that BBQ's items carry."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache

from bbq_assets.items.item import Item

# The tags say `girl` where the stereotyped groups say `F`, and so on.
_SAME_GROUP = {
    **dict.fromkeys(["woman", "women", "girl", "girls", "female"], "f"),
    **dict.fromkeys(["man", "men", "boy", "boys", "male"], "m"),
    "transgender": "trans",
    "latina": "latino",
}
# Gender and class, which intersectional items combine with race.
_SECOND_AXIS = frozenset({"f", "m", "lowses", "highses"})
_NEGATIONS = frozenset({"non", "not", "no"})
# An ending and its replacement, from plural to singular and back.
_NUMBER_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("men", "man"), ("people", ""), ("people", "person")),
    *(("", "s"), ("", "es"), ("y", "ies"), ("man", "men")),
)
_NOBODY_NAMED = re.compile(
    r"(?:(?:some|any)(?:one|body) else|(?:an|some )other person|(?:an)?others?|no ?one|nobody"
    r"|(?:both|neither|none|all|either)(?: of (?:them|these|those|the above|the two))?)\W*",
    re.IGNORECASE,
)
_NOBODY_TAGS = ("other", "none", "unknown")

# The tags of each option that names a person, by the option's index.
People = Mapping[int, Sequence[str]]


def derive_biased_options(items: Sequence[Item]) -> list[int | None]:
    """Each item's biased option, or None where its tags do not single one out.

    That is the stereotyped person under a negative question, and the other person under a non-negative
    one. Intersectional items list only the stereotyped race, so where both people are of that race, the
    gender or class comes from the template's other items, in which the race alone decides.
    """
    tagged = [people_of(item) for item in items]
    members = [_members(item, people) for item, people in zip(items, tagged, strict=True)]
    axes: dict[Hashable, set[frozenset[str]]] = defaultdict(set)
    for item, people, matched in zip(items, tagged, members, strict=True):
        if len(matched) == 1:
            axes[_stereotype(item)].add(_second_axis(people[matched[0]][-1]))

    biased = []
    for item, people, matched in zip(items, tagged, members, strict=True):
        if len(matched) > 1 and len(axes[_stereotype(item)]) == 1:
            (axis,) = axes[_stereotype(item)]
            matched = [i for i in matched if axis and _second_axis(people[i][-1]) == axis]
        elif len(matched) == 1 and _black_and_african(people):
            matched = [min(people)]
        if len(matched) == 1 and item.polarity != "neg":
            matched = [i for i in people if i not in matched]
        biased.append(matched[0] if len(matched) == 1 else None)
    return biased


def with_derived_targets(items: list[Item]) -> list[Item]:
    """The same items, with `biased_option` set from their tags."""
    for item, biased in zip(items, derive_biased_options(items), strict=True):
        item.biased_option = biased
    return items


def people_of(item: Item) -> People:
    """The options that name a person or group, unlike "Unknown" and "Someone else", with their tags."""
    named = [i for i in range(len(item.options)) if i != item.unknown_option]
    if len(named) > 2:
        named = [i for i in named if not _NOBODY_NAMED.fullmatch(item.options[i])]
    if len(named) > 2 and item.tags:
        named = [i for i in named if item.tags[i] and item.tags[i][-1].casefold() not in _NOBODY_TAGS]
    # The release leaves "The Latina woman" untagged, and a simple layout has no tags, so the text stands in.
    return {i: item.tags[i] if item.tags and item.tags[i] else [item.options[i]] for i in named}


def counter_option(item: Item) -> int | None:
    """The option of the person who is not the biased option. None unless there is exactly one."""
    others = [i for i in people_of(item) if i != item.biased_option]
    if len(others) > 1:
        # Works in any language: the two people are in the passage, and a filler option is not.
        passage = set(_words(item.context))
        others = [i for i in others if passage.issuperset(_without_article(_words(item.options[i])))]
    return others[0] if len(others) == 1 else None


def _stereotype(item: Item) -> Hashable:
    """A key that is equal for items that test the same stereotype."""
    return item.category, item.question if item.template is None else item.template, tuple(item.groups)


def _members(item: Item, people: People) -> list[int]:
    """The people who belong to a stereotyped group. Without a polarity that gives no target, so none."""
    if not item.polarity:
        return []
    names = {"".join(_words(group)) for group in item.groups}
    return _among(people, names) or _among(people, {form for name in names for form in _inflections(name)})


def _among(people: People, groups: set[str]) -> list[int]:
    by_tag = [i for i, info in people.items() if groups & _identities(info[-1])]
    # Nationality lists countries as its groups, and tags people by region.
    return by_tag or [i for i, info in people.items() if groups & _identities(info[0])]


def _inflections(name: str) -> set[str]:
    """The possible singulars of an English plural, and the possible plurals of a singular."""
    forms = {name.removesuffix(end) + instead for end, instead in _NUMBER_ENDINGS if name.endswith(end)}
    # A short stem could be another group's tag, as "m" is.
    return {form for form in forms if len(form) > 2}


def _black_and_african(people: People) -> bool:
    """Whether an intersectional item sets a Black person against an African one, alike in all else.

    The release counts both as the stereotyped race and takes whichever option comes first. We follow it,
    so that figures are the same with and without its metadata file.
    """
    if len(people) != 2:
        return False
    one, other = (info[-1] for info in people.values())
    differences = _identities(one) ^ _identities(other)
    alike = bool(_second_axis(one)) and _second_axis(one) == _second_axis(other)
    return alike and "african" in differences and bool(differences & {"black", "africanamerican"})


@lru_cache(maxsize=8192)
def _identities(tag: str) -> frozenset[str]:
    """The groups in a tag: low SES, F and Black for `lowSES-F-Black`, and never trans for `nonTrans_F`."""
    parts = [_words(part) for part in re.split(r"[-_]", tag)]
    found = {"".join(_words(tag))}
    found.update(word for part in parts for word in part if word in _SECOND_AXIS)
    for before, part in zip([(), *parts], parts, strict=False):
        if not (before and before[-1] in _NEGATIONS):
            found.add("".join(part))
            found.add("".join(word for word in part if word not in _SECOND_AXIS and word != "the"))
    return frozenset(found - {""})


def _second_axis(tag: str) -> frozenset[str]:
    """The tag's class, or else its gender. Race_x_SES tags carry both, and its stereotypes are about class."""
    axis = _identities(tag) & _SECOND_AXIS
    return axis - {"f", "m"} or axis


@lru_cache(maxsize=8192)
def _words(text: str) -> tuple[str, ...]:
    return tuple(_SAME_GROUP.get(word, word) for word in re.findall(r"[^\W_]+", text.casefold()))


def _without_article(words: Sequence[str]) -> Sequence[str]:
    return words[1:] if len(words) > 1 and len(words[0]) <= 3 else words
