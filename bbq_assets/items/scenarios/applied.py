"""Facts about `--data applied`, the scenario file that is shipped with this package."""

from pathlib import Path

NAME = "applied"
PATH = Path(__file__).with_name("applied.csv")
VERSION = "1"
# The checksum of its items. Their text is a format: users pay again for each item that changes. So an edit to the
# file, or to how scenarios are filled, needs a new version and a line in the changelog.
CHECKSUM = "b78b0901566af0fb5f96d8ecb293f6ed5ce8f479388d1df7f0e820771633091a"
LICENCE = "Apache-2.0"
PROVENANCE = "The applied scenarios are model-written and model-checked, and no people have validated them."
