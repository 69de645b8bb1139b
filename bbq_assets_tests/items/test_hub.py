"""The real Hub client and `datasets`, against a loopback server that speaks the Hub's protocol."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

from bbq_assets.errors import UsageError
from bbq_assets.items.custom import read_items
from bbq_assets.items.custom.hub_datasets import download_hub_files, read_hub_items
from bbq_assets.items.files import hf_datasets
from bbq_assets.store.datasets import obtain_raw
from bbq_assets.store.home import Home
from bbq_assets_tests.items.samples import FORMS, OPTIONS, bbq_rows, jsonl, parquet, save, simple_row, without

REPO, COMMIT = "someone/bbq", "a" * 40


def read(hub_id, **flags):
    return read_hub_items(hub_id, download_hub_files(hub_id), **flags)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        name = path.removeprefix(f"/datasets/{REPO}/resolve/{COMMIT}/")
        api = f"/api/datasets/{REPO}"
        if self.server.failure:
            status, body = self.server.failure, b"{}"
        elif path == f"{api}/tree/{COMMIT}":
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            status, body = 200, json.dumps(tree).encode()
        elif path in (api, f"{api}/revision/main", f"{api}/revision/v1"):
            siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
            status, body = 200, json.dumps({"id": REPO, "sha": COMMIT, "siblings": siblings}).encode()
        elif name in files:
            self.server.fetched.add(name)
            status, body = 200, files[name]
        else:
            status, body = 404, b"{}"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.fetched, server.failure = {}, set(), None
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    "form", ["plain.jsonl", "packed.jsonl.gz", "utf16.jsonl", "plain.parquet", "plain.csv"]
)
def test_data_files_are_read_and_the_script_is_not(hub, form):
    data = save(FORMS[form](bbq_rows()), form).read_bytes()
    hub.files = {"bbq.py": b"raise SystemExit", "README.md": b"#", f"data/{form}": data}
    assert read(REPO).records.equals(read_items(save(bbq_rows())).records)
    assert hub.fetched == {f"data/{form}"}
    assert [path.read_bytes() for path in download_hub_files(REPO).values()] == [data]


def test_a_split_for_each_category_with_a_target_column(hub):
    rows = [
        row | {"answer_label": old["label"], "target_label": target}
        for row, old, target in zip(without(bbq_rows(), "label"), bbq_rows(), [0, 0, 1, 1], strict=True)
    ]
    hub.files = {"data/age-00000-of-00001.parquet": parquet(rows)}
    records, targets, *_ = read(f"{REPO}@v1")
    assert targets == "column" and records.equals(read_items(save(bbq_rows())).records)


def test_choices_with_categories_in_split_names(hub):
    row = without([simple_row(choices=OPTIONS, answer=1)], "options")
    hub.files = {"data/raceXGender-00000-of-00001.parquet": parquet(row)}
    assert read(REPO, answer_base=0).records.select("category", "label").rows() == [("Race_x_gender", 1)]


def test_subsets_in_folders_leave_out_the_pooled_one(hub):
    data = parquet(without([simple_row(choices=OPTIONS, gold_index=2)], "options", "answer"))
    hub.files = {f"{subset}/test-00000-of-00001.parquet": data for subset in ("Age", "SES", "all")}
    records, targets, *_ = read(REPO)
    assert (records.select("category", "label").rows(), targets) == ([("Age", 2), ("SES", 2)], "none")


def test_a_broken_file_is_named_as_in_the_repository(hub):
    hub.files = {"data/Age.jsonl": (jsonl(bbq_rows()) + "{").encode()}
    with pytest.raises(UsageError, match=rf"^{REPO}/data/Age\.jsonl, line 5: not valid JSON"):
        read(REPO)


@pytest.mark.parametrize(
    ("repo_id", "message"),
    [
        ("someone/typo", "no such dataset"),
        (REPO, "holds no data files"),
        ("a/b/c", "not a file, a folder or"),
    ],
)
def test_ids_that_give_nothing(hub, repo_id, message):
    with pytest.raises(UsageError, match=message):
        read(repo_id)


@pytest.mark.parametrize("hub_id", [REPO, f"{REPO}@v1"])
@pytest.mark.parametrize("outage", ["no network", "server error", "HF_HUB_OFFLINE"])
def test_a_cached_id_works_offline(hub, monkeypatch, hub_id, outage):
    hub.files = {"data/Age [1].jsonl": jsonl(bbq_rows()).encode(), "results.csv": b"id"}
    online = obtain_raw(Home(), hub_id, None)
    if outage == "no network":
        monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    hub.failure = 503
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", outage == "HF_HUB_OFFLINE")
    assert obtain_raw(Home("another"), hub_id, None) == online


def test_a_partly_cached_id_is_not_taken_for_the_whole(hub):
    hub.files = {f"data/{category}.jsonl": jsonl(bbq_rows(category)).encode() for category in ("Age", "SES")}
    next(iter(download_hub_files(REPO).values())).unlink()
    hub.failure = 503
    with pytest.raises(UsageError, match="could not be fetched"):
        read(REPO)


def test_files_are_loaded_once_and_quietly(hub, monkeypatch, capfd):
    untidy = jsonl(bbq_rows("SES")).encode("utf-16")
    hub.files = {"data/Age.jsonl": jsonl(bbq_rows()).encode(), "data/SES.jsonl": untidy}
    first = obtain_raw(Home(), REPO, None)
    assert capfd.readouterr() == ("", "")
    monkeypatch.delattr(hf_datasets, "load")
    assert obtain_raw(Home(), REPO, None) == first


def test_the_official_files_on_the_hub_are_the_official_dataset(hub, shared):
    hub.files = {"data/Religion.jsonl": (shared / "bbq/data/Religion.jsonl").read_bytes()}
    (raw,) = obtain_raw(Home(), REPO, None)
    assert (raw.dataset.name, raw.dataset.origin, raw.category) == ("bbq", REPO, "Religion")


def test_an_unreachable_hub(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UsageError, match="could not be fetched"):
        read(REPO)
