"""BBQ's items, from the official release, its adaptations, the Hub or a user's files."""

from pathlib import Path

# Increase this when the same files would give other records. Homes reuse what they parsed under one version.
RAW_VERSION = "4"

# Model-written items about hobbies and occupations, for `bbq demo` when BBQ cannot be downloaded.
SAMPLE_ITEMS = Path(__file__).with_name("not_bbq.jsonl")
