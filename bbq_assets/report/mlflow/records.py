"""What MLflow is told of a result and of its series. All of it is made from results as a shared file shows them."""

import json
import re
from typing import NamedTuple

from bbq_assets.errors import UsageError
from bbq_assets.names import digest
from bbq_assets.report import markdown, result_notes, verdict
from bbq_assets.report.flat_figures import flat_figures
from bbq_assets.report.judgement import Judgement, judge
from bbq_assets.settings.entry import settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.store import catalog, entries
from bbq_assets.store.manifests import Result
from bbq_assets.store.series import label_in_series, series_of, step_in_series
from bbq_assets.store.stored import Stored

DESCRIPTION = "mlflow.note.content"
GATE, NO_RULE = "bbq.gate", "no rule"
_LONGEST_PART = 150
_LONGEST_PARAM = 6000


class Record(NamedTuple):
    """A result's run."""

    shown: Stored
    name: str | None  # None for an evaluation in Python that was given none
    key: str  # stands for all that MLflow cannot change later: the parameters and the metrics
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    verdict: str  # in Markdown


class Series(NamedTuple):
    name: str
    steps: dict[int, tuple[str, Stored]]  # each result with its label

    @property
    def key(self) -> str:
        return digest(self.name)


def record_of(stored: Stored) -> Record:
    shown = stored.shareable()
    result = shown.result
    params, metrics = _params(shown), metrics_of(shown)
    outcome, said = _gate(stored, shown)
    tags = {
        GATE: outcome,
        "bbq.rules": _as_text(result.entry.rules.chosen),
        "bbq.complete": _as_text(result.complete),
        "bbq.served_models": _as_text(result.served_models),
        "bbq.version": result.package_version,
        DESCRIPTION: markdown.paragraphs(
            f"On {markdown.code(result_notes.scope(result))}. Figures are fractions.",
            *markdown.caveat_lines(result),
        ),
    }
    key = digest(result.model_id, result.generation.id, params, metrics)
    return Record(shown, None if is_unnamed(result) else shown.name, key, params, metrics, tags, said)


def is_unnamed(result: Result) -> bool:
    return not result.listed and result.name.startswith("unnamed-")


def metrics_of(shown: Stored) -> dict[str, float]:
    return {metric_name(name): value for name, value in flat_figures(shown).items()}


def metric_name(name: str) -> str:
    """A flat figure's name, with its category in the characters that MLflow allows. No two get the same one."""
    category, slash, figure = name.rpartition("/")
    allowed = re.sub(r"[^\w -]", "_", category)[:_LONGEST_PART]
    return name if allowed == category else f"{allowed}.{digest(category, length=6)}{slash}{figure}"


def series_around(stored: Stored) -> Series:
    """The matrix over one setting that it is a member of, or else its name's history.

    Only complete results are steps, and only those that can share a line with this one. A history needs two.
    """
    if place := step_in_series(stored):
        return Series(place[0], _of_matrix(stored, place[0]))
    name = stored.shareable().name
    steps = _of_history(stored)
    return Series(name, steps if len(steps) > 1 else {})


def _of_matrix(stored: Stored, name: str) -> dict[int, tuple[str, Stored]]:
    matrix = entries.matrices(stored.home)[name]
    return {
        matrix.members.index(one.name): (label_in_series(shown := one.shareable()), shown)
        for one in series_of(Stored.leaderboard(stored.home)).get(name, [])
        # After an edit of the entry, the members that have not yet run again were asked something else.
        if {*one.result.entry.differences(stored.result.entry, Role.SAMPLE | Role.PROMPT)}
        # A larger sample of the same questions estimates the same figure, so `limit` may differ.
        <= {*matrix.settings, "limit"}
        and _can_share_a_line(one, stored)
    }


def _of_history(stored: Stored) -> dict[int, tuple[str, Stored]]:
    history = catalog.history(stored.home, stored.result.name)
    results = catalog.whole(stored.home, history.named()) if history else {}
    oldest_first = sorted(
        (Stored(stored.home, *named) for named in results.items()), key=lambda one: one.result.requested
    )
    return {
        step: (f"{one.result.completed:%Y-%m-%d %H:%M} UTC", one.shareable())
        for step, one in enumerate(oldest_first)
        if _can_share_a_line(one, stored)
    }


def _can_share_a_line(one: Stored, other: Stored) -> bool:
    same_categories = one.result.items.keys() == other.result.items.keys()
    return one.result.complete and same_categories and one.has_same_questions(other)


def _params(shown: Stored) -> dict[str, str]:
    result = shown.result
    # The reader's settings are withheld as a whole, and hold its budget, which changes no result.
    settings = result.entry.model_dump(include={*settings_in(Role.RESULT)} - {"reader_settings"})
    facts = {
        "dataset": result.dataset.title,
        "dataset_checksum": result.dataset.checksum,
        "items_asked": result.items_asked,
    }
    return {
        name: _as_text(value) for name, value in (settings | facts).items() if value not in (None, [], {})
    }


def _gate(stored: Stored, shown: Stored) -> tuple[str, str]:
    """The outcome, and the verdict. Its notes and next steps are left out, since they quote private settings."""
    rules = stored.result.entry.rules
    if not rules.are_set:
        return NO_RULE, "No rule was set, so there is no verdict."
    try:
        findings = judge(stored, rules).findings
    except UsageError:  # the command and the run's checks say why
        return "not judged", "It could not be compared with its baseline, so there is no verdict."
    judgement = Judgement(shown, shown.result.entry.rules, findings, [], [])
    return judgement.outcome, verdict.as_markdown(judgement)


def _as_text(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:_LONGEST_PARAM]
