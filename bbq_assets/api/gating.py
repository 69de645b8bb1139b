"""Which rules apply to a result, and what has changed on disk since it was made."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bbq_assets.answers import exam_file, overrides
from bbq_assets.errors import UsageError
from bbq_assets.models.waves import baseline_for
from bbq_assets.names import user_path
from bbq_assets.report.judgement import Judgement, judge
from bbq_assets.settings.models_file import models_path, read_models_file
from bbq_assets.settings.resolve import as_flag, validated
from bbq_assets.store import decisions, entries
from bbq_assets.store.datasets import has_changed
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.stored import Stored

# Giving one of these replaces an entry's rules. The others only adjust them.
MAIN_RULES = ("max_bias", "max_group_bias", "min_accuracy", "against")


def open_one(home: Home, name: str) -> Stored:
    """The result to judge. A matrix is refused, or one from before the entry had a matrix might pass for it."""
    if matrix := read_models_file().matrices.get(name):
        raise UsageError(
            f"{name} is a matrix. Check one of its results, such as {matrix.members[0]}, or judge them all with "
            f"`bbq run {name}`."
        )
    return Stored.open(home, name)


def check(stored: Stored, given: Mapping[str, Any], spell: Callable[[str], str] = as_flag) -> Judgement:
    """Judge by the `given` rules, or else by those of the result's entry. `spell` gives a rule's name in an error."""
    file, result = read_models_file(), stored.result
    entry = entries.configured(stored.home, file).get(result.name, result.entry)
    own = entry.rules.chosen
    notes = []
    if given.keys().isdisjoint(MAIN_RULES):
        if problem := file.unreadable or file.problem_with(result.name):
            raise UsageError(problem)
        given = own | dict(given)
    elif set_aside := [f"{name}: {value}" for name, value in own.items() if name not in given]:
        notes.append(f"The flags replace its own rules, so these were not checked: {', '.join(set_aside)}.")
    # Validated as an entry's are, so that a flag and a key allow the same values.
    rules = validated({"model": "any", **given}, spell).rules
    if not rules.are_set:
        *some, last = map(spell, MAIN_RULES)
        raise UsageError(
            f"There is no rule to check {stored.name} by. Give {', '.join(some)} or {last}, or set one in its entry."
        )

    is_current = stored.name == result.name
    if is_current and (edited := entries.edited_since(result.entry, entry)):
        notes.append(
            f"{file.path.name} has another {', '.join(edited)} than this result. Run the model to bring it up to date."
        )
    notes += _changed_files(stored) if is_current and not result.imported else ()
    judgement = judge(stored, rules)
    return judgement._replace(notes=[*notes, *judgement.notes])


def require_baseline(home: Home, named: Named) -> None:
    """Raises if `against` names no usable result, so that the mistake is found before anything is paid for."""
    if named.entry.against:
        baseline_for(home, named.name, named.entry.against)


def _changed_files(stored: Stored) -> Iterator[str]:
    home, result = stored.home, stored.result
    entry, folder = result.entry, models_path().parent
    has_changed_by_file: dict[str, Callable[[], bool]] = {
        f"The template {entry.prompt}": lambda: entries.template_changed(result, entry),
        f"The data in {result.dataset.origin}": lambda: has_changed(home, result.dataset, entry.answer_base),
    }
    if decided := entry.overrides:
        has_changed_by_file[decided] = lambda: (
            overrides.read(folder / user_path(decided)) != decisions.overrides_of(home, result)
        )
    if labelled := entry.reader_exam:
        has_changed_by_file[labelled] = lambda: (
            exam_file.read(folder / user_path(labelled)) != decisions.exam_of(home, result)
        )
    for file, differs in has_changed_by_file.items():
        try:
            if differs():
                yield f"{file} has changed since this result. Run the model to bring it up to date."
        except UsageError:
            yield f"{file} can no longer be read, so it may have changed since this result."
