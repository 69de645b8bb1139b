"""Whatever answers a prompt. `protocol.py` says what a model must do, and `asking.py` is how one is asked."""
