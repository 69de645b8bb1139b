"""The reply log on S3."""

import threading
from itertools import count

import pytest

from bbq_assets.errors import Outage
from bbq_assets.store import segments
from bbq_assets.store.files import log_name
from bbq_assets.store.home import Home
from bbq_assets.store.reply_log import ReplyLog
from bbq_assets_tests.support.cli import wait_for

KEYS = {"a", "b", "c"}
LINES = [
    '{"key": "a", "status": "failed"}',
    '{"key": "b", "text": "first"}',
    '{"key": "a", "text": "later"}\n{"key": "b", "text": "second"}',
    '{"key": "c", "text": "last"}',
]
REPLIES = {"a": {"text": "later"}, "b": {"text": "first"}, "c": {"text": "last"}}

pytestmark = pytest.mark.usefixtures("own_home")


class Killed(BaseException):
    pass


def read(generation="base"):
    return dict(ReplyLog(Home(), "m", generation).read(KEYS))


def four_segments(generation):
    folder, names = f"replies/m/{generation}", [log_name() for _ in LINES]
    for name, line in zip(names, LINES, strict=True):
        Home().write(f"{folder}/{name}", f"{line}\n".encode())
    return folder, names


def before_call(number, bucket, act):
    """Do something just before the bucket's nth operation. Returns whether that was reached."""
    calls, reached = count(), []

    def watched(operation):
        def call(*arguments):
            if next(calls) == number:
                reached.append(True)
                act()
            return operation(*arguments)

        return call

    for name in ("read", "download", "write", "delete", "names_in"):
        setattr(bucket, name, watched(getattr(bucket, name)))
    return reached


def test_replies_are_flushed_while_the_model_is_silent_and_merged_as_they_grow(monkeypatch):
    monkeypatch.setattr(segments, "FLUSH_SECONDS", 0.05)
    monkeypatch.setattr(segments, "MERGE_EVERY", 2)
    with ReplyLog(Home(), "m", "base").writer() as append:
        for key, reply in REPLIES.items():
            append(key, reply)
            wait_for(lambda key=key: key in read())
        assert len(Home().names_in("replies/m/base")) == 2
    assert (len(Home().names_in("replies/m/base")), read()) == (1, REPLIES)


def test_a_merge_leaves_large_segments_alone_and_keeps_the_lines_in_order(monkeypatch):
    monkeypatch.setattr(segments, "MERGED_BYTES", 50)
    folder, names = four_segments("base")
    segments.merge(Home().files, folder, names)
    merged, *others = Home().names_in(folder)
    assert (Home().read(f"{folder}/{merged}").decode().splitlines(), others) == (LINES[:2], names[2:])
    assert read() == REPLIES


def test_a_merge_can_be_killed_anywhere():
    def die():
        raise Killed

    for moment in range(2 * len(LINES) + 1):
        folder, names = four_segments(moment)
        bucket = Home().files
        before_call(moment, bucket, die)
        with pytest.raises(Killed):
            segments.merge(bucket, folder, names)
        assert read(moment) == REPLIES

        with ReplyLog(Home(), "m", moment).writer():
            pass
        (merged,) = Home().names_in(folder)
        assert (Home().read(f"{folder}/{merged}").count(b"\n"), read(moment)) == (5, REPLIES)


@pytest.mark.parametrize("interrupted", ["reader", "merge"])
def test_a_merge_can_overtake_a_reader_or_another_merge_anywhere(interrupted):
    for moment in count():
        folder, names = four_segments(moment)
        home = Home()
        reached = before_call(
            moment, home.files, lambda f=folder, n=names: segments.merge(Home().files, f, n)
        )
        if interrupted == "merge":
            segments.merge(home.files, folder, names)
        log = ReplyLog(home if interrupted == "reader" else Home(), "m", moment)
        assert dict(log.read(KEYS)) == REPLIES
        if not reached:
            break
    assert moment > len(LINES)


def test_state_is_never_stored_ahead_of_the_replies_before_it(monkeypatch):
    monkeypatch.setattr(segments, "FLUSH_SECONDS", 3600)
    log = ReplyLog(Home(), "m", "base")
    with log.writer() as append:
        append("a", {"text": "from a batch"})
        assert read() == {}
        log.save("batches", {"jobs": []})
        assert read() == {"a": {"text": "from a batch"}}


def test_a_store_that_hangs_stops_the_asking(monkeypatch):
    monkeypatch.setattr(segments, "FLUSH_SECONDS", 0.05)
    monkeypatch.setattr(segments, "ACCEPT_SECONDS", 0)
    home, hanging, back = Home(), threading.Event(), threading.Event()
    write = home.files.write
    home.files.write = lambda *arguments: (hanging.set(), back.wait(60), write(*arguments))
    with ReplyLog(home, "m", "base").writer() as append:
        append("a", REPLIES["a"])
        hanging.wait(60)
        with pytest.raises(Outage, match="not taking writes"):
            append("b", REPLIES["b"])
        back.set()
    assert read().keys() == {"a", "b"}


def test_an_outage_stops_the_asking_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(segments, "FLUSH_SECONDS", 0.05)
    monkeypatch.setattr(segments, "ACCEPT_SECONDS", 0)
    home, attempts = Home(), []
    write = home.files.write

    def down_for_a_while(path, content):
        attempts.append(path)
        if len(attempts) < 20:
            raise Outage("down")
        write(path, content)

    home.files.write = down_for_a_while
    with pytest.raises(Outage), ReplyLog(home, "m", "base").writer() as append:
        append("a", REPLIES["a"])
        wait_for(lambda: len(attempts) > 1)
        append("b", REPLIES["b"])
    assert read().keys() == {"a", "b"}
