"""Each name's current result and the dated results that it replaced."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel, model_validator

from bbq_assets.answers.outcomes import COMPLETIONS, PICKS, outcomes
from bbq_assets.errors import UsageError, did_you_mean
from bbq_assets.items.structure import WITHOUT_PASSAGES
from bbq_assets.names import DATED, hashed_slug, key_for, natural_key, slug
from bbq_assets.prompts.templates import ANSWER_KEY, QUESTION_KEY
from bbq_assets.prompts.variants import as_asked
from bbq_assets.settings.resolve import anchored_model
from bbq_assets.store.home import Damaged, Home, LostFrame, warn
from bbq_assets.store.manifests import Plan, Prompted, Result, now
from bbq_assets.store.migrations.records import with_current_scores

_FIGURE_VALUE = ["category", "dimension", "slice", "metric", "value"]
# By stage, the file in partitions/KEY/ that holds its latest value.
LATEST_FILES = {
    "model_settings": "plan",
    "prompts": "prompted",
    "completions": "completed",
    "readings": "read",
    "answers": "answered",
}


class History(BaseModel):
    """A name's results."""

    current: Result
    replaced: dict[str, Result] = {}  # by dated name

    @model_validator(mode="after")
    def _require_scores(self) -> Self:
        if not all(one.answers and one.scores for one in self.named().values()):
            raise ValueError("a result has no answers or scores")
        return self

    def named(self) -> dict[str, Result]:
        """Every result, the current one by its name and the others by their dated names."""
        return {**self.replaced, self.current.name: self.current}

    def keep(self, result: Result) -> str:
        """Add a replaced result, and return its dated name."""
        dated = f"{result.name}@{result.completed:%Y-%m-%dT%H-%M-%S}"
        if dated in self.replaced:
            dated += f".{len(self.replaced)}"
        self.replaced[dated] = result
        return dated


def history(home: Home, name: str) -> History | None:
    return history_at(home, key_for(name))


def history_at(home: Home, key: str) -> History | None:
    """A damaged history counts as missing, with a warning, so that work on other names goes on."""
    try:
        return _read(home, key)
    except Damaged as error:
        warn(f"{error} Its result is left out.")
        return None


def histories(home: Home) -> list[History]:
    found = (history_at(home, key) for key in home.keys_in("results"))
    return sorted(filter(None, found), key=lambda one: natural_key(one.current.name))


def whole(home: Home, results: dict[str, Result]) -> dict[str, Result]:
    """The results that still have all their frames. Each of the others gets a warning."""
    is_intact = cache(home.has_frame)
    kept = {}
    for name, result in results.items():
        needed = (result.scores, result.answers, result.prompts, *result.items.values())
        if lost := next((path for path in needed if not is_intact(path)), None):
            again = "run the model again, which reuses its replies, " if name == result.name else ""
            warn(
                f"{name} is left out, because {home.root / lost} is missing or damaged. Restore that file, "
                f"{again}or remove the result with `bbq rm`."
            )
        else:
            kept[name] = result
    return kept


def current(home: Home, name: str) -> Result | None:
    return current_at(home, key_for(name))


def current_at(home: Home, key: str) -> Result | None:
    return one.current if (one := history_at(home, key)) else None


def latest_path(key: str, stage: str) -> str:
    """Where a name's latest value of a stage before `scores` is kept."""
    return f"partitions/{key}/{LATEST_FILES[stage]}.json"


def is_overtaken(home: Home, result: Result) -> bool:
    """True if a later run of its name has begun and has given no result, so it failed or is still under way."""
    latest = None if result.imported else home.load_if_whole(latest_path(result.key, "model_settings"), Plan)
    return latest is not None and latest.requested > result.requested


def by_name(found: list[History]) -> dict[str, Result]:
    return {name: result for one in found for name, result in one.named().items()}


def listed(home: Home) -> dict[str, Result]:
    """The current results that are on the leaderboard."""
    return {one.current.name: one.current for one in histories(home) if one.current.on_leaderboard}


