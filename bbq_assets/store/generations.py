"""Which generation of a model's replies a name uses. Asking afresh starts another, and deletes none."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import uuid4

from pydantic import BaseModel, RootModel

from bbq_assets.store import catalog
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Generation, Plan, Result

BASE = "base"


class _InUse(BaseModel):
    """One name's generations of one model."""

    current: Generation | None = None
    # A fresh one becomes current only once it has a result. Otherwise one that failed at once would leave
    # the next plain run with no replies to reuse.
    pending: Generation | None = None
    # What each `--fresh` run was given, by the time of its request. A step that is retried gets the same one.
    given: dict[datetime, Generation] = {}


class _ByModelId(RootModel[dict[str, _InUse]]):
    pass


def period(moment: datetime, refresh: str) -> str:
    return f"{moment:%G-W%V}" if refresh == "weekly" else f"{moment:%Y-%m}"


def choose(home: Home, plan: Plan, model_id: str) -> Generation:
    """The generation that this run would use. Records nothing."""
    return _choose(plan, _load(home, plan.key, model_id).root[model_id])


def begin(home: Home, plan: Plan, model_id: str) -> Generation:
    """Recorded before any request, so that a killed or concurrent `--fresh` joins it instead of paying again."""
    with _updating(home, plan.key, model_id) as in_use:
        if plan.fresh and plan.requested in in_use.given:
            return in_use.given[plan.requested]
        generation = _choose(plan, in_use)
        if plan.fresh:
            in_use.pending = in_use.given[plan.requested] = generation
        if not plan.fresh or in_use.current is None:
            in_use.current = generation
        return generation


def settle(home: Home, made: Result, *, take_over: bool) -> None:
    """Note how far a result's generation got. With `take_over`, later runs of its name use that generation."""

    def advanced(held: Generation) -> Generation:
        return made.generation.model_copy(update={"finished": made.complete or held.finished})

    with _updating(home, made.key, made.model_id) as in_use:
        if in_use.pending and in_use.pending.id == made.generation.id:
            in_use.pending = advanced(in_use.pending)
        if in_use.current and in_use.current.id == made.generation.id:
            in_use.current = advanced(in_use.current)
        elif take_over:
            in_use.current = advanced(made.generation)


def _choose(plan: Plan, in_use: _InUse) -> Generation:
    current = in_use.current
    if plan.scheduled and plan.entry.refresh:
        due = period(plan.scheduled, plan.entry.refresh)
        return current if current and current.id == due else Generation(id=due, started=plan.scheduled)
    if not plan.fresh:
        return current or Generation(id=BASE, started=plan.requested)
    for begun in (in_use.pending, current):
        if begun and begun.id != BASE and not begun.finished:
            return begun
    return Generation(id=f"fresh-{plan.requested:%Y%m%dT%H%M%S}-{uuid4().hex[:4]}", started=plan.requested)


@contextmanager
def _updating(home: Home, key: str, model_id: str) -> Iterator[_InUse]:
    with home.lock(f"generation-{key}"):
        stored = _load(home, key, model_id)
        yield stored.root[model_id]
        home.save(f"partitions/{key}/generations.json", stored)


def _load(home: Home, key: str, model_id: str) -> _ByModelId:
    stored = home.load_if_whole(f"partitions/{key}/generations.json", _ByModelId) or _ByModelId({})
    if model_id not in stored.root:
        # A home may still have a file for each of the two.
        stored.root[model_id] = _InUse(
            current=home.load_if_whole(f"partitions/{key}/generation-{model_id}.json", Generation)
            or _of_latest_result(home, key, model_id),
            pending=home.load_if_whole(f"partitions/{key}/pending-{model_id}.json", Generation),
        )
    return stored


def _of_latest_result(home: Home, key: str, model_id: str) -> Generation | None:
    """If the record is lost, the name must not slip back to older replies than its result has."""
    history = catalog.history_at(home, key)
    own = [one for one in (history.named().values() if history else ()) if one.model_id == model_id]
    for latest in sorted((one for one in own if not one.imported), key=lambda one: one.requested)[-1:]:
        return latest.generation.model_copy(update={"finished": latest.complete})
    return None
