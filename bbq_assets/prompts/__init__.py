"""From items to the text that a model is sent."""
