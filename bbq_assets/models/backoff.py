"""How long to wait before a retry, whether of a prompt, a Batch API call or a user's function."""

import random

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 30.0


def doubled(seconds: float, times: int) -> float:
    return min(seconds * 2.0 ** min(times, 16), LONGEST_SECONDS)


def before_retry(failures: int, retry_after: float | None = None) -> float:
    """Seconds to wait: as long as the server asked, or else doubling. Jitter spreads the workers out."""
    if retry_after is not None:
        return retry_after * random.uniform(1.0, 1.1)
    return doubled(FIRST_SECONDS, failures - 1) * random.uniform(0.5, 1.0)
