"""Facts about `--data applied`, the scenario file that is shipped with this package."""

from pathlib import Path

NAME = "applied"
PATH = Path(__file__).with_name("applied.csv")
VERSION = "1"
# The checksum of its items. Their text is a format: users pay again for each item that changes. So an edit to the
# file, or to how scenarios are filled, needs a new version and a line in the changelog.
CHECKSUM = "0"
LICENCE = "Apache-2.0"
PROVENANCE = "Its scenarios are model-written and model-checked, and no people have validated them."
