"""Everything that only a cluster needs. docs/scale-out.md describes it."""
