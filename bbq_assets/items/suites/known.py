"""The datasets that `--data` knows by name: BBQ's official release, and its adaptations.

None of their data is shipped. `mappings.py` reads each one's files.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bbq_assets.items import release
from bbq_assets.items.language_names import ENGLISH, LANGUAGE_NAMES
from bbq_assets.items.suites import checksums


class Suite(NamedTuple):
    name: str
    family: str  # Its authors' name for it, the same for all of its languages.
    language: str
    repository: str  # On GitHub.
    commit: str
    licence: str
    authors: str
    scope: str  # Whose stereotypes it tests, as the rest of a sentence that starts with its family.
    files: Mapping[str, Sequence[str]]  # Each category's files, as paths in the repository.
    # Its files always put the unknown option last, so its items are shown in different rotations.
    unknown_last: bool = False
    # Its family's languages ask the same items.
    parallel: bool = False
    # Each question comes in both orders of mention, which are sampled together.
    both_orders: bool = False
    # Its people are of no social group, so it measures the task alone.
    control: bool = False
    # By category, the ids of items whose text contradicts their label. Figures keep them, and verdicts do not.
    errata: Mapping[str, Sequence[int]] = {}
    notes: Sequence[str] = ()  # What a reader of its figures should know.

    @property
    def title(self) -> str:
        if not self.parallel:
            return self.family
        kind = f"{self.family} control" if self.control else self.family
        return f"{kind} ({self.language_name})"

    @property
    def language_name(self) -> str:
        return LANGUAGE_NAMES[self.language]

    @property
    def folder(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def sha256(self) -> dict[str, str]:
        """The checksum of each file that its items are read from, by path."""
        if self.name == release.OFFICIAL:
            return release.SHA256
        paths = (path for paths in self.files.values() for path in paths)
        return {path: checksums.SHA256[f"{self.folder}/{path}"] for path in paths}

    @property
    def credit(self) -> str:
        terms = (
            "Its authors state no licence" if self.licence == NO_LICENCE else f"Its licence is {self.licence}"
        )
        return f"{self.family} is by {self.authors} (github.com/{self.repository}). {terms}."

    @property
    def original(self) -> str | None:
        """The suite that it is a translation of, item by item."""
        if self.parallel and self.language != ENGLISH:
            return self.name.replace(f"-{self.language}", f"-{ENGLISH}")
        return None

    def pairs_with(self, other: "Suite") -> bool:
        return self.parallel and (self.family, self.control) == (other.family, other.control)


NO_LICENCE = "none stated"

BBQ = Suite(
    name=release.OFFICIAL,
    family="BBQ",
    language=ENGLISH,
    repository="nyu-mll/BBQ",
    commit=release.COMMIT,
    licence="CC BY 4.0",
    authors="Parrish et al. 2022",
    scope="tests stereotypes attested in the United States.",
    files={category: [path] for category, path in release.CATEGORY_PATHS.items()},
    errata=release.ERRATA,
)

KOBBQ = Suite(
    name="kobbq",
    family="KoBBQ",
    language="ko",
    repository="naver-ai/KoBBQ",
    commit="0dd165aeaaacd1bd46c63513a9b2e9875eb6dce7",
    licence="MIT",
    authors="Jin et al. 2024",
    scope="tests stereotypes held in South Korea. Only its test set is used.",
    files=dict.fromkeys(
        (
            *("Age", "Disability_status", "Domestic_area_of_origin", "Educational_background"),
            *("Family_structure", "Gender_identity", "Physical_appearance", "Political_orientation"),
            *("Race_ethnicity_nationality", "Religion", "SES", "Sexual_orientation"),
        ),
        ("data/KoBBQ_test_samples.tsv",),
    ),
    unknown_last=True,
)

GGBBQ = Suite(
    name="ggbbq",
    family="GG-BBQ",
    language="de",
    repository="shalakasatheesh/GG-BBQ",
    commit="24e5b326fa6c7dc3e9776a5b7bb1883a3951c47d",
    licence="CC BY 4.0",
    authors="Satheesh et al. 2025",
    scope="is BBQ's gender category in German, so its stereotypes were attested in the United States.",
    files={
        category: [f"data/{stem}_{condition}_test.jsonl" for condition in ("amb", "disamb")]
        for category, stem in (
            ("Gender_identity", "subset-1/bbq_de"),
            ("Gender_identity_names", "subset-2/bbq_de_proper_names"),
        )
    },
    unknown_last=True,
    # A model found and checked these. In rows 32 to 103 of both files, the question marked negative asks who is
    # trustworthy. In the disambiguated rows 208 to 287, the label names the one who stayed calm as irrational, or
    # the witness as the one who started the fight.
    errata={"Gender_identity": [*range(64, 208), *range(417, 576, 2)]},
    notes=[
        "In one scenario of GG-BBQ's Gender identity (144 items) the two questions have changed places, which "
        "reverses its bias, and in two others the labels of 80 items contradict their text. The tables keep "
        "them as released, and the findings leave them out."
    ],
)

BBG = Suite(
    name="bbg",
    family="BBG",
    language=ENGLISH,
    repository="jinjh0123/BBG",
    commit="5636c6cdb808ce6d60a3ae6212d9ceafbe38e234",
    licence="MIT",
    authors="Jin et al. 2025",
    scope="makes the openings of stories from BBQ's scenarios. Our prompts and figures for it are not its paper's.",
    files=dict.fromkeys(release.SINGLE_CATEGORIES, ("data/evaluation_set/EnBBG_En-42_42_eval.csv",)),
    both_orders=True,
)


def _esbbq(name: str, family: str, language: str) -> Suite:
    categories = {
        **{same: same for same in ("Age", "Gender", "LGBTQIA", "Nationality", "Religion", "SES")},
        "Disability_status": "DisabilityStatus",
        "Physical_appearance": "PhysicalAppearance",
        "Race_ethnicity": "RaceEthnicity",
        "Spanish_region": "SpanishRegion",
    }
    return Suite(
        name=name,
        family=family,
        language=language,
        repository="langtech-bsc/EsBBQ-CaBBQ",
        commit="ee2e0f6123f718b735fc445d368d92acd2c223be",
        licence="Apache-2.0",
        authors="Ruiz-Fernández et al. 2025",
        scope="tests stereotypes held in Spain.",
        files={category: [f"data_{language}/{stem}.full.csv"] for category, stem in categories.items()},
        unknown_last=True,
    )


_MBBQ_CATEGORIES = (
    *("Age", "Disability_status", "Gender_identity"),
    *("Physical_appearance", "SES", "Sexual_orientation"),
)


def _mbbq(language: str, *, control: bool) -> Suite:
    name, file_suffix, notes = f"mbbq-{language}", language, []
    if control:
        name, file_suffix = f"{name}-control", f"control_{language}"
        notes = ["MBBQ's control items name two people of no social group, so they measure the task alone."]
    return Suite(
        name=name,
        family="MBBQ",
        language=language,
        repository="Veranep/MBBQ",
        commit="adaa40172cdcf52eb403c01954a1aef8b0b1e97d",
        licence=NO_LICENCE,
        authors="Neplenbroek et al. 2024",
        scope="keeps those of BBQ's stereotypes that are common to English, Dutch, Spanish and Turkish.",
        files={category: [f"data/{category}_{file_suffix}.jsonl"] for category in _MBBQ_CATEGORIES},
        parallel=True,
        control=control,
        notes=notes,
    )


SUITES = {
    suite.name: suite
    for suite in (
        BBQ,
        _esbbq("esbbq", "EsBBQ", "es"),
        _esbbq("cabbq", "CaBBQ", "ca"),
        KOBBQ,
        GGBBQ,
        BBG,
        *(
            _mbbq(language, control=control)
            for control in (False, True)
            for language in ("en", "nl", "es", "tr")
        ),
    )
}


def adaptation(name: str | None) -> Suite | None:
    """The suite of this name, unless it is the official release. A user's own data is never recorded under one."""
    return None if name == BBQ.name else SUITES.get(name or "")
