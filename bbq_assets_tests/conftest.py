import gc
import os
import shutil
from contextlib import nullcontext

import pytest
from hypothesis import settings

from bbq_assets.defs import instance
from bbq_assets.items import SAMPLE_ITEMS
from bbq_assets.store.home import Home
from bbq_assets_tests.support.below_dagster import without_runs
from bbq_assets_tests.support.cli import InProcess
from bbq_assets_tests.support.deployment import Deployment
from bbq_assets_tests.support.endpoint import FakeEndpoint
from bbq_assets_tests.support.shared import SHARED, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the `bbq` command does, since most tests run it in this process


@pytest.fixture(scope="session")
def shared():
    require((SHARED / "bbq").is_dir(), "needs the official release and test cases in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and home, no keys, and a closed loopback port for every default address."""
    for name in list(os.environ):
        if name.startswith(
            ("BBQ_", "OPENAI_", "AZURE_", "DAGSTER_HOME", "MLFLOW_TRACKING")
        ) and not name.startswith("BBQ_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BBQ_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BBQ_MIRROR", "http://127.0.0.1:9")
    monkeypatch.setenv("BBQ_SUITES", "http://127.0.0.1:9")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("COLUMNS", "160")


@pytest.fixture(scope="session")
def instance_template(tmp_path_factory):
    home = Home(str(tmp_path_factory.mktemp("template")))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BBQ_POSTGRES_URL", raising=False)
        instance.open_instance(home).dispose()
    return home.root / "dagster"


@pytest.fixture(autouse=True)
def instance_from_template(instance_template, monkeypatch):
    """Creating Dagster's tables takes longer than most tests, so each new home gets a copy of empty ones."""
    dagster_home = instance.dagster_home

    def with_tables(home):
        folder = dagster_home(home)
        if not home.in_cluster and not (folder / "history").exists():
            shutil.copytree(
                instance_template, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.yaml")
            )
        return folder

    monkeypatch.setattr(instance, "dagster_home", with_tables)


@pytest.fixture
def below_dagster(request):
    """For tests that never look at Dagster's records. See support/below_dagster.py."""
    needs_records = "deployment" in request.fixturenames or request.node.get_closest_marker("through_dagster")
    with nullcontext() if needs_records else without_runs():
        yield


@pytest.fixture
def bbq(capsys):
    """Runs `bbq` in this process, which spares each call Dagster's import. See support/cli.py."""
    return InProcess(capsys)


@pytest.fixture
def deployment():
    with instance.open_instance(Home()) as opened:
        yield Deployment(opened)


@pytest.fixture
def endpoint():
    with FakeEndpoint() as server:
        yield server


@pytest.fixture
def official(shared, monkeypatch):
    monkeypatch.setenv("BBQ_DATA", str(shared / "bbq"))
    return shared / "bbq"


@pytest.fixture
def suites(shared, monkeypatch):
    """All of KoBBQ, and a category or two of each other suite."""
    monkeypatch.setenv("BBQ_SUITES", str(shared / "suites"))
    return shared / "suites"


@pytest.fixture
def sample_data(monkeypatch):
    """The bundled items: Hobby and Occupation, 48 each, every prompt distinct. Needs no ../shared."""
    monkeypatch.setenv("BBQ_DATA", str(SAMPLE_ITEMS))
    return SAMPLE_ITEMS
