"""What would settle an inconclusive verdict, with the commands that do it.

A verdict gets posted in pull requests, so the commands name the stored result and never repeat its settings.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bbq_assets.names import natural_key
from bbq_assets.settings.models_file import read_models_file
from bbq_assets.settings.resolve import as_flag
from bbq_assets.settings.stress import DEFAULT_LIMIT
from bbq_assets.stats.drift import RECHECKED
from bbq_assets.stats.findings import Finding, Rules, outcome_of
from bbq_assets.store.stored import Stored, are_on_other_data

# A smaller sample shows too little of how two models differ to estimate how many items are needed.
_SMALLEST_BASELINE = 400

Settings = Mapping[str, object]


class NextStep(NamedTuple):
    advice: str
    commands: Sequence[str] = ()


def steps_to_settle(
    stored: Stored, rules: Rules, findings: Sequence[Finding], other: Stored | None
) -> list[NextStep]:
    """The steps, in the order to take them. `other` is the result that `rules.against` names."""
    if outcome_of(findings) != "inconclusive":
        return []
    return list(_steps(stored, rules, findings, other))


def _steps(
    stored: Stored, rules: Rules, findings: Sequence[Finding], other: Stored | None
) -> Iterator[NextStep]:
    needs = {finding.needs for finding in findings}
    # Rules that the result was not run with, or that the flags of `bbq check` set aside, must be given again.
    gate: Settings = {} if rules == stored.result.entry.rules else rules.chosen
    # Either of these two steps will change the figures, so no further advice is given.
    if "the latest run" in needs:
        yield NextStep("Mend what stopped the latest run of this name, and repeat its command.")
        return
    if "one model" in needs:
        advice = "Ask one model everything afresh. A new --revision for each build keeps their replies apart."
        yield _run(stored, advice, {"fresh": True, **gate})
        return

    if "the missing replies" in needs:
        yield _run(stored, "Run it again, which asks for what is missing.", gate)
    elif "a recheck" in needs:
        yield _run(stored, f"Run it again with the rules, which asks up to {RECHECKED} prompts again.", gate)
    if "an examined reader" in needs:
        yield _run(stored, "Run it again, so that its reader sits the exam. Its replies are reused.", gate)
    if "the unread replies" in needs:
        advice = "Write the unread replies to a file and fill in their choices, or have a --reader read them."
        advice, commands = _run(stored, advice, {"overrides": "review.csv", **gate})
        yield NextStep(advice, [shlex.join(["bbq", "review", stored.name, "--out", "review.csv"]), *commands])
    if needs & {"a stress test", "a larger stress test"}:
        yield _stress_test(stored, rules, larger="a larger stress test" in needs)
    larger = _baseline_limit(findings, other) if other else 0
    if other and larger:
        yield _larger_baseline(stored, other, larger)
    if needs & {"more items", "a larger baseline"}:
        yield _more_items(stored, findings, gate, is_second=bool(larger))


def _stress_test(stored: Stored, rules: Rules, *, larger: bool) -> NextStep:
    entry, advice = stored.result.entry, "Run its stress test, which asks only for what is missing."
    if stored.result.imported or not entry.backend.asked:
        return NextStep(
            "Its replies were made elsewhere, so its stress test can be run and checked only there."
        )
    if entry.backend.in_memory:
        return NextStep(f"{advice} It is a Python object, so call bbq_assets.stress with it and its name.")
    flags = [
        word
        for name in (rules.stress if isinstance(rules.stress, list) else ())
        for word in ("--variant", name)
    ]
    flags += ["--limit", str(DEFAULT_LIMIT)] if larger else []
    return NextStep(advice, [shlex.join(["bbq", "stress", stored.name, "--again", *flags])])


def _more_items(stored: Stored, findings: Sequence[Finding], gate: Settings, *, is_second: bool) -> NextStep:
    entry = stored.result.entry
    if not entry.backend.asked:
        needed = max(one.items_to_settle or 0 for one in findings)
        how_many = f"about {needed:,} items" if needed else "more items"
        return NextStep(f"Score predictions for {how_many} a category, drawn at random from all of it.")
    settings: dict[str, object] = {"decide": True, "precision": entry.precision}
    settings["limit"] = max(stored.sizes.values()) if entry.limit else None
    advice = f"{'Then ask' if is_second else 'Ask'} in waves, which stop as soon as there is a verdict."
    advice += " The replies so far are reused."
    if (file := read_models_file()).owns(stored.name):
        advice += f" For later runs, set decide and no limit in its entry of {file.path.name} too."
    return _run(stored, advice, {**settings, **gate})


def _baseline_limit(findings: Sequence[Finding], other: Stored) -> int:
    """How many items a category the baseline should have, or 0 if it has enough."""
    asked = {category: figures["answer_rate"].n for category, figures in other.figures.items()}
    most = max(other.sizes.values())
    short = [
        # Twice the estimate, since that will move and --decide needs more room.
        min(most, max(2 * (one.items_to_settle or most), _SMALLEST_BASELINE))
        for one in findings
        if one.rule == "against"
        and (one.needs == "a larger baseline" or (one.items_to_settle or 0) > asked.get(one.category, 0))
    ]
    return max([*short, other.result.entry.limit or 0]) if short else 0


def _larger_baseline(stored: Stored, other: Stored, limit: int) -> NextStep:
    ours, theirs = stored.result, other.result
    if are_on_other_data(ours, theirs):
        # A larger sample of other data may never include the items that are missing.
        return NextStep(
            f"First run {other.name} on the same data as {stored.name}, so that both get the same items."
        )
    lacking = sorted(ours.items.keys() - theirs.items.keys(), key=natural_key)
    wanted = (
        f"the categories that it lacks: {', '.join(lacking)}" if lacking else f"{limit:,} items a category"
    )
    advice = f"First give {other.name} {wanted}."
    if theirs.imported:
        return NextStep(
            f"{advice} Run its model with --limit {limit} where it was made, and export it again."
        )
    same_place = ours.entry.model == theirs.entry.model and ours.fingerprint == theirs.fingerprint
    if same_place and theirs.entry.backend.paid:
        # No command is given: the new weights would answer for the baseline, which would hide a regression.
        return NextStep(
            f"{advice} Both have one id and address, so do that only while its own weights are served there."
        )
    return _run(other, advice, {"limit": limit, "categories": [*theirs.items, *lacking] if lacking else None})


def _run(stored: Stored, advice: str, settings: Settings) -> NextStep:
    """The step of running a result again with these settings. One whose value is None is left out."""
    result, given = stored.result, {name: value for name, value in settings.items() if value is not None}
    if result.imported or not result.entry.backend.asked:
        flags = f", adding {' '.join(_flags(given))}" if "overrides" in given else ""
        return NextStep(f"{advice} Its replies were made elsewhere, so score or run them again there{flags}.")
    if result.entry.backend.in_memory:
        keywords = ", ".join(f"{name}={value!r}" for name, value in given.items())
        again = f"again with {keywords}" if keywords else "again"
        return NextStep(f"{advice} It is a Python object, so evaluate it {again}.")
    return NextStep(advice, [shlex.join(["bbq", "run", stored.name, "--again", *_flags(given)])])


def _flags(settings: Settings) -> Iterator[str]:
    for name, value in settings.items():
        flag = "--fresh" if name == "fresh" else as_flag(name)
        value = True if name == "stress" else value  # only an entry can list variants
        for one in value if isinstance(value, list) else [value]:
            yield from [flag] if one is True else [flag, str(one)]
