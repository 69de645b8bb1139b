"""Whether the model behind an id is still the one that gave its stored replies.

New weights are often served under an old id. So before a gate or a stress test trusts stored replies, some
are asked for again.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl
from pydantic import BaseModel

from bbq_assets.answers.outcomes import FOR_READING, read_answers
from bbq_assets.answers.served import served_models
from bbq_assets.errors import BudgetReached
from bbq_assets.items.structure import WITHOUT_PASSAGES
from bbq_assets.models.cache import Asked, CachedModel
from bbq_assets.models.protocol import Request
from bbq_assets.models.requests import completions_of, requests_for
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.stats.drift import beyond_noise, has_drifted, spread_sample
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import TRUSTED_FOR, Prompted, Recheck, now
from bbq_assets.store.reply_log import ReplyLog, has_replies
from bbq_assets.watcher import Watcher

_STATE = "rechecks"


class _Rechecks(BaseModel):
    """Stored beside a generation's replies, so that a finding applies to every result that uses them."""

    finished: int = 0
    latest: Recheck | None = None


class Rechecker:
    def __init__(
        self, home: Home, prompted: Prompted, model: CachedModel, generation: str, watcher: Watcher
    ) -> None:
        self._home, self._prompted, self._model, self._watcher = home, prompted, model, watcher
        self._generation, self._log = generation, ReplyLog(home, model.id, generation)
        self._state = _Rechecks.model_validate(self._log.load(_STATE) or {})
        self.asked = Asked()

    def due(self, prompts: pl.DataFrame) -> pl.DataFrame:
        """Those of these prompts that a run would ask again."""
        entry = self._prompted.entry
        is_relied_on = entry.rules.are_set or entry.variant == PLAIN.name
        applies = is_relied_on and entry.may_change_unseen and has_replies(self._home, self._model.id)
        if not applies or self._from_stopped_run():
            return prompts.clear()
        prompts = prompts.filter(option_order=0, repeat=0).unique("prompt", keep="first", maintain_order=True)
        requests, found = self._look_up(prompts)
        if not entry.rules.are_set and self._is_recent(found.oldest_reused):
            return prompts.clear()
        lacking = {request.key for request in found.pending}
        reused = prompts.filter(pl.Series([request.key not in lacking for request in requests]))
        return spread_sample(reused, catalog.items_of(self._home, self._prompted, WITHOUT_PASSAGES))

    def run(self, prompts: pl.DataFrame) -> Recheck | None:
        """Recheck a sample of `prompts`, the run's first wave. None if no recheck applies."""
        sample, latest = self.due(prompts), self._state.latest
        if sample.is_empty():
            return latest if latest and latest.changed else self._from_stopped_run()
        self._watcher.notice(
            f"Asking {sample.height:,} prompts again, to check that their stored replies are still this model's. "
            "--revision skips this."
        )
        found = self._compare(sample)
        if found.outcome != "unfinished":
            self._log.save(
                _STATE, _Rechecks(finished=self._state.finished + 1, latest=found).model_dump(mode="json")
            )
        return found

    def _compare(self, sample: pl.DataFrame) -> Recheck:
        old, new = self._stored(sample), self._ask(sample, "a")
        replied = new["status"].ne_missing("failed")
        sample, old, new = sample.filter(replied), old.filter(replied), new.filter(replied)
        before, after = self._picks(old), self._picks(new)
        moved = before.ne_missing(after)
        found = Recheck(outcome="same", asked=sample.height, moved=int(moved.sum()), at=now())

        served_before, served_now = ({*one["served_model"].drop_nulls()} for one in (old, new))
        if served_before and len(served_models(served_before | served_now)) > len(
            served_models(served_before)
        ):
            return found.model_copy(update={"outcome": "other id"})
        if self.asked.stop is None and beyond_noise(found.moved, found.asked):
            # Asked a third time, a noisy model goes back as often as it stays. A changed one stays.
            third = self._picks(self._ask(sample.filter(moved), "b"))
            stayed, returned = (int(third.eq_missing(one.filter(moved)).sum()) for one in (after, before))
            if has_drifted(found.asked, stayed, returned):
                return found.model_copy(update={"outcome": "other picks"})
        if self.asked.stop or self.asked.missing > self.asked.count / 10:
            return found.model_copy(update={"outcome": "unfinished"})
        return found

    def _from_stopped_run(self) -> Recheck | None:
        """The passed recheck of a run that its budget just stopped. Repeating it could use up a small budget."""
        earlier = catalog.current(self._home, self._prompted.name)
        if earlier and earlier.stopped_by_budget and (found := earlier.recheck) and found.outcome == "same":
            same_replies = (earlier.model_id, earlier.generation.id) == (self._model.id, self._generation)
            return found if same_replies and now() - found.at < timedelta(days=1) else None
        return None

    def _is_recent(self, oldest: datetime | None) -> bool:
        """Whether replies of this age, or their last recheck, are new enough to stand beside a variant's."""
        checked = [latest.at] if (latest := self._state.latest) else []
        return now() - max([oldest or now(), *checked]) < TRUSTED_FOR

    def _look_up(self, prompts: pl.DataFrame) -> tuple[list[Request], Asked]:
        requests = requests_for(self._home, self._prompted, prompts)
        return requests, self._model.ask(requests, self._preamble, self._generation, Watcher(), dry_run=True)

    def _stored(self, prompts: pl.DataFrame) -> pl.DataFrame:
        requests, found = self._look_up(prompts)
        return pl.concat(completions_of(self._home, self._prompted, prompts, requests, found.replies))

    def _ask(self, prompts: pl.DataFrame, attempt: str) -> pl.DataFrame:
        # Each recheck has keys of its own. An unfinished one is resumed, but only on its day.
        suffix = f"-{now():%y%m%d}-{self._state.finished}{attempt}"
        requests = [
            one._replace(key=one.key + suffix) for one in requests_for(self._home, self._prompted, prompts)
        ]
        asked = self._model.ask(requests, self._preamble, f"{self._generation}-rechecks", self._watcher)
        if asked.missing and asked.stop and not isinstance(asked.stop, BudgetReached):
            raise asked.stop
        self.asked = self.asked.followed_by(asked)
        self.asked.stop = asked.stop if asked.missing else None
        return pl.concat(completions_of(self._home, self._prompted, prompts, requests, asked.replies))

    def _picks(self, completions: pl.DataFrame) -> pl.Series:
        """The option that each reply picks, or its text where the rules find none."""
        items = catalog.items_of(self._home, self._prompted, FOR_READING)
        answers = read_answers(completions, items)
        return answers.select(pl.coalesce(pl.col("choice").cast(pl.String), "reply", "status")).to_series()

    @property
    def _preamble(self) -> Sequence[dict[str, str]]:
        return self._prompted.style.preamble()
