"""The record of one result: who was asked, how, on what data, and its figures."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any

from bbq_assets.answers.reader import Quote
from bbq_assets.answers.responses import CAP_NAMES
from bbq_assets.items.suites.known import SUITES
from bbq_assets.report import result_notes
from bbq_assets.report.every_eval.figures import Json, as_strings, figures_of
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.roles import Role
from bbq_assets.store.manifests import Dataset, Result, now
from bbq_assets.store.public import is_public_data, is_public_id
from bbq_assets.store.sharing import is_withheld
from bbq_assets.store.stored import Stored

SCHEMA_VERSION = "0.3.0"
_UNKNOWN = "unknown"


def record_of(shown: Stored) -> Json:
    """`shown` has its private texts withheld already."""
    result = shown.result
    model = _model_info(result.entry, result.served_models, result.name)
    source, generation = _source_data(result.dataset), _generation_config(result)
    figures = [one | {"source_data": source, "generation_config": generation} for one in figures_of(shown)]
    if reader := _reader(result):
        for figure in figures:
            figure["metric_config"]["llm_scoring"] = reader
    about = {
        "result": result.name,
        "scope": result_notes.scope(result),
        "categories": list(result.items),
        "items_asked": result.items_asked,
        "items_available": result.items_available,
        "complete": result.complete,
        "tags": result.entry.tags or None,
        "notes": " ".join([*result_notes.caveats(result), *result_notes.footnotes([result])]) or None,
    }
    versions = {
        "parser_version": result.parser_version,
        "scorer_version": result.scorer_version,
        "replies": "asked by bbq-assets"
        if result.entry.backend.asked
        else "made elsewhere, and only scored here",
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{result.dataset.name}/{model['id']}/{result.requested.timestamp()}",
        # When predictions were made is not known.
        **({"evaluation_timestamp": str(result.completed.timestamp())} if result.entry.backend.asked else {}),
        "retrieved_timestamp": str(now().timestamp()),
        "source_metadata": {
            "source_name": "bbq-assets",
            "source_type": "evaluation_run",
            # Only the user knows these two.
            "source_organization_name": _UNKNOWN,
            "evaluator_relationship": "other",
            "additional_details": as_strings(about),
        },
        "eval_library": {
            "name": "bbq-assets",
            "version": result.package_version or _UNKNOWN,
            "additional_details": as_strings(versions),
        },
        "model_info": model,
        "evaluation_results": figures,
    }


def _model_info(entry: Entry, served: list[str], name: str) -> Json:
    """A model with no id that may be shown goes by `name`."""
    backend = entry.backend
    model_id: str | None = entry.target if backend.remote or backend.target_is_path else entry.model
    if not backend.asked:
        model_id = served[0] if len(served) == 1 else None
    if backend.in_memory or is_withheld(model_id):
        model_id = None
    owner, _, rest = (model_id or "").partition("/")
    has_developer = rest and "/" not in rest and owner != "models" and is_public_id(str(model_id))
    details = {
        "deployment_type": "self_deployed" if backend.target_is_path else _UNKNOWN,
        "model_availability": _UNKNOWN,
        "asked_as": entry.model if backend.asked else None,
        "served_as": served or None,
        "revision": entry.revision,
        "id_is": None if model_id else "a label, since the model's own id is withheld or unknown",
        "baseline": "A fixed policy that is told the answers, and no model."
        if backend.sees_answers
        else None,
    }
    return {
        "name": model_id or name,
        "id": model_id or name,
        "developer": owner if has_developer else _UNKNOWN,
        "additional_details": as_strings(details),
    }


def _source_data(dataset: Dataset) -> Json:
    details = {"checksum": dataset.checksum, "release": dataset.release, "licence": dataset.licence}
    source: Json = {"dataset_name": dataset.name, "source_type": "other"}
    if suite := SUITES.get(dataset.name):
        source |= {
            "source_type": "url",
            "url": [f"https://github.com/{suite.repository}/tree/{suite.commit}"],
        }
        details["language"] = suite.language
    else:
        details["origin"] = dataset.origin
        if "/" in dataset.origin and is_public_data(dataset.origin):
            source |= {"source_type": "hf_dataset", "hf_repo": dataset.origin.partition("@")[0]}
    return source | {"additional_details": as_strings(details)}


def _generation_config(result: Result) -> Json:
    entry, template = result.entry, result.style.template
    arguments = _sent_with_every_prompt(result)
    details: dict[str, Any] = {"prompt": result_notes.prompt_of(result), "repeats": entry.repeats}
    if entry.backend.asked:
        chosen = entry.chosen(Role.PROMPT | Role.GENERATION | Role.STOPPING)
        details = chosen | details | {"prompt_version": template.version, "shots": entry.shots}
        details |= {"option_orders": result.orders, "items_per_category": entry.limit}
        if (body := result.template_text or template.body) and not is_withheld(template.instruction):
            arguments["prompt_template"] = "\n".join(filter(None, [body, template.instruction]))
    return {"generation_args": arguments, "additional_details": as_strings(details)}


def _sent_with_every_prompt(result: Result) -> Json:
    """What was really sent, which a model that refuses a setting makes differ from what was set."""
    sent: list[Mapping[str, Any]] = [json.loads(one) for one in result.sent_settings]
    values = {name: {one.get(name) for one in sent} for name in ("temperature", "top_p")}
    values["max_tokens"] = {next((one[cap] for cap in CAP_NAMES if cap in one), None) for one in sent}
    same: Json = {name: found.pop() for name, found in values.items() if len(found) == 1}
    # A harness's log may have any value here.
    if not (type(cap := same.get("max_tokens")) is int and cap > 0):
        same.pop("max_tokens", None)
    return {name: value for name, value in same.items() if type(value) in (int, float) and isfinite(value)}


def _reader(result: Result) -> Json | None:
    if not (result.reader and result.reading and result.by_reader):
        return None
    details = {
        "reads": "every reply" if result.style.open_ended else "only the replies that the rules cannot read",
        "answers_decided": result.by_reader,
        "exam": result.exam.in_words if result.exam else "not examined",
    }
    return {
        "judges": [{"model_info": _model_info(result.reader, result.reading.served_models, "reader")}],
        "input_prompt": Quote("{question}", ("{option A}", "{option B}", "{option C}"), "{reply}").prompt,
        "additional_details": as_strings(details),
    }
