"""Asks a model outside the pipeline, through a session in memory or through the home's reply log."""

import asyncio
import json
from collections import Counter

from bbq_assets.models.cache import CachedModel
from bbq_assets.models.endpoint import EndpointModel
from bbq_assets.models.endpoint.halt import Halt
from bbq_assets.models.protocol import Request
from bbq_assets.settings.entry import Entry
from bbq_assets.store.home import Home
from bbq_assets.watcher import Watcher
from bbq_assets_tests.support.endpoint import Gate, default_reply


class MemorySession:
    def __init__(self, preamble=()):
        self.preamble = list(preamble)
        self.cancelled = False
        self.replies = {}
        self.notices = []
        self.saved = {}

    def record(self, key, reply):
        self.replies[key] = json.loads(json.dumps(reply, allow_nan=False))

    def notice(self, text):
        self.notices.append(text)

    def load(self, name):
        return json.loads(self.saved.get(name, "null"))

    def save(self, name, value):
        self.saved[name] = json.dumps(value)

    @property
    def statuses(self):
        return Counter(reply.get("status", "replied") for reply in self.replies.values())

    def told(self, words):
        return sum(words in notice for notice in self.notices)


def ask(endpoint, count=1, session=None, labels="ABC", **settings):
    """Ask for the prompts p0, p1... that the session has no reply to, as a run does. A key is its prompt."""
    session = session or MemorySession()
    keys = [f"p{index}" for index in range(count)]
    done = {key for key, reply in session.replies.items() if reply.get("status") != "failed"}
    entry = Entry(**{"model": "fake-model", "base_url": endpoint.url} | settings)
    EndpointModel(entry).ask([Request(key, key, labels) for key in keys if key not in done], session)
    return session


class Heard(Watcher):
    """Keeps all notices as one text."""

    def __init__(self):
        self.notices = ""

    def notice(self, text):
        self.notices += text


def cached(endpoint, **settings):
    return CachedModel(Home(), Entry(model="fake-model", base_url=endpoint.url, **settings))


def ask_cached(endpoint, count, watcher=None, **settings):
    """As `ask`, but through the reply log of the home."""
    requests = [Request(f"p{index}", f"p{index}", "ABC") for index in range(count)]
    return cached(endpoint, **settings).ask(requests, [], "base", watcher or Watcher())


def right_replies(count):
    """What `default_reply` gives to the prompts of `ask`."""
    return {f"p{index}": default_reply({"messages": [{"content": f"p{index}"}]}) for index in range(count)}


def texts(session):
    return {key: reply.get("text") for key, reply in session.replies.items()}


def gate_opened_by_a_halt(monkeypatch):
    """Opens once a stopping run has had its chance to abandon the requests in flight."""
    gate, check, seen = Gate(), Halt.check, set()

    def watched_check(halt, session):
        if asyncio.current_task() in seen:  # only the run's own loop checks again after seeing a halt
            gate.open()
        if halted := check(halt, session):
            seen.add(asyncio.current_task())
        return halted

    monkeypatch.setattr(Halt, "check", watched_check)
    return gate
