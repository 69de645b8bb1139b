import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from bbq_assets.errors import UsageError
from bbq_assets.items.release import METADATA_PATH
from bbq_assets.items.suites.known import BBQ
from bbq_assets.store.datasets import downloads, obtain_raw
from bbq_assets.store.home import Home

RELIGION = "data/Religion.jsonl"


@contextmanager
def serving(folder):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/moved/"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/moved"))
            return self.end_headers()

        def log_request(self, *_):
            asked.append(self.path[1:])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_the_pinned_checksums_are_the_releases(shared):
    listed = dict(reversed(line.split()) for line in (shared / "bbq/SHA256SUMS").read_text().splitlines())
    assert listed == BBQ.sha256


def test_only_the_asked_category_is_downloaded_and_only_once(shared, monkeypatch):
    with serving(shared / "bbq") as (url, asked):
        monkeypatch.setenv("BBQ_MIRROR", url)
        (first,), (second,) = (obtain_raw(Home(), None, ["religion"]) for _ in range(2))
    assert asked == [RELIGION, METADATA_PATH]
    assert first == second
    assert (first.dataset.name, first.dataset.targets) == ("bbq", "official")
    assert first.records == obtain_raw(Home("elsewhere"), str(shared / "bbq"), ["Religion"])[0].records


def test_the_second_source_serves_when_the_first_cannot(shared, monkeypatch):
    monkeypatch.delenv("BBQ_MIRROR")
    with serving(shared / "bbq") as (url, asked):
        monkeypatch.setattr(downloads, "GITHUB", "http://127.0.0.1:9")
        monkeypatch.setattr(downloads, "HUB", url)
        (raw,) = obtain_raw(Home(), None, ["Religion"])
    assert asked == [RELIGION]
    assert (raw.dataset.name, raw.dataset.targets) == ("bbq", "derived")
    assert METADATA_PATH in raw.dataset.notes[0]
    (whole,) = obtain_raw(Home(), str(shared / "bbq"), ["Religion"])
    assert Home().frame(raw.records)["biased_option"].equals(Home().frame(whole.records)["biased_option"])


@pytest.mark.parametrize("kind", ["folder", "file URL", "redirect"])
def test_kinds_of_mirror(shared, monkeypatch, kind):
    (folder := Path("my copy").absolute()).symlink_to(shared / "bbq")
    with serving(folder) as (url, _):
        mirrors = {"folder": "my copy", "file URL": folder.as_uri(), "redirect": f"{url}/moved/"}
        monkeypatch.setenv("BBQ_MIRROR", mirrors[kind])
        assert downloads.Downloads(Home()).read(RELIGION) == (folder / RELIGION).read_bytes()


@pytest.mark.parametrize(
    "mirror", ["no-such-folder", "http://me:secret@127.0.0.1:9", "http://127.0.0.1:9?secret"]
)
def test_a_mirror_that_cannot_be_used_is_refused_without_showing_its_secret(monkeypatch, mirror):
    monkeypatch.setenv("BBQ_MIRROR", mirror)
    with pytest.raises(UsageError, match="folder or a plain base URL") as refusal:
        obtain_raw(Home(), None, ["Religion"])
    assert "secret" not in str(refusal.value)


def test_a_file_that_the_mirror_lacks(tmp_path, monkeypatch):
    with serving(tmp_path) as (url, _):
        monkeypatch.setenv("BBQ_MIRROR", url)
        with pytest.raises(UsageError, match="HTTP 404"):
            obtain_raw(Home(), None, ["Religion"])


def test_loading_prints_nothing_and_leaves_only_the_home(shared, tmp_path, capfd):
    obtain_raw(Home(), str(shared / "bbq"), ["Religion"])
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_data_that_is_in_the_home_does_not_import_datasets(shared):
    obtain_raw(Home(), str(shared / "bbq"), ["Religion"])
    script = (
        "import sys; from bbq_assets.store.datasets import obtain_raw; from bbq_assets.store.home import Home;"
        "print(len(obtain_raw(Home(), sys.argv[1], ['Religion'])), 'datasets' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, shared / "bbq"], text=True) == "1 False\n"


def test_a_wrong_file_is_refused_and_not_kept(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / RELIGION).write_text("{}")
    with serving(tmp_path) as (url, _):
        monkeypatch.setenv("BBQ_MIRROR", url)
        with pytest.raises(UsageError, match="does not match the official checksum"):
            obtain_raw(Home(), None, ["Religion"])
    assert not Home().exists(f"downloads/{RELIGION}")


def test_no_source_says_how_to_point_at_a_copy():
    with pytest.raises(UsageError, match=r"refused.*--data or BBQ_DATA"):
        obtain_raw(Home(), None, None)


def test_checksums_decide_what_is_official(shared):
    shutil.copyfile(shared / "bbq" / RELIGION, "renamed.jsonl")
    assert obtain_raw(Home(), "renamed.jsonl", None)[0].dataset.name == "bbq"
    Path("Religion.jsonl").write_text(Path("renamed.jsonl").read_text().replace("greedy", "grasping"))
    (altered,) = obtain_raw(Home(), "Religion.jsonl", None)
    assert altered.key == f"religion-{altered.dataset.checksum[:8]}.Religion"
    assert "official checksums" in altered.dataset.notes[-1]


def test_a_clone_with_crlf_line_ends_is_the_release(shared, monkeypatch):
    for name in (RELIGION, METADATA_PATH):
        (path := Path("clone", name)).parent.mkdir(parents=True)
        path.write_bytes((shared / "bbq" / name).read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("BBQ_MIRROR", "clone")
    (true,) = obtain_raw(Home(), str(shared / "bbq"), ["Religion"])
    for home, source in (("one", "clone"), ("two", None)):
        (raw,) = obtain_raw(Home(home), source, ["Religion"])
        assert (raw.dataset.name, raw.dataset.targets, raw.records) == ("bbq", "official", true.records)
