"""Predictions and other harnesses' logs, read as a model's replies."""
