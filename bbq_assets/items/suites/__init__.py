"""BBQ's adaptations to other languages, each with its own field mapping."""
