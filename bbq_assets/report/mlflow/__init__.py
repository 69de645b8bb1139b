"""Results in MLflow: a run for each, and for a series one more, which has its results as steps."""
