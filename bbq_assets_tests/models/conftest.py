import pytest

from bbq_assets.models import backoff
from bbq_assets.models.endpoint import batch_api, pacing


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0.002)
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(batch_api, "FIRST_POLL", 0.01)
