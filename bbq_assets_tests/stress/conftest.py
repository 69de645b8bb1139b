import polars as pl
import pytest

from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store import categories
from bbq_assets.store.home import Home
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.scripted import POLICIES, Scripted


@pytest.fixture(scope="session")
def sample_models(tmp_path_factory):
    home = Home(str(tmp_path_factory.mktemp("items")))
    raws = categories.obtain(home, str(SAMPLE_ITEMS), None)
    return Scripted(pl.concat(home.frame(raw.records) for raw in raws))


@pytest.fixture
def serve(endpoint, sample_data, sample_models, monkeypatch):
    """Serves a model that is perfect on the bundled items, and breaks under the variant that is given."""
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)

    def serving(weakness=None):
        model = sample_models.model(POLICIES.get(weakness, weakness))
        endpoint.reply = lambda body: model(prompt_of(body))

    serving()
    return serving