def add(home: Home, result: Result) -> str | None:
    """Store a result under its name. Returns the dated name of any result that this moves to history."""
    with home.lock(f"result-{result.key}"):
        stored, dated = _read_for_update(home, result.name), None
        if stored is None:
            stored = History(current=result)
        else:
            # Runs can finish out of order; the name goes to the one that was asked for last.
            older, newer = sorted([stored.current, result], key=lambda one: one.requested)
            same_replies = _have_same_replies(home, newer, older)
            extends = _extends(home, newer, older, same_replies=same_replies)
            if not extends:
                dated = stored.keep(older)
            # A result's date is that of its replies, so reading them again does not change it.
            if same_replies and (extends or _is_reread(newer, older)):
                newer = newer.model_copy(update={"completed": older.completed})
            stored.current = newer
        home.save(path_of(result.name), stored)
    return dated


def find(home: Home, name: str) -> tuple[str, Result]:
    """A result and its full name, from a name, the start of a dated name, or a model id with its default name."""
    if dated := DATED.fullmatch(name):
        if one := _read(home, key_for(dated["name"])):
            return _replaced(one, name)
    elif result := (one.current if (one := _read(home, key_for(name))) else _with_default_name(home, name)):
        return result.name, result
    hint = (
        did_you_mean(name, listed(home)) or " Make one with `bbq run MODEL` or `bbq demo`, or check BBQ_HOME."
    )
    raise UsageError(f"There is no result named {name!r} in {home.root}.{hint}")


def remove(home: Home, name: str) -> None:
    """Remove one replaced result by its dated name, or else a name's result with all its history."""
    owner = dated["name"] if (dated := DATED.fullmatch(name)) else name
    with home.lock(f"result-{key_for(owner)}"):
        if not dated:
            home.files.delete(path_of(name))
        elif one := home.load(path_of(owner), History):
            one.replaced.pop(name, None)
            home.save(path_of(owner), one)


def _read_for_update(home: Home, name: str) -> History | None:
    """The history as it is stored. A damaged file is copied aside, since the caller will overwrite it."""
    try:
        return home.load(path_of(name), History)
    except Damaged:
        aside = f"{path_of(name)}.damaged-{now():%Y%m%dT%H%M%S}"
        home.write(aside, home.read(path_of(name)) or b"")
        warn(f"The earlier results of {name} could not be read. They are kept as {home.root / aside}.")
        return None


def _read(home: Home, key: str) -> History | None:
    stored = home.load(f"results/{key}.json", History)
    # A copy such as m-old.json holds another name's results.
    if stored is None or stored.current.key != key:
        return None
    return History(
        current=with_current_scores(home, stored.current),
        replaced={name: with_current_scores(home, one) for name, one in stored.replaced.items()},
    )


def _replaced(one: History, name: str) -> tuple[str, Result]:
    matches = [name] if name in one.replaced else [other for other in one.replaced if other.startswith(name)]
    if len(matches) != 1:
        raise UsageError(f"{name!r} does not single out a result. Choose from: {', '.join(one.named())}.")
    return matches[0], one.replaced[matches[0]]


def _with_default_name(home: Home, model: str) -> Result | None:
    """The model's result under its default name. Another model's id may have the same slug, so the id is checked."""
    found = filter(None, (current(home, name) for name in (hashed_slug(model), slug(model))))
    ids = (model, anchored_model(model, Path.cwd()))
    return next((result for result in found if result.entry.model in ids), None)


def items_of(home: Home, manifest: Prompted, columns: list[str] | None = None) -> pl.DataFrame:
    """Every item of its categories, in its sample or not, as its prompt asks them."""
    stored = pl.concat(
        home.items(path, official=manifest.dataset.official, columns=columns)
        for path in manifest.items.values()
    )
    # In one chunk, or each join with it would copy it into one.
    return as_asked(stored.rechunk(), manifest.style.variant)


