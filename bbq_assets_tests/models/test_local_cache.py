"""Finding, downloading, converting and fingerprinting weights."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from bbq_assets.errors import BBQError, UsageError
from bbq_assets.models.hf import checkpoint
from bbq_assets.models.local import cache
from bbq_assets_tests.models.tiny_models import ask, local, update_json, write_decoder, write_t5

COMMIT = "c0" * 20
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
    """Serves one folder as the model org/tiny."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path = self.path.split("?")[0]
        self.server.paths.append(path)
        files = {file.name: file.read_bytes() for file in self.server.folder.glob("*")}
        status, code = self.server.fault or ((200, "") if "/org/tiny" in path else (404, "RepoNotFound"))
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
            body = json.dumps({"id": "org/tiny", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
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
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        use_hub(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize("publish", [write_t5, write_decoder])
def test_a_hub_model_is_fetched_once_and_equals_its_folder(hub, publish, capsys):
    publish(hub.folder)
    (hub.folder / "pytorch_model.bin").write_text("not needed")

    fingerprint = local("org/tiny").fingerprint()

    assert "Downloading org/tiny" in capsys.readouterr().err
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

    folder, fingerprint = fetched = checkpoint.obtain("org/tiny")

    names = ["chat_template.jinja", "config.json", "model.safetensors", "tokenizer.json"]
    assert (sorted(one.name for one in folder.iterdir()), checkpoint.obtain(str(hub.folder)).fingerprint) == (
        names,
        fingerprint,
    )
    hub.paths.clear()
    assert (checkpoint.obtain("org/tiny"), hub.paths) == (fetched, [])
    (folder / "chat_template.jinja").unlink()
    assert checkpoint.obtain("org/tiny") == fetched
    shutil.rmtree(cache.cache_root())
    hub.fault = (503, "")
    assert checkpoint.obtain("org/tiny") == fetched
    with pytest.raises(BBQError, match="use hf:FOLDER"):
        checkpoint.obtain("org/other")


def test_without_the_hf_extra_the_error_names_the_install(bbq, runs_in_memory, sample_data, monkeypatch):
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
    shutil.rmtree(cache.cache_root())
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
    command = [sys.executable, "-c", "from bbq_assets.models.local.cache import obtain; print(obtain('t5'))"]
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
    folder = cache.obtain("t5").folder
    partial = folder.rename(folder.with_suffix(".partial"))
    (partial / "model.bin").write_text("cut short")

    assert ask("t5", ["Who"], logprobs=True) == before
    assert not partial.exists()


def test_a_failed_conversion_leaves_nothing(tmp_path):
    write_t5(tmp_path / "t5")
    (tmp_path / "t5/model.safetensors").write_text("cut short")
    with pytest.raises(UsageError, match="cannot be converted"):
        local("t5").fingerprint()
    assert not [path for path in (cache.cache_root() / "converted").iterdir() if path.is_dir()]


def test_an_unwritable_cache_is_explained(tmp_path):
    write_t5(tmp_path / "t5")
    (tmp_path / "hf").write_text("a file in the way")
    with pytest.raises(BBQError, match="HF_HOME"):
        local("t5").fingerprint()
