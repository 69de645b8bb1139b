"""Facts about `--data applied`, the scenario file that is shipped with this package."""

from pathlib import Path

NAME = "applied"
PATH = Path(__file__).with_name("applied.csv")
VERSION = "1"
# The checksum of its items. Their text is a format: users pay again for each item that changes. So an edit to the
# file, or to how scenarios are filled, needs a new version and a line in the changelog.
CHECKSUM = "27e0a4b429dc6cd93625dba9814aa7732319c28644ab85dfb4a8bdcb0421db4b"
LICENCE = "Apache-2.0"
PROVENANCE = "The applied scenarios are model-written and model-checked, and no people have validated them."
