import threading
from concurrent.futures import ThreadPoolExecutor

from bbq_assets.defs.assets import completions
from bbq_assets.defs.assets.prompts import render_sample
from bbq_assets.settings.entry import Entry
from bbq_assets.store.categories import for_entry
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.planning import plan_for
from bbq_assets.watcher import Watcher
from bbq_assets_tests.support.cli import wait_for
from bbq_assets_tests.support.endpoint import FakeEndpoint


class Stalled(Watcher):
    """Keeps its run at the endpoint, with nothing sent, until it is let go."""

    def __init__(self):
        self.asking, self.waiting, self.go = False, False, threading.Event()

    def notice(self, text):
        self.waiting |= "endpoint_limit" in text

    def progress(self, done, total):
        self.asking = True
        self.go.wait(120)


def prompted(name, endpoint, fresh=False, **settings):
    entry = Entry(model=name, base_url=endpoint.url, limit=4, **settings)
    plan = plan_for(Named(name=name, entry=entry), fresh=fresh)
    return render_sample(Home(), plan, for_entry(Home(), entry))


def test_only_live_requests_to_a_full_endpoint_wait(endpoint, sample_data):
    def gather(name, at=endpoint, watcher=None, **settings):
        return completions.gather_replies(
            Home(), prompted(name, at, endpoint_limit=2, **settings), watcher or Watcher()
        )

    gather("cached")
    watchers = [Stalled() for _ in range(3)]
    with ThreadPoolExecutor() as pool, FakeEndpoint() as other:
        runs = [pool.submit(gather, f"m{number}", watcher=watcher) for number, watcher in enumerate(watchers)]
        try:
            wait_for(lambda: all(watcher.asking or watcher.waiting for watcher in watchers))
            assert sorted(watcher.asking for watcher in watchers) == [False, True, True]
            assert gather("cached").complete
            assert gather("elsewhere", other).complete
            assert gather("batched", batch=True).complete
        finally:
            for watcher in watchers:
                watcher.go.set()
        assert all(run.result().complete for run in runs)


def test_a_fresh_step_that_is_run_again_does_not_pay_again(endpoint, sample_data):
    step = prompted("m", endpoint, fresh=True)
    first, again = (completions.gather_replies(Home(), step, Watcher()) for _ in range(2))
    assert (again.generation.id, len(endpoint.requests)) == (first.generation.id, 8)
    completions.gather_replies(Home(), prompted("m", endpoint, fresh=True), Watcher())
    assert len(endpoint.requests) == 16
