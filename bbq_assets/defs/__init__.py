"""Everything that Dagster is given: assets, checks, jobs, resources and automation."""