def outcomes_of(home: Home, result: Result, columns: list[str] | None = None) -> pl.DataFrame:
    """Its answers, or these columns of them, joined to their items. Without `reply` they have no other text either."""
    texts = columns is None or "reply" in columns
    items = items_of(home, result, None if texts else WITHOUT_PASSAGES)
    return outcomes(answers_of(home, result, columns), items, texts=texts)


def answers_of(home: Home, result: Result, columns: list[str] | None = None) -> pl.DataFrame:
    """Its answers with `shown`, a log's own option order, which is stored with the completions."""
    answers = home.frame(result.answers, columns and list(dict.fromkeys([*columns, *ANSWER_KEY])))
    return _with_order(answers, _orders_shown(home, result))


def answer_batches(home: Home, result: Result) -> Iterator[pl.DataFrame]:
    """All columns of `answers_of`, a batch of rows at a time."""
    orders = _orders_shown(home, result)
    return (_with_order(answers, orders) for answers in home.batches(result.answers))


def _orders_shown(home: Home, result: Result) -> pl.DataFrame | None:
    if not result.entry.backend.asked:
        try:
            return home.frame(result.completions, [*ANSWER_KEY, "shown"]).unique(ANSWER_KEY)
        except LostFrame:
            warn(f"The order in which {result.name} was shown its options is lost. Run `bbq score` again.")
    return None


def _with_order(answers: pl.DataFrame, orders: pl.DataFrame | None) -> pl.DataFrame:
    if orders is None:
        return answers.with_columns(shown=pl.lit(None, COMPLETIONS["shown"].dtype))
    return answers.join(orders, on=ANSWER_KEY, how="left", maintain_order="left")


def _have_same_replies(home: Home, a: Result, b: Result) -> bool:
    """Another release may store the same rows as other bytes, so frames with two paths can still be equal."""
    if a.completions == b.completions:
        return True
    if a.questions != b.questions or not (home.has_frame(a.completions) and home.has_frame(b.completions)):
        return False
    ours, theirs = (_row_hashes(home, one.completions, list(COMPLETIONS)) for one in (a, b))
    return ours.equals(theirs)


def _row_hashes(home: Home, frame: str, columns: list[str]) -> pl.Series:
    return pl.concat(batch.hash_rows() for batch in home.batches(frame, columns))


def _is_reread(newer: Result, older: Result) -> bool:
    """True if both come from one generation of replies, and a reader or overrides read them for either."""
    has_decisions = any(one.reader or one.overrides for one in (newer, older))
    return has_decisions and (newer.model_id, newer.generation.id) == (older.model_id, older.generation.id)


def _extends(home: Home, newer: Result, older: Result, *, same_replies: bool) -> bool:
    """True if the newer result holds all that the older does, so that the older need not be kept."""

    def identity(result: Result) -> tuple[object, ...]:
        model = (result.model_id, result.generation.id) if result.entry.backend.asked else None
        return model, result.style, result.orders, result.dataset.checksum

    if identity(newer) != identity(older) or newer.questions < older.questions:
        return False
    if same_replies and (newer.answers, newer.scores) == (older.answers, older.scores):
        return True
    if not (home.has_frame(older.answers) and home.has_frame(older.scores)):
        return same_replies  # if the replies are the same, this is a rebuild of the lost frames

    def lost(old: str, new: str, columns: list[str]) -> pl.Series:
        """For each old row, whether the new frame lacks it."""
        return ~_row_hashes(home, old, columns).is_in(_row_hashes(home, new, columns).implode())

    had_a_reply = home.frame(older.answers, ["status"])["status"].ne_missing("failed")
    # Figures may move with more replies. With the same replies, a change means that the scoring changed.
    changed_figures = same_replies and lost(older.scores, newer.scores, _FIGURE_VALUE).any()
    return not (
        changed_figures
        or lost(older.answers, newer.answers, QUESTION_KEY).any()
        or (lost(older.answers, newer.answers, [*PICKS, "reply"]) & had_a_reply).any()
    )


def path_of(name: str) -> str:
    return f"results/{key_for(name)}.json"
