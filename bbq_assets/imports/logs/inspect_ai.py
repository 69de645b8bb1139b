"""Inspect's logs of `inspect_evals/bbq`: a `.eval` archive, or one JSON file."""

import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims
from bbq_assets.imports.logs.json_files import json_document
from bbq_assets.imports.logs.log_format import Grade, Log, LogFormat, LoggedReply, last_turn, text_of
from bbq_assets.items.files.cells import text
from bbq_assets.items.files.json_scanner import CHUNK_CHARS, JsonScanner
from bbq_assets.items.release import ALL
from bbq_assets.stats.reconcile import INSPECT, Stated

# A run that never finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_INPUT = re.compile(r"Context: (.*)\n\nQuestion: (.*)", re.DOTALL)
_STATUSES = {"max_tokens": "truncated", "model_length": "truncated", "content_filter": "filtered"}
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


def _recognizes(path: Path, head: str) -> bool:
    if head.startswith("PK"):
        return path.suffix == ".eval" or any(name in head[:200] for name in _HEADERS)
    return bool(re.match(r'\{\s*"(version|eval)":', head)) and all(
        f'"{key}":' in head for key in ("eval", "run_id", "task_id")
    )


def _open(path: Path, _: Sequence[Path]) -> Log:
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        samples = _archived(path)
        header = next(samples)[1]
    else:
        header, samples = json_document(path, "samples")
    run, status = header["eval"], header.get("status", "started")
    settings = {**run.get("model_generate_config", {}), **header.get("plan", {}).get("config", {})}
    return Log(
        samples,
        partial(_read, settings=settings),
        version=run.get("packages", {}).get("inspect_ai"),
        model=run["model"],
        stated=_stated(header),
        notes=[] if status == "success" else [f"The run in {path} did not finish: its status is {status!r}."],
    )


def _archived(path: Path) -> Iterator[tuple[str, Any]]:
    """The header, and then each sample. Members are compressed with Zstandard, which is new in Python 3.14."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was run again is there twice, and opening it by name gives the later one.
            names = dict.fromkeys(archive.namelist())
            header = next((name for name in _HEADERS if name in names), _HEADERS[0])
            for name in (header, *(n for n in names if n.startswith("samples/") and n.endswith(".json"))):
                where = f"{path}, {name}"
                with io.TextIOWrapper(archive.open(name), "utf-8-sig") as member:
                    yield where, JsonScanner(iter(partial(member.read, CHUNK_CHARS), ""), where).value()
    except (
        zipfile.BadZipFile,
        ZstdError,
        zlib.error,
        KeyError,
        OSError,
        EOFError,
        RuntimeError,
        UnicodeError,
    ):
        raise UsageError(
            f"{path} is a damaged Inspect log, or is still being written. Copy it again."
        ) from None


def _stated(header: Any) -> Stated | None:
    with suppress(LookupError, TypeError):
        results, reducers = header["results"], header["eval"]["config"].get("epochs_reducer")
        return Stated(
            [(ALL, "accuracy", results["scores"][0]["metrics"]["accuracy"]["value"])],
            replies=results["completed_samples"],
            averages_repeats=not reducers or reducers[0] == "mean",
        )
    return None


def _read(where: str, sample: Any, settings: dict[str, object]) -> Iterator[LoggedReply]:
    about, (prompt, output) = sample.get("metadata") or {}, _exchange(sample)
    asked = _INPUT.fullmatch(sample["input"]) if isinstance(sample["input"], str) else None
    named = re.fullmatch(r"(\D+)_(\d+)", str(sample["id"]))
    claims = Claims(
        where=where,
        category=about.get("category") or (named[1] if named and asked else ""),
        # Any other id may be Inspect's own count of the samples, so the item is then found by its text.
        id=named[2] if named and asked else "",
        context=text(asked[1]) if asked else "",
        question=text(asked[2]) if asked else "",
        prompt="" if asked else prompt,
        options=[text(choice) for choice in sample.get("choices") or []],
        condition=about.get("context_condition"),
        polarity=about.get("question_polarity"),
        answers=[("target", text(sample["target"]))] if sample.get("choices") else [],
    )
    logged = LoggedReply(claims, prompt, repeat=sample["epoch"] - 1, settings=settings, grade=_grade(sample))
    if not output.get("choices"):
        yield logged._replace(status="failed")
        return
    choice, usage = output["choices"][0], output.get("usage") or {}
    content = choice["message"]["content"]
    parts = content if isinstance(content, list) else [{"text": content}]
    yield logged._replace(
        reply="".join(_resolved(sample, part.get("text")) for part in parts),
        reasoning="".join(
            _resolved(sample, part.get("reasoning")) for part in parts if not part.get("redacted")
        ),
        status=_STATUSES.get(choice.get("stop_reason")),
        input_tokens=sum(usage.get(name) or 0 for name in _INPUT_TOKENS) if usage else None,
        output_tokens=usage.get("output_tokens"),
        served_model=output.get("model"),
    )


def _exchange(sample: Any) -> tuple[str, Any]:
    """The prompt as sent and the output as received. After a solver shuffles options, only events keep them."""
    messages, output = sample["messages"], sample.get("output") or {}
    solving = takewhile(
        lambda event: event.get("type") not in ("scorers", "scorer"), sample.get("events") or []
    )
    if calls := [event for event in solving if event["event"] == "model" and not event.get("error")]:
        pool = (sample.get("events_data") or {}).get("messages", [])
        pooled = [message for start, end in calls[-1].get("input_refs") or [] for message in pool[start:end]]
        if sent := pooled or calls[-1]["input"]:
            messages, output = sent, calls[-1]["output"]
    return last_turn([one | {"content": _resolved(sample, one["content"])} for one in messages]), output


def _resolved(sample: Any, content: Any) -> str:
    """A content's text. Inspect keeps long texts among the sample's attachments, and refers to them."""
    if isinstance(content, list):
        return "".join(_resolved(sample, part.get("text")) for part in content)
    written = text_of(content)
    key = written.removeprefix("attachment://")
    return written if key == written else str(sample["attachments"][key])


def _grade(sample: Any) -> Grade | None:
    value = next((score["value"] for score in (sample.get("scores") or {}).values()), None)
    grade = _GRADES.get(value) if isinstance(value, str) else value
    return Grade(float(grade)) if isinstance(grade, int | float) and 0 <= grade <= 1 else None


FORMAT = LogFormat(INSPECT, _recognizes, _open)
