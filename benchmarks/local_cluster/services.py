"""PostgreSQL, Redis and SeaweedFS from conda-forge, on loopback, with their state in one folder."""

import json
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

HOST = "127.0.0.1"
PACKAGES = ("postgresql=18", "redis-server=8", "seaweedfs=4.18")
_WEED_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class StackError(Exception):
    pass


def install(packages=PACKAGES, tools=None):
    """The prefix that holds the programs."""
    tools = Path(tools or os.environ.get("BBQ_TOOLS") or Path.home() / ".cache/bbq-assets/tools").absolute()
    prefix = tools / "-".join(packages).replace("=", "")
    tools.mkdir(parents=True, exist_ok=True)
    with FileLock(tools / "cluster.lock"):
        # A conda prefix cannot be renamed into place, so a marker tells a whole one from an interrupted one.
        if not (prefix / ".installed").exists():
            if not shutil.which("micromamba"):
                raise StackError("Installing PostgreSQL, Redis and SeaweedFS needs micromamba on the PATH.")
            print(f"Installing {', '.join(packages)} in {prefix}.", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
            channel = ["--override-channels", "--channel", "conda-forge"]
            if subprocess.run([*create, *channel, *packages], stdout=subprocess.DEVNULL).returncode:
                raise StackError("micromamba could not install the services.")
            (prefix / ".installed").touch()
    return prefix


def free_ports(count):
    """Below the range that outgoing connections take theirs from, so none is taken before it is used."""
    ports = []
    while len(ports) < count:
        port = random.SystemRandom().randrange(20_000, 30_000)
        with suppress(OSError), socket.create_server((HOST, port)):
            ports = list({*ports, port})
    return ports


class Process:
    """A program in a process group of its own, which logs to a file."""

    def __init__(self, name, command, logs, stop_with=signal.SIGTERM, grace=30, **options):
        self.name, self.log = name, logs / f"{name}.log"
        self._stop_with, self._grace = stop_with, grace
        logs.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )

    def check(self):
        if self.popen.poll() is not None:
            raise StackError(f"{self.name} has stopped. {self._tail()}")

    def wait_until(self, ready, seconds=180, pause=0.2):
        deadline = time.monotonic() + seconds
        while True:
            self.check()
            try:
                if ready():
                    return
                why = ""
            except Exception as error:  # whatever a client raises while its server starts
                why = f": {error}"
            if time.monotonic() > deadline:
                raise StackError(f"{self.name} is not ready after {seconds} s{why}. {self._tail()}")
            time.sleep(pause)

    def stop(self):
        self.popen.send_signal(self._stop_with)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(self._grace)
        self.kill()

    def kill(self):
        """With all its children and no warning, as when a machine loses power."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()

    def _tail(self):
        return f"{self.log} ends:\n{self.log.read_text(errors='replace')[-3000:]}"


class Services:
    """Ports and passwords are drawn once for a folder, so it can be stopped and started again."""

    def __init__(self, folder):
        self.folder = Path(folder).absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        state = self.folder / "services.json"
        if not state.exists():
            names = ["postgres", "redis", *_WEED_PORTS]
            drawn = {
                "ports": dict(zip(names, free_ports(len(names)), strict=True)),
                "passwords": {
                    name: secrets.token_hex(16) for name in ("postgres", "redis", "writer", "reader")
                },
            }
            write_private(state, json.dumps(drawn))
        self.ports, self.passwords = json.loads(state.read_text()).values()
        self.processes = {}

    def __enter__(self):
        self._prefix = install()
        with ExitStack() as starting:
            self._running = starting
            for name, port in self.ports.items():
                try:
                    socket.create_server((HOST, port)).close()
                except OSError:
                    raise StackError(
                        f"Port {port} ({name}) is taken. Is {self.folder} running already?"
                    ) from None
            self._start_seaweedfs()
            self._start_redis()
            self._start_postgres()
            self.processes["redis"].wait_until(lambda: self.redis().ping())
            self.processes["postgres"].wait_until(lambda: self.sql("SELECT 1"))
            self.processes["seaweedfs"].wait_until(self._bucket_takes_writes)
            self._running = starting.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def restart_redis(self):
        self.processes["redis"].stop()
        self._start_redis()
        self.processes["redis"].wait_until(lambda: self.redis().ping())

    def reader_environment(self, home="home", key="reader"):
        """What a laptop needs. The `reader` key cannot write."""
        return {
            "BBQ_HOME": f"s3://bbq/{home}",
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{self.ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": self.passwords[key],
            "AWS_SESSION_TOKEN": "",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": ",".join(
                filter(None, [HOST, os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
            ),
        }

    def environment(self, home="home", redis_database=0):
        """What the UI and the workers need. Each home has a database of its own."""
        if not self.sql("SELECT 1 FROM pg_database WHERE datname = %s", home):
            self.sql(f'CREATE DATABASE "{home}"')
        return self.reader_environment(home, "writer") | {
            "BBQ_POSTGRES_URL": self._postgres_url(home),
            "BBQ_REDIS_URL": self._redis_url(redis_database),
        }

    def sql(self, statement, *values):
        import psycopg2

        connection = psycopg2.connect(self._postgres_url("postgres"))
        try:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, values)
            return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()

    def dump(self, database):
        address = ["-h", HOST, "-p", str(self.ports["postgres"])]
        command = [self._prefix / "bin/pg_dump", *address, "-U", "bbq", database]
        return subprocess.check_output(command, env={"PGPASSWORD": self.passwords["postgres"]})

    def redis(self, database=0):
        import redis

        return redis.Redis.from_url(self._redis_url(database))

    def _postgres_url(self, database):
        return f"postgresql://bbq:{self.passwords['postgres']}@{HOST}:{self.ports['postgres']}/{database}"

    def _redis_url(self, database):
        return f"redis://:{self.passwords['redis']}@{HOST}:{self.ports['redis']}/{database}"

    def _start(self, name, command, **options):
        self.processes[name] = Process(name, command, self.folder / "logs", **options)
        self._running.callback(self.processes[name].stop)

    def _own_folder(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def _start_redis(self):
        folder = self._own_folder("redis")
        settings = {"bind": HOST, "port": self.ports["redis"], "requirepass": self.passwords["redis"]}
        lines = [f"{name} {value}\n" for name, value in (settings | {"appendonly": "yes"}).items()]
        write_private(folder / "redis.conf", "".join(lines))
        self._start("redis", [self._prefix / "bin/redis-server", "./redis.conf"], cwd=folder)

    def _start_seaweedfs(self):
        folder = self._own_folder("seaweedfs")
        identities = [
            {
                "name": key,
                "credentials": [{"accessKey": key, "secretKey": self.passwords[key]}],
                "actions": may,
            }
            for key, may in (("writer", ["Admin", "Read", "List", "Write"]), ("reader", ["Read", "List"]))
        ]
        write_private(folder / "s3.json", json.dumps({"identities": identities}))
        flags = {
            **{name: self.ports[name] for name in _WEED_PORTS},
            **{"dir": ".", "ip": HOST, "ip.bind": HOST, "master.telemetry": "false", "master.peers": "none"},
            **{"master.volumeSizeLimitMB": 1024, "volume.max": 100, "volume.preStopSeconds": 0},
            **{"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "s3.iam": "false"},
            **{"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"},
        }
        command = [
            self._prefix / "bin/weed",
            "server",
            *(f"-{name}={value}" for name, value in flags.items()),
        ]
        # It would take any AWS key in the environment as one more administrator.
        environment = {"PATH": os.environ["PATH"]}
        # What it has acknowledged is on disk, and its parts wait half a minute for each other to stop.
        self._start("seaweedfs", command, cwd=folder, env=environment, grace=2)

    def _bucket_takes_writes(self):
        from botocore.config import Config
        from botocore.session import Session

        socket.create_connection((HOST, self.ports["s3.port"])).close()
        client = Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{HOST}:{self.ports['s3.port']}",
            aws_access_key_id="writer",
            aws_secret_access_key=self.passwords["writer"],
            config=Config(proxies={}, retries={"max_attempts": 0}, defaults_mode="legacy"),
        )
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket="bbq")
        return client.put_object(Bucket="bbq", Key="ready", Body=os.urandom(4096))

    def _start_postgres(self):
        if os.geteuid() == 0:
            folder, prefix, user = self._unprivileged_postgres()
        else:
            folder, prefix, user = self._own_folder("postgres"), self._prefix, {}
        options = {"cwd": folder, "env": {"TZ": "GMT"}, **user}
        if not (folder / "data").exists():
            shutil.rmtree(folder / "new", ignore_errors=True)
            write_private(folder / "password", self.passwords["postgres"])
            if user:
                os.chown(folder / "password", user["user"], user["group"])
            flags = ["--username=bbq", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
            # Dagster connects anew for each query, and a random password gains nothing from stretching.
            flags.append("--set=scram_iterations=1")
            command = [prefix / "bin/initdb", "new", *flags, "--no-locale", "--no-sync"]
            made = subprocess.run(command, capture_output=True, text=True, **options)
            (folder / "password").unlink()
            if made.returncode:
                raise StackError(f"initdb failed:\n{made.stderr}")
            (folder / "new").rename(folder / "data")
        address = ["-h", HOST, "-p", str(self.ports["postgres"]), "-k", ""]
        # Each connection forks the server, which is cheaper with little shared memory.
        command = [prefix / "bin/postgres", "-D", "data", *address, "-N", "300", "-B", "16MB"]
        self._start("postgres", command, stop_with=signal.SIGINT, **options)

    def _unprivileged_postgres(self):
        """PostgreSQL refuses root, and `nobody` cannot enter root's folders. So it lives under /var."""
        nobody, link, prefix = pwd.getpwnam("nobody"), self.folder / "postgres", self._prefix
        if not all(folder.stat().st_mode & stat.S_IXOTH for folder in prefix.resolve().parents):
            # The programs hold their own path, so a copy of them would not do.
            prefix = install(PACKAGES[:1], "/var/cache/bbq-assets/tools")
        if not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(tempfile.mkdtemp(prefix="bbq-assets-postgres-", dir="/var/tmp"))
            os.chown(link, nobody.pw_uid, nobody.pw_gid)
        return link.resolve(), prefix, {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def temporary_services():
    folder = Path(tempfile.mkdtemp(prefix="bbq-assets-services-"))
    try:
        with Services(folder) as services:
            yield services
    finally:
        shutil.rmtree((folder / "postgres").resolve(), ignore_errors=True)
        shutil.rmtree(folder)


def write_private(path, text):
    path.touch(mode=0o600)
    path.write_text(text)
