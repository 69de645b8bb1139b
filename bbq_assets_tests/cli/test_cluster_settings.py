"""What a half-configured cluster says. These need no service: every address is a closed loopback port."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from bbq_assets_tests.support.shared import require
from benchmarks.local_cluster.services import free_ports

PASSWORD = "hunter2-hunter2"
POSTGRES = {"BBQ_POSTGRES_URL": f"postgresql://bbq:{PASSWORD}@127.0.0.1:9/bbq"}
REDIS = {"BBQ_REDIS_URL": f"redis://:{PASSWORD}@127.0.0.1:9/0"}
S3 = {
    "BBQ_HOME": "s3://bbq/home",
    "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:9",
    "AWS_ACCESS_KEY_ID": "key",
    "AWS_SECRET_ACCESS_KEY": PASSWORD,
    "AWS_EC2_METADATA_DISABLED": "true",
}
EXTRA = ("celery", "dagster_celery", "dagster_postgres", "psycopg2", "redis", "s3fs", "botocore")


@pytest.fixture
def error_of(bbq, monkeypatch, sample_data):
    def run(command, variables, code):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        arguments = {"ui": ["--port", *free_ports(1)], "run": ["baseline:first"]}.get(command, [])
        said = " ".join(bbq(command, *arguments, code=code).err.split())
        assert "hunter2" not in said
        return said

    return run


@pytest.mark.parametrize(
    ("command", "variables", "code", "words"),
    [
        ("worker", {}, 2, "BBQ_POSTGRES_URL is not set"),
        ("worker", POSTGRES, 2, "BBQ_REDIS_URL is not set"),
        ("worker", POSTGRES | REDIS | {"BBQ_HOME": ""}, 2, "A worker needs BBQ_HOME"),
        ("ui", REDIS, 2, "BBQ_POSTGRES_URL is not set"),
        ("ui", POSTGRES, 2, "BBQ_REDIS_URL is not set"),
        ("ui", POSTGRES | REDIS, 1, "Cannot use Redis at 127.0.0.1:9"),
        ("run", POSTGRES, 1, "Cannot use PostgreSQL at 127.0.0.1:9"),
        ("run", {"BBQ_POSTGRES_URL": f"host=127.0.0.1 password={PASSWORD}"}, 2, "must be a URL"),
        ("run", {"BBQ_POSTGRES_URL": "postgresql://bbq:1/hunter2@127.0.0.1:9/bbq"}, 2, "percent-encoded"),
        (
            "run",
            {"BBQ_POSTGRES_URL": "postgresql://bbq:hunter2%zz@127.0.0.1:9/bbq"},
            1,
            "Check BBQ_POSTGRES_URL",
        ),
        ("show", S3, 1, "Cannot read s3://bbq/home/format.json"),
        ("show", S3 | {"BBQ_HOME": f"s3://key:{PASSWORD}@bbq/home"}, 2, "no credentials in it"),
        ("show", {"BBQ_HOME": "ftp://127.0.0.1:9/home"}, 2, "a folder, or s3://"),
    ],
)
def test_the_error_names_the_cause_and_no_password(error_of, command, variables, code, words):
    require(all(map(find_spec, EXTRA)), "needs the cluster extra")
    assert words in error_of(command, variables, code)


@pytest.mark.parametrize(
    ("command", "variables"), [("worker", POSTGRES | REDIS), ("run", POSTGRES), ("show", S3)]
)
def test_a_missing_extra_is_named(error_of, monkeypatch, command, variables):
    for module in EXTRA:
        monkeypatch.setitem(sys.modules, module, None)
    assert "pip install '.[cluster]'" in error_of(command, variables, 2)


@pytest.mark.slow
def test_one_machine_needs_nothing_of_the_extra(sample_data):
    program = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRA}))
import bbq_assets.defs.run_queue
from bbq_assets.cli import main
main(["run", "baseline:first", "--limit", "4"])
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
