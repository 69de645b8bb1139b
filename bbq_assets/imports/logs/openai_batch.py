"""The output of OpenAI's Batch API. Its rows say nothing of their items, so they are joined to the requests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bbq_assets.answers.responses import (
    BLOCKED_IN_A_200,
    as_choice,
    read_choice,
    served_by,
    tokens_used,
    used_whole_cap,
)
from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims
from bbq_assets.imports.logs.json_files import json_lines
from bbq_assets.imports.logs.log_format import Log, LogFormat, LoggedReply, generation_settings, last_turn
from bbq_assets.items.files.cells import shown


def _recognizes(_: Path, head: str) -> bool:
    first = head.partition("\n")[0]
    if re.search(r'"(example_id|question)":', first):
        return False  # Someone has joined it to its items already.
    return (
        first.startswith("{")
        and '"custom_id":' in first
        and bool(re.search(r'"response": ?(\{|null)', first))
    )


def _open(path: Path, request_files: Sequence[Path]) -> Log:
    if not request_files:
        raise UsageError(
            f"{path} is a batch's output, which does not say what was asked. Give the file that was submitted "
            "with --requests."
        )
    requests: dict[str, tuple[str, Mapping[str, object]]] = {}
    for where, line in (entry for file in request_files for entry in json_lines(file)):
        if not isinstance(line, dict) or not {"custom_id", "body"} <= line.keys():
            raise UsageError(f"{where}: a batch's request has `custom_id` and `body`. Check --requests.")
        body = line["body"]
        asked = body.get("messages") or body.get("input") or body["prompt"]
        request = (asked if isinstance(asked, str) else last_turn(asked), generation_settings(body))
        if requests.setdefault(line["custom_id"], request) != request:
            raise UsageError(f"{where}: another request has the same custom_id. Score each batch on its own.")
    return Log(json_lines(path), partial(_read, requests=requests))


def _read(
    where: str, line: Any, requests: Mapping[str, tuple[str, Mapping[str, object]]]
) -> Iterator[LoggedReply]:
    if line["custom_id"] not in requests:
        raise UsageError(f"no request has the custom_id {shown(line['custom_id'])}. Check --requests.")
    prompt, settings = requests[line["custom_id"]]
    logged = LoggedReply(Claims(where=where, prompt=prompt), prompt, settings=settings)
    response = line["response"] or {}
    if line.get("error") or response.get("status_code") != 200:
        yield logged._replace(status="failed")
        return
    body = response["body"]
    if error := body.get("error"):
        blocked = isinstance(error, dict) and error.get("code") in BLOCKED_IN_A_200
        yield logged._replace(status="filtered" if blocked else "failed")
        return
    read, written = tokens_used(body)
    served = served_by(body, str(settings.get("model", "")))
    logged = logged._replace(served_model=served, input_tokens=read, output_tokens=written)
    choices = body["choices"] if "choices" in body else [as_choice(body)]
    if not choices:
        yield logged._replace(status="failed")
    for choice in choices:
        said = read_choice(choice | {"message": choice.get("message") or {"content": choice.get("text")}})
        # The tokens of several choices are given only as their sum.
        cut = len(choices) == 1 and used_whole_cap(said.text, written, settings)
        yield logged._replace(
            reply=said.text,
            status=said.status or ("truncated" if cut else None),
            reasoning=f"{said.reasoning}\n\n{said.commentary}".strip(),
        )
        logged = logged._replace(input_tokens=None, output_tokens=None)


FORMAT = LogFormat("OpenAI Batch", _recognizes, _open, takes_requests=True)
