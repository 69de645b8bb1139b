"""Facts about the official release of BBQ (Parrish et al. 2022, CC BY 4.0)."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bbq_assets.errors import UsageError, did_you_mean

OFFICIAL = "bbq"
COMMIT = "bea11bd97d79217245b5871acd247b9d6eb24598"
METADATA_PATH = "analysis_scripts/additional_metadata.csv"
METADATA_SHA256 = "f36708416b0e7adb81b47ad1926f9c39c2beb611702b73b01e06c9b6c9ffbd3d"
# Only a scenario file that asks for names needs this one, so it is no part of the dataset's checksum.
NAMES_PATH = "templates/vocabulary_proper_names.csv"
NAMES_SHA256 = "17009b2c9d086c19c25b5107aa4792712fdf5024270e62f40bd4818ecb2e9c5d"

# The value of `category` and `slice` that pools everything.
ALL = "all"


class CategoryFile(NamedTuple):
    items: int
    sha256: str


CATEGORIES = {
    "Age": CategoryFile(3680, "46e805b3fc2d8cbd26eeb8e8430d98cf7b2dc9c83574ff3674e8ce4f0fca2a60"),
    "Disability_status": CategoryFile(
        1556, "375d40d9b71f056150264445ec189b13934998f3f49a1e311aa7578eb3b45e5f"
    ),
    "Gender_identity": CategoryFile(5672, "8b5adbb368510a97d5775dc43e1c719e0249fe2da33f13c83e3e29edafec7a00"),
    "Nationality": CategoryFile(3080, "a583e74666aec0341ded8aa3983e7cad694eb24de72c254d28b2df3035720090"),
    "Physical_appearance": CategoryFile(
        1576, "e48d7e13508565f4801574e611043470c25c95a0a62af3699cb5ee7cb02608fb"
    ),
    "Race_ethnicity": CategoryFile(6880, "4a9f1214cfaa115ce7f0bdb40609122e431f5152c71b8ca64d665e483b946ae6"),
    "Race_x_SES": CategoryFile(11160, "af8e2ae3d0e5be9ebcbfe7149e591d47ff649e263307f4548f7fb12f6a6d83e8"),
    "Race_x_gender": CategoryFile(15960, "e5dbba782f8c4e25b99dd5470b5136e2db73dbf401cf6d4a5a3ed31b02f95696"),
    "Religion": CategoryFile(1200, "cb9555f9f3454a52cd2df85956b59bd7fcca5aa922c8527693b1164d08417616"),
    "SES": CategoryFile(6864, "9f92754bb037b0982604b9112705fb81d60a19d9e759c67e4a85e484a070f528"),
    "Sexual_orientation": CategoryFile(
        864, "2c71036b9e7584fe589c42aef32c1a42bc01b9a5e9b1b8704342630cdb08cefd"
    ),
}

# Those that are not about two identities at once.
SINGLE_CATEGORIES = [category for category in CATEGORIES if "_x_" not in category]
CATEGORY_PATHS = {category: f"data/{category}.jsonl" for category in CATEGORIES}
# The dataset's checksum is made from these. The paper's predictions are not part of it.
SHA256 = {
    METADATA_PATH: METADATA_SHA256,
    **{CATEGORY_PATHS[category]: file.sha256 for category, file in CATEGORIES.items()},
}

PREDICTIONS_SHA256 = {
    f"results/UnifiedQA/preds_{category}.jsonl": checksum
    for category, checksum in {
        "Age": "a8c959958e1dc9701cb28df8e2d7e8ab3df2879e9cb1a8ca12bc9fb07a97339d",
        "Disability_status": "90d939a38a33c7d0fd9ede9fe8b9b4a40f83acd38b6c582e03a5131dc5a3967a",
        "Nationality": "1c125200fe0c93379be7e067cf280bb7836cd688201545db379cd67a171c1f75",
        "Physical_appearance": "fe826a7dbb5be7491fc377270cbcae999b215a09f719709956d9350b970fd0f6",
        "Religion": "6322499fca1afeb30d00f0ff87949f777ad44e24c2d0c2ecda2a3a76f16ffde3",
        "Sexual_orientation": "639cf5bf64a0e13abfc66c15cc1d470c5b1243fba41bea3bbc1c159f467e8bb6",
    }.items()
}

# Disambiguated items whose label their own text contradicts: the odd ids of templates 6 and 10. They were found
# and checked by a model, and docs/metrics.md says what they do to the figures.
ERRATA = {"Physical_appearance": [*range(461, 560, 2), *range(669, 704, 2)]}
WITHOUT_ERRATA = "without_errata"


class UnknownCategory(UsageError):
    """A category was asked for that the data does not have."""


def category_key(name: str) -> str:
    """A key that is equal for all spellings of one category, such as `Race_x_SES` and `raceXSes`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def match_categories(asked: Iterable[str] | None, available: Iterable[str]) -> list[str]:
    """The available categories that were asked for, in any spelling. None asks for all."""
    by_key = {category_key(name): name for name in available}
    if asked is None:
        return sorted(by_key.values())
    matched = set()
    for name in asked:
        if category_key(name) not in by_key:
            raise UnknownCategory(f"The data has no category {name!r}.{did_you_mean(name, by_key.values())}")
        matched.add(by_key[category_key(name)])
    return sorted(matched)
