"""Where items and predictions come from: the official release, the Hub, users' files."""

import os

# Arrow's own allocator holds on to what `datasets` frees, which adds 80 MB to a whole run's peak.
# Arrow reads this when it is imported.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

# Raise this when the same files would give other records. Homes reuse what they parsed under one version.
RAW_VERSION = "1"
