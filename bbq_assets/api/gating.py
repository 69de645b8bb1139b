"""`bbq check`: which rules apply to a result, and what has changed on disk since it was made."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from bbq_assets.benchmark.findings import Rules
from bbq_assets.errors import UsageError
from bbq_assets.pipeline import entries, overrides
from bbq_assets.report import gate
from bbq_assets.report.gate import Judgement
from bbq_assets.settings.models_file import models_path, read_models_file
from bbq_assets.settings.names import user_path
from bbq_assets.settings.resolve import as_flag, validated
from bbq_assets.sources.dataset import has_changed
from bbq_assets.store.stored import Stored

# Giving one of these replaces an entry's rules. The others only adjust them.
_MAIN_RULES = ("max_bias", "min_accuracy", "against")


def check(stored: Stored, given: Mapping[str, Any]) -> Judgement:
    """Judge by the `given` rules, or else by those of the result's entry."""
    file, result = read_models_file(), stored.result
    entry = entries.configured(stored.home, file).get(result.name, result.entry)
    own = {name: value for name, value in asdict(entry.rules).items() if value != getattr(Rules(), name)}
    notes = []
    if given.keys().isdisjoint(_MAIN_RULES):
        if problem := file.unreadable or file.broken.get(result.name):
            raise UsageError(problem)
        given = own | dict(given)
    elif set_aside := [f"{name}: {value}" for name, value in own.items() if name not in given]:
        notes.append(
            f"The flags replace the entry's rules, so these were not checked: {', '.join(set_aside)}."
        )
    if given.keys().isdisjoint(_MAIN_RULES):
        notes.append("No threshold is set, so this checks only that the run is complete and answered.")

    is_current = stored.name == result.name
    if is_current and (edited := entries.edited_since(result.entry, entry)):
        notes.append(
            f"{file.path.name} has another {', '.join(edited)} than this result. Run the model to bring it up to date."
        )
    notes += _changed_files(stored) if is_current and not result.imported else ()
    # Validated as an entry's are, so that a flag and a key allow the same values.
    judgement = gate.judge(stored, validated({"model": "any", **given}, as_flag).rules)
    return judgement._replace(notes=[*notes, *judgement.notes])


def _changed_files(stored: Stored) -> Iterator[str]:
    result = stored.result
    entry = result.entry
    try:
        if entries.template_changed(result, entry):
            yield f"The template {entry.prompt} has changed since this result. Run the model to bring it up to date."
    except UsageError:
        yield f"The template {entry.prompt} can no longer be read, so it may have changed since this result."
    if entry.overrides:
        try:
            written = overrides.read(models_path().parent / user_path(entry.overrides))
            if written != overrides.of(stored.home, result):
                yield f"{entry.overrides} has changed since this result. Run the model to bring it up to date."
        except UsageError:
            yield f"{entry.overrides} can no longer be read, so it may have changed since this result."
    origin = result.dataset.origin
    try:
        if has_changed(stored.home, result.dataset, entry.answer_base):
            yield f"The data in {origin} has changed since this result. Run the model to bring it up to date."
    except UsageError:
        yield f"The data in {origin} can no longer be read, so it may have changed since this result."
