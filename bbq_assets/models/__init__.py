"""Whatever answers a prompt. `protocol.py` says what a model must do, and `cache.py` is how one is asked."""
