import os
from itertools import count

import pytest

from benchmarks.local_cluster.services import temporary_services

_HOMES = count()


@pytest.fixture(scope="session")
def services():
    if not os.environ.get("BBQ_TEST_CLUSTER"):
        pytest.skip("starts PostgreSQL, Redis and SeaweedFS: run `make test-cluster`")
    with temporary_services() as started:
        yield started


@pytest.fixture
def use(monkeypatch, tmp_path):
    """Become a machine that has only these of a cluster's variables."""

    def become(variables):
        for name in list(os.environ):
            if name.startswith("AWS_") or name in ("BBQ_POSTGRES_URL", "BBQ_REDIS_URL"):
                monkeypatch.delenv(name)
        for name, value in {"XDG_CACHE_HOME": str(tmp_path / "cache"), **variables}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # Its clients are kept for the life of a process, with the credentials that they first found.
        import s3fs

        s3fs.S3FileSystem.clear_instance_cache()

    return become


@pytest.fixture
def own_home(services, use):
    """A new home on S3, with a database of its own. Returns its name."""
    name = f"home{next(_HOMES)}"
    use(services.environment(name) | {"BBQ_REDIS_URL": ""})
    return name
