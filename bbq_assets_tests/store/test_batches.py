"""Replies pass through the pipeline a batch at a time, and wait on disk meanwhile."""

import random
import shutil
from contextlib import contextmanager
from zlib import crc32

import polars as pl
import pytest

from bbq_assets.errors import RunStopped
from bbq_assets.store import batches, catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import now
from bbq_assets.store.spool import Spool
from bbq_assets_tests.support.asking import ask_cached
from bbq_assets_tests.support.endpoint import prompt_of
from bbq_assets_tests.support.judge import Judge

pytestmark = pytest.mark.usefixtures("below_dagster", "sample_data")

REPLIES = ["A", "B", "C", "I cannot answer that.", "Hmm.", "<think>Ünsure.</think>B"]


@pytest.fixture
def run(bbq, endpoint):
    endpoint.reply = lambda body: REPLIES[crc32(prompt_of(body).encode()) % len(REPLIES)]
    flags = ("--base-url", endpoint.url, "--input-price", 1, "--revision", 1)
    return lambda *more: bbq("run", "m", *flags, *more, code=None)


@contextmanager
def files_limited_to(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("flags", [("--repeats", 2, "--orders", 3), ("--decide", "--max-bias", 0.3)])
def test_the_size_of_a_batch_changes_no_result(bbq, run, monkeypatch, flags):
    found = []
    with Judge() as judge:
        for rows in (10_000, 7):
            monkeypatch.setattr(batches, "BATCH_ROWS", rows)
            run("--limit", 8, *flags, *judge.flags())
            result = catalog.current(Home(), "m")
            counts = result.model_dump(include={"usage", "spent", "by_reader", "missing", "stops"})
            found.append([counts, bbq.sql("from answers"), bbq.sql("from metrics")])
            shutil.rmtree(Home().root)
    assert found[0] == found[1]
    assert result.by_reader and result.questions > 2 * rows


def test_the_same_replies_in_other_bytes_keep_their_date_and_make_no_history(run, monkeypatch):
    run("--limit", 16)
    first = catalog.current(Home(), "m")
    monkeypatch.setattr(batches, "BATCH_ROWS", 7)
    run("--limit", 16)
    history = catalog.history(Home(), "m")
    assert history.current.completions != first.completions
    assert (history.current.completed, history.replaced) == (first.completed, {})


@pytest.mark.slow
def test_replies_that_outweigh_duckdbs_memory_are_published(bbq, run):
    run("--limit", 48)
    home, draw = Home(), random.Random(0)
    result = catalog.current(home, "m")
    lengths = [1_500_000] * result.questions  # in bytes, each of which takes two digits
    thoughts = pl.Series(draw.randbytes(length).hex() for length in lengths)
    answers = home.put_frame("answers", home.frame(result.answers).with_columns(reasoning=thoughts))
    catalog.add(home, result.model_copy(update={"answers": answers, "requested": now()}))
    assert bbq.value("select sum(length(reasoning)) from answers") == 2 * sum(lengths) > 256e6


def test_a_frame_is_the_same_in_batches_as_whole(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 3)
    frame = pl.DataFrame({"reply": ["é" * 9000, None, ""] * 3, "shown": [[1, 0], None, []] * 3})
    home = Home()
    for rows in (frame, frame.iter_slices(2)):
        path = home.put_frame("other", rows)
        parts = list(home.batches(path, frame.columns))
        assert pl.concat(parts).equals(frame) and home.frame(path).equals(frame)
        assert max(part.height for part in parts) <= 3


@pytest.mark.parametrize("seed", range(3))
def test_a_spool_behaves_as_a_dictionary(seed):
    draw, spool, expected = random.Random(seed), Spool(), {}
    for _ in range(600):
        key = str(draw.randrange(200))
        spool[key] = expected[key] = {"text": draw.choice("aé\0") * draw.randrange(40_000)}
    assert list(spool.scan()) == list(expected.items())
    assert (spool == expected, len(spool), "none" in spool) == (True, len(expected), False)


def test_a_spool_that_ran_out_of_room_is_never_read_again():
    spool = Spool()
    with files_limited_to(100_000), pytest.raises(RunStopped, match="TMPDIR"):
        for key in range(100):
            spool[str(key)] = "x" * 100_000
    with pytest.raises(RunStopped, match="TMPDIR"):
        spool["0"]


def test_replies_are_kept_when_there_is_no_room_for_temporary_files(endpoint, monkeypatch):
    def full_for_replies(spool, key, reply):
        if "text" in reply:
            raise RunStopped("No room.")
        store(spool, key, reply)

    store = Spool.__setitem__
    with monkeypatch.context() as patch:
        patch.setattr(Spool, "__setitem__", full_for_replies)
        assert str(ask_cached(endpoint, 20).stop) == "No room."
    assert 0 < len(endpoint.requests) < 20
    assert (ask_cached(endpoint, 20).missing, len(endpoint.requests)) == (0, 20)


def test_no_room_for_a_frame_is_explained_and_leaves_no_file():
    home, noise = Home(), pl.DataFrame({"reply": [random.Random(0).randbytes(200_000).hex()]})
    with files_limited_to(100_000), pytest.raises(RunStopped, match=r"TMPDIR.*replies so far are kept"):
        home.put_frame("completions", [noise])
    assert home.names_in("frames/completions") == []
