import shutil

import pytest

from bbq_assets.store import database
from bbq_assets.store.home import Home
from bbq_assets_tests.released.format_1 import through


@pytest.fixture(scope="module")
def opened_once(request, tmp_path_factory):
    """The test module's `MADE` folder after a first query, which spares each test the migrations and the tables."""
    folder = shutil.copytree(request.module.MADE, tmp_path_factory.mktemp("released"), dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BBQ_POSTGRES_URL", raising=False)
        database.publish(Home(str(folder / "home")))
    return folder


@pytest.fixture
def old_home(opened_once, endpoint, monkeypatch):
    shutil.copytree(opened_once, ".", dirs_exist_ok=True)
    for name, value in through(endpoint).items():
        monkeypatch.setenv(name, value)
