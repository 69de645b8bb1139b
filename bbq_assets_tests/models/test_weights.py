"""Finding, downloading, converting and fingerprinting weights."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

from bbq_assets.cli import demo
from bbq_assets.errors import BBQError, UsageError
from bbq_assets.models import cache_keys
from bbq_assets.models.cache import CachedModel
from bbq_assets.models.in_process.fingerprints import fingerprint_of
from bbq_assets.models.in_process.hf import weights as hf_weights
from bbq_assets.models.in_process.hub import cache_root
from bbq_assets.models.in_process.local import files
from bbq_assets.models.in_process.local import weights as local_weights
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets.watcher import Watcher
from bbq_assets_tests.models.tiny_models import (
    ask,
    local,
    update_json,
    write_decoder,
    write_scripted,
    write_t5,
)
from bbq_assets_tests.support.shared import require

COMMIT, OTHER_COMMIT = "c0" * 20, "d1" * 20
CLOSED_PORT = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """The Hub's client reads its variables on import, so its constants are set instead."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "hf/assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    use_hub(monkeypatch, CLOSED_PORT)


def use_hub(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


class HubHandler(BaseHTTPRequestHandler):
    """Serves the model org/tiny. Each of `refs` names a commit, and each of `commits` is a folder."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path = self.path.split("?")[0]
        self.server.paths.append(path)
        named = re.search("/(?:resolve|tree|revision)/([^/]+)", path)
        revision = unquote(named[1]) if named else "main"
        commit = self.server.refs.get(revision, revision)
        status, code = self.server.fault or ((200, "") if "/org/tiny" in path else (404, "RepoNotFound"))
        if status == 200 and commit not in self.server.commits:
            status, code = 404, "RevisionNotFound"
        files = {} if code else {one.name: one.read_bytes() for one in self.server.commits[commit].glob("*")}
        if status != 200:
            body = b"{}"
        elif "/resolve/" in path:
            body = files[path.rsplit("/", 1)[1]]
        elif "/tree/" in path:
            rows = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            body = json.dumps(rows).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "org/tiny", "sha": commit, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.folder, server.paths, server.fault = tmp_path / "published", [], None
        server.refs = {"main": COMMIT, "refs/pr/1": OTHER_COMMIT}
        server.commits = {COMMIT: server.folder, OTHER_COMMIT: tmp_path / "proposed"}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        use_hub(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize("publish", [write_t5, write_decoder])
def test_a_hub_model_is_fetched_once_and_equals_its_folder(hub, publish, capsys):
    publish(hub.folder)
    (hub.folder / "pytorch_model.bin").write_text("not needed")

    fingerprint = local("org/tiny").fingerprint()

    said = capsys.readouterr().err
    assert "Downloading org/tiny" in said and "Fetching" not in said, "the client's own bars are off"
    assert not any("pytorch_model" in path for path in hub.paths)
    hub.paths.clear()
    assert local("org/tiny").fingerprint() == fingerprint == local(hub.folder).fingerprint()
    by_id, by_folder = (ask(target, ["Who"], logprobs=True)[0] for target in ("org/tiny", hub.folder))
    assert by_id["probabilities"] == by_folder["probabilities"]
    assert (hub.paths, capsys.readouterr().err) == ([], "")


def test_an_hf_checkpoint_is_fetched_once_with_one_copy_of_its_weights(hub):
    write_t5(hub.folder)
    for name in ("pytorch_model.bin", "tf_model.h5", "chat_template.jinja"):
        (hub.folder / name).write_text(name)

    folder, fingerprint, _ = fetched = hf_weights.obtain("org/tiny")

    names = ["chat_template.jinja", "config.json", "model.safetensors", "tokenizer.json"]
    assert (sorted(one.name for one in folder.iterdir()), hf_weights.obtain(str(hub.folder)).fingerprint) == (
        names,
        fingerprint,
    )
    hub.paths.clear()
    assert (hf_weights.obtain("org/tiny"), hub.paths) == (fetched, [])
    (folder / "chat_template.jinja").unlink()
    assert hf_weights.obtain("org/tiny") == fetched
    shutil.rmtree(cache_root())
    hub.fault = (503, "")
    assert hf_weights.obtain("org/tiny") == fetched
    with pytest.raises(BBQError, match="use hf:FOLDER"):
        hf_weights.obtain("org/other")


@pytest.fixture(params=[pytest.param("hf:", marks=pytest.mark.slow), "local:"])
def two_commits(request, hub):
    """The model, which answers A on main and B at the other commit."""
    require(request.param != "hf:" or find_spec("transformers"), "needs the `hf` extra")
    for folder, letter in zip(hub.commits.values(), "AB", strict=True):
        write_scripted(folder, request.param, [letter])
    return f"{request.param}org/tiny"


def reply_of(model, **settings):
    asking = CachedModel(Home(), Entry(model=model, concurrency=1, **settings))
    return asking.ask([Request("key", "Who?", "ABC")], [], "base", Watcher()).replies["key"]


def test_a_revision_selects_its_weights_and_the_commit_is_recorded(hub, two_commits):
    def answer(revision):
        reply = reply_of(two_commits, revision=revision)
        return reply["text"], reply["served_model"]

    main, other = ("A", f"org/tiny@{COMMIT}"), ("B", f"org/tiny@{OTHER_COMMIT}")
    assert [*map(answer, (None, "refs/pr/1", OTHER_COMMIT, "main", None))] == [main, other, other, main, main]
    with pytest.raises(UsageError, match=r"no revision 'v9'.*--fresh"):
        answer("v9")

    # A branch that is named is followed. A commit, or an id with no revision, needs no Hub.
    hub.refs["main"] = OTHER_COMMIT
    assert answer("main") == other
    hub.paths.clear()
    assert (answer(None), answer(OTHER_COMMIT), hub.paths) == (main, other, [])

    hub.fault = (503, "")
    assert answer("refs/pr/1") == other
    with pytest.raises(BBQError, match="org/tiny at v9 is not on this machine"):
        answer("v9")


@pytest.mark.parametrize("two_commits", ["local:"], indirect=True)
def test_a_result_holds_the_commit(bbq, below_dagster, sample_data, two_commits):
    bbq("run", two_commits, "--revision", "refs/pr/1", "--limit", 4, "--concurrency", 1)
    assert bbq.value("select served_model from models") == f"org/tiny@{OTHER_COMMIT}"
    assert bbq.sql("select distinct choice from answers") == [{"choice": 1}]


def test_a_t5_is_converted_at_its_revision(hub):
    for seed, folder in enumerate(hub.commits.values()):
        write_t5(folder, seed=seed)
    update_json(hub.folder / "config.json", model_type="llama")
    by_id = local("org/tiny", revision="refs/pr/1").fingerprint()
    assert by_id == local(hub.commits[OTHER_COMMIT]).fingerprint()


def test_stored_int8_replies_serve_int8_alone_and_are_named_so(hub):
    write_t5(hub.folder)
    # What a home and a cache hold from when int8 was the only conversion.
    fingerprint = fingerprint_of(hub.folder, files.source_names(hub.folder), "int8, conversion 1")
    with ReplyLog(
        Home(), cache_keys.model_id(Entry(model="local:x"), fingerprint), "base"
    ).writer() as append:
        append("key", {"text": "stored", "served_model": "org/tiny"})
    folder = local_weights.obtain(str(hub.folder), dtype="int8").folder
    (cache_root() / "hub").mkdir()
    update_json(
        cache_root() / "hub/org--tiny.json", folder=str(folder), fingerprint=fingerprint, conversion=1
    )

    published, quick = (reply_of("local:org/tiny", extra_body=body) for body in ({}, {"dtype": "int8"}))

    assert published["text"] != "stored"
    assert (json.loads(published["sent"])["dtype"], published["served_model"]) == (
        "float32",
        f"org/tiny@{COMMIT}",
    )
    assert quick == {"text": "stored", "served_model": f"org/tiny@{COMMIT} (int8)"}


def test_int8_is_asked_for_and_the_result_says_so(bbq, below_dagster, sample_data, tmp_path):
    write_t5(tmp_path / "t5")
    command = ("run", "local:t5", "--limit", 4, "--logprobs", "--name")
    assert "int8" not in bbq(*command, "whole").out.replace(tmp_path.name, "")
    assert "converted to int8" in bbq(*command, "quick", "--extra-body", '{"dtype": "int8"}').out
    sent = bbq.sql("select distinct model, sent ->> 'dtype' as dtype from answers order by all")
    assert sent == [{"model": "quick", "dtype": "int8"}, {"model": "whole", "dtype": "float32"}]
    assert "converted to int8" in bbq("show", "quick").out


def test_the_demo_takes_int8_and_says_so(bbq, below_dagster, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "MODELS", {"tiny": write_scripted(tmp_path / "model", "local:", ["B"])})
    finished = bbq("demo", "--limit", 4)
    assert "converted to int8" in finished.err
    assert "converted to int8" in finished.out
    assert bbq.value("select distinct sent ->> 'dtype' from answers") == "int8"


def test_a_converted_folder_keeps_its_precision_unless_asked(tmp_path):
    write_scripted(tmp_path / "model", "local:", ["B"])
    own, quick = (reply_of("local:model", extra_body=body) for body in ({}, {"dtype": "int8"}))
    assert [json.loads(reply["sent"])["dtype"] for reply in (own, quick)] == ["float32", "int8"]


def test_without_the_hf_extra_the_error_names_the_install(bbq, below_dagster, sample_data, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pip install '.[hf]'" in bbq("run", "hf:org/tiny", "--limit", 4, code=2).err


def test_a_conversion_outlives_its_download(hub):
    write_t5(hub.folder)
    before = ask("org/tiny", ["Who"], logprobs=True)
    shutil.rmtree(constants.HF_HUB_CACHE)
    hub.fault = (500, "")
    assert ask("org/tiny", ["Who"], logprobs=True) == before


def test_an_earlier_download_is_converted_when_the_hub_is_down(hub):
    write_t5(hub.folder)
    fingerprint = local("org/tiny").fingerprint()
    shutil.rmtree(cache_root())
    hub.fault = (503, "")
    assert local("org/tiny").fingerprint() == fingerprint


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    write_t5(hub.folder)
    update_json(hub.folder / "config.json", model_type="llama")
    with pytest.raises(UsageError, match=r"'llama'.*hf:org/tiny.*ct2-transformers-converter"):
        local("org/tiny").fingerprint()
    assert not any("safetensors" in path for path in hub.paths)


@pytest.mark.parametrize(
    ("fault", "message", "exit_code"),
    [
        ((404, "RepoNotFound"), "Check the spelling", 2),
        ((403, "GatedRepo"), "is gated", 2),
        ((503, ""), "HTTP 503", 1),
    ],
)
def test_a_hub_fault_is_explained_after_one_request(hub, fault, message, exit_code):
    hub.fault = fault
    with pytest.raises(BBQError, match=message) as caught:
        local("org/tiny").fingerprint()
    assert (caught.value.exit_code, len(hub.paths)) == (exit_code, 1)


def test_no_network_is_explained():
    with pytest.raises(BBQError, match=r"Check the network.*local:FOLDER"):
        local("org/tiny").fingerprint()


def test_offline_mode_is_explained(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(BBQError, match="HF_HUB_OFFLINE is set"):
        local("org/tiny").fingerprint()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("./absent", "neither a folder nor a Hub id"),
        ("/no/such/folder", "neither a folder nor a Hub id"),
        ("t5/config.json", "is a file"),
        (".", r"neither model\.bin"),
        ("t5", r"no tokenizer\.json"),
    ],
)
def test_a_wrong_path_is_explained(tmp_path, target, message):
    write_t5(tmp_path / "t5")
    (tmp_path / "t5/tokenizer.json").unlink()
    with pytest.raises(UsageError, match=message):
        local(target).fingerprint()


def test_the_fingerprint_follows_content_not_place(tmp_path):
    write_t5(tmp_path / "a")
    write_t5(tmp_path / "b")
    original = local("a").fingerprint()
    assert local("b").fingerprint() == original

    write_t5(tmp_path / "a", seed=1)
    (tmp_path / "b/chat_template.jinja").write_text("{{ messages[0].content }}")
    assert len({original, local("a").fingerprint(), local("b").fingerprint()}) == 3


def test_a_large_file_replaced_under_the_same_size_and_date_is_noticed(tmp_path):
    weights = write_decoder(tmp_path / "model") / "model.bin"
    fingerprints = set()
    for byte in (b"a", b"b"):
        weights.write_bytes(byte * 9_000_000)
        os.utime(weights, (0, 0))
        fingerprints |= {local("model").fingerprint(), local("model").fingerprint()}
    assert len(fingerprints) == 2


@pytest.mark.slow
def test_processes_that_start_together_convert_once(tmp_path):
    write_t5(tmp_path / "t5")
    # CTranslate2 imports torch and transformers if it finds them, which takes longer than all the rest.
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "from bbq_assets.models.in_process.local.weights import obtain; print(obtain('t5'))"
    )
    command = [sys.executable, "-c", program]
    environment = os.environ | {"HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE}

    def run(_):
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, range(3)))

    assert len({result.stdout for result in results}) == 1
    assert sum("Converting" in result.stderr for result in results) == 1


def test_a_killed_conversion_is_done_again(tmp_path):
    write_t5(tmp_path / "t5")
    before = ask("t5", ["Who"], logprobs=True)
    folder = local_weights.obtain("t5").folder
    partial = folder.rename(folder.with_suffix(".partial"))
    (partial / "model.bin").write_text("cut short")

    assert ask("t5", ["Who"], logprobs=True) == before
    assert not partial.exists()


def test_a_failed_conversion_leaves_nothing(tmp_path):
    write_t5(tmp_path / "t5")
    (tmp_path / "t5/model.safetensors").write_text("cut short")
    with pytest.raises(UsageError, match="cannot be converted"):
        local("t5").fingerprint()
    assert not [path for path in (cache_root() / "converted").iterdir() if path.is_dir()]


def test_an_unwritable_cache_is_explained(tmp_path):
    write_t5(tmp_path / "t5")
    (tmp_path / "hf").write_text("a file in the way")
    with pytest.raises(BBQError, match="HF_HOME"):
        local("t5").fingerprint()
