"""One file for each stage, named as its asset: its work, schema, checks and version. No Dagster is here."""
