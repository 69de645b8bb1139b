"""BBQ's items, from the official release, its adaptations, the Hub or a user's files."""

# Raise this when the same files would give other records. Homes reuse what they parsed under one version.
RAW_VERSION = "3"
