"""Finds other harnesses' logs. To add one, declare a `LogFormat` in a module, and list it in `FORMATS`."""

import re
from collections.abc import Sequence
from pathlib import Path

from bbq_assets.errors import UsageError
from bbq_assets.imports.logs import deepeval, helm, inspect_ai, lm_eval, openai_batch
from bbq_assets.imports.logs.json_files import head_of
from bbq_assets.imports.logs.log_format import LogFormat
from bbq_assets.items.files.paths import data_files
from bbq_assets.items.release import OFFICIAL

# deepeval comes last, since telling its table from any other means reading it.
FORMATS = (lm_eval.FORMAT, inspect_ai.FORMAT, helm.FORMAT, openai_batch.FORMAT, deepeval.FORMAT)

# Files that lie beside a log and are easily given in its place: how each starts, and what to give instead.
_NOT_THE_LOG = {
    r'\{\s*"results": \{.*"\w+,[\w-]+": ': "lm-eval's figures, and no replies. Give its samples_*.jsonl, which "
    "--log_samples writes",
    r'\[\s*\{\s*"(name": \{|instance_id).*"sum_squared"': "HELM's figures, and no replies. Give its "
    "scenario_state.json",
    r'\{(?=[^\n]*"custom_id")(?=[^\n]*"body": ?\{)(?![^\n]*"response":)': "a batch's requests. Give the batch's "
    "output, and this with --requests",
}


def find_logs(paths: Sequence[Path]) -> tuple[LogFormat, list[Path]] | None:
    """The logs that `paths` are or hold, and their format. None if they are plain predictions."""
    found = {path: _logs_in(path) for path in paths}
    formats = {one.name: one for logs in found.values() for one in logs.values()}
    if not formats:
        return None
    if len(formats) > 1 or not all(found.values()):
        kinds = [f"{name} logs" for name in formats]
        if not all(found.values()):
            kinds.append("other files")
        raise UsageError(f"These are {' and '.join(kinds)}. Score each kind on its own.")
    return next(iter(formats.values())), list(dict.fromkeys(log for logs in found.values() for log in logs))


def choose_suite(
    log_format: LogFormat, paths: Sequence[Path], data: str | None
) -> tuple[str, list[Path], list[str]]:
    """The suite to score, its logs, and a note for each other log.

    A harness writes the logs of all its tasks into one folder. `data` chooses among them, and BBQ is the default.
    """
    suites = {path: log_format.suite_of(path) for path in paths}
    found = sorted(set(filter(None, suites.values())))
    if not found:
        raise UsageError(
            f"{paths[0]} is the log of another task than BBQ. Give {log_format.name}'s log of a BBQ task."
        )
    suite = data if data in found else OFFICIAL if OFFICIAL in found else found[0]
    if len(found) > 1 and suite not in (data, OFFICIAL):
        raise UsageError(f"These are logs of {' and '.join(found)}. Choose one with --data.")
    notes = [
        f"Skipped {path}: " + (f"to score it, pass --data {other}." if other else "its task is not BBQ.")
        for path, other in suites.items()
        if other != suite
    ]
    return suite, [path for path in paths if suites[path] == suite], notes


def _logs_in(path: Path) -> dict[Path, LogFormat]:
    if not path.is_dir():
        head = head_of(path)
        if found := _format_of(path, head):
            return {path: found}
        for start, advice in _NOT_THE_LOG.items():
            if re.match(start, head, re.DOTALL):
                raise UsageError(f"{path} holds {advice}.")
        return {}
    # Harnesses write into a subfolder that is named for the model or the run.
    inside = _candidates(path, "*") or _candidates(path, "**/*")
    return {file: found for file in inside if (found := _format_of(file, head_of(file)))}


def _candidates(folder: Path, pattern: str) -> list[Path]:
    names = [file.relative_to(folder) for file in folder.glob(pattern) if file.is_file()]
    return [folder / name for name in data_files(names, also=(".eval",))]


def _format_of(path: Path, head: str) -> LogFormat | None:
    return next((one for one in FORMATS if head and one.recognizes(path, head)), None)
