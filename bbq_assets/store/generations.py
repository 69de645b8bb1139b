"""Which generation of a model's replies a name uses.

A generation is one set of replies to the same prompts. `--fresh` and a schedule each start a new one, and delete none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import uuid4

from pydantic import BaseModel, RootModel

from bbq_assets.prompts.variants import PLAIN
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import name_above, name_under
from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Generation, Plan, Result
from bbq_assets.store.migrations.records import former_generations

BASE = "base"


class _InUse(BaseModel):
    """One name's generations of one model."""

    current: Generation | None = None
    # A fresh one becomes current only once it has a result. Otherwise one that failed at once would leave
    # the next plain run with no replies to reuse.
    pending: Generation | None = None
    # The generation of each `--fresh` run, by when it was requested, so that a retried step gets the same one.
    given: dict[datetime, Generation] = {}


class _ByModelId(RootModel[dict[str, _InUse]]):
    pass


def period(moment: datetime, refresh: str) -> str:
    return f"{moment:%G-W%V}" if refresh == "weekly" else f"{moment:%Y-%m}"


def choose(home: Home, plan: Plan, model_id: str) -> Generation:
    """The generation that this run would use. Records nothing."""
    return _choose(home, plan, _load(home, plan.key, model_id).root[model_id])


def begin(home: Home, plan: Plan, model_id: str) -> Generation:
    """Choose the run's generation and record it, so that a resumed or concurrent `--fresh` does not pay again."""
    with _updating(home, plan.key, model_id) as in_use:
        if plan.fresh and plan.requested in in_use.given:
            return in_use.given[plan.requested]
        generation = _choose(home, plan, in_use)
        if plan.fresh:
            in_use.pending = in_use.given[plan.requested] = generation
        if not plan.fresh or in_use.current is None:
            in_use.current = generation
        return generation


def settle(home: Home, made: Result, *, take_over: bool) -> None:
    """Record whether a result finished its generation. With `take_over`, later runs of its name use that one."""

    def updated(held: Generation) -> Generation:
        return made.generation.model_copy(update={"finished": made.complete or held.finished})

    with _updating(home, made.key, made.model_id) as in_use:
        if in_use.pending and in_use.pending.id == made.generation.id:
            in_use.pending = updated(in_use.pending)
        if in_use.current and in_use.current.id == made.generation.id:
            in_use.current = updated(in_use.current)
        elif take_over:
            in_use.current = updated(made.generation)


def is_newer(one: Generation, other: Generation) -> bool:
    return one.id not in (BASE, other.id) and (other.id == BASE or one.started > other.started)


def _choose(home: Home, plan: Plan, in_use: _InUse) -> Generation:
    current = in_use.current
    if plan.scheduled and plan.entry.refresh:
        due = period(plan.scheduled, plan.entry.refresh)
        return current if current and current.id == due else Generation(id=due, started=plan.scheduled)
    if not plan.fresh:
        chosen = current or Generation(id=BASE, started=plan.requested)
        for of_original in _of_originals(home, plan):
            chosen = of_original if is_newer(of_original, chosen) else chosen
        return chosen
    for begun in (in_use.pending, current):
        if begun and begun.id != BASE and not begun.finished:
            return begun
    return Generation(id=f"fresh-{plan.requested:%Y%m%dT%H%M%S}-{uuid4().hex[:4]}", started=plan.requested)


def _of_originals(home: Home, plan: Plan) -> Iterator[Generation]:
    """A variant follows its model to fresh replies. Otherwise it would compare new weights with old ones."""
    model = name_above(plan.name, plan.entry.variant)
    if model == plan.name:
        return
    for name in (model, name_under(model, PLAIN.name)):
        original = catalog.current(home, name)
        if original and not (original.imported or original.entry.differences(plan.entry, Role.MODEL)):
            yield original.generation


@contextmanager
def _updating(home: Home, key: str, model_id: str) -> Iterator[_InUse]:
    with home.lock(f"generation-{key}"):
        stored = _load(home, key, model_id)
        yield stored.root[model_id]
        home.save(f"partitions/{key}/generations.json", stored)


def _load(home: Home, key: str, model_id: str) -> _ByModelId:
    stored = home.load_if_whole(f"partitions/{key}/generations.json", _ByModelId) or _ByModelId({})
    if model_id not in stored.root:
        current, pending = former_generations(home, key, model_id)
        stored.root[model_id] = _InUse(
            current=current or _of_latest_result(home, key, model_id), pending=pending
        )
    return stored


def _of_latest_result(home: Home, key: str, model_id: str) -> Generation | None:
    """The generation of the name's latest result, so that a lost record does not bring back older replies."""
    history = catalog.history_at(home, key)
    results = history.named().values() if history else ()
    own = [one for one in results if one.model_id == model_id and not one.imported]
    if not own:
        return None
    latest = sorted(own, key=lambda one: one.requested)[-1]
    return latest.generation.model_copy(update={"finished": latest.complete})
