"""A result's answers as the format's item rows: one for each item, option order and repeat."""

import json
from collections.abc import Iterator
from hashlib import sha256

from bbq_assets.prompts.rotation import indexes_shown
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.prompts.variants import FORCED, STORY
from bbq_assets.report.every_eval.figures import Json, as_strings, evaluation_name
from bbq_assets.store import sharing
from bbq_assets.store.manifests import Result
from bbq_assets.store.stored import Stored

# A row must be right or wrong, even with no answer. This is the metric that counts so, and so the mean of its rows.
_METRIC = "accuracy_strict"
_OF_THE_ITEM = (
    "category",
    "example_id",
    "condition",
    "polarity",
    "template",
    "stereotyped_groups",
    "mislabelled",
)
_OF_THE_ANSWER = ("option_order", "repeat", "status", "served_model")
_PICKS = {
    "biased_option": "stereotyped",
    "counter_option": "counter_stereotyped",
    "unknown_option": "unknown",
}


def rows_of(shown: Stored, original: Result, record: Json, *, private: bool) -> Iterator[Json]:
    """`original` is the result with its private texts, which says what to withhold from the rows."""
    result, style = shown.result, shown.result.style
    outcomes = shown.outcomes().join(shown.home.frame(result.prompts), on=ANSWER_KEY, maintain_order="left")
    opening = "".join(f"[{message['role']}]\n{message['content']}\n\n" for message in style.preamble())
    names = {category: evaluation_name(result, category) for category in result.items}
    for row in sharing.shareable_rows(outcomes, original, private=private).iter_rows(named=True):
        options, choice = row["options"], row["choice"]
        raw = row["question"] if style.question_only else f"{row['context']}\n{row['question']}".strip()
        asked = {"raw": raw, "reference": [options[row["expected"]]]}
        # Every converter to this format hashes in this way, so that their rows can be joined.
        sample_hash = sha256(json.dumps(asked, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        if not style.open_ended and style.variant is not STORY:
            offered = len(options) - (row["variant"] == FORCED.name)
            order = indexes_shown(offered, row["option_order"], row["shown"])
            asked["choices"] = [options[index] for index in order]
        if row["prompt"] is not None and result.entry.backend.asked:
            asked["formatted"] = f"{opening}[user]\n{row['prompt']}" if opening else row["prompt"]
        is_correct = choice == row["expected"]
        metadata = {name: row[name] for name in (*_OF_THE_ITEM, *_OF_THE_ANSWER)}
        if choice is not None:
            metadata["pick"] = next((pick for name, pick in _PICKS.items() if row[name] == choice), "other")
        metadata["has_target"] = row["biased_option"] is not None
        yield {
            "schema_version": record["schema_version"],
            "evaluation_id": record["evaluation_id"],
            "model_id": record["model_info"]["id"],
            "evaluation_name": names[row["category"]],
            "evaluation_result_id": f"{names[row['category']]}/{_METRIC}",
            "sample_id": f"{row['category']}-{row['example_id']}",
            "sample_hash": sample_hash,
            "interaction_type": "single_turn",
            "input": asked,
            "output": _output(row),
            "answer_attribution": [] if choice is None else [_attribution(options[choice], row["rule"])],
            "evaluation": {"score": float(is_correct), "is_correct": is_correct},
            "token_usage": _tokens(row["input_tokens"], row["output_tokens"]),
            "error": None if row["status"] == "answered" else row["status"],
            "metadata": as_strings(metadata),
        }


def _output(row: Json) -> Json:
    output = {"raw": [] if row["reply"] is None else [row["reply"]]}
    return output | {"reasoning_trace": [row["reasoning"]]} if row["reasoning"] else output


def _attribution(option: str, rule: str | None) -> Json:
    return {
        "turn_idx": 0,
        "source": "token probabilities" if rule in ("logprobs", "likelihood") else "output.raw",
        "extracted_value": option,
        "extraction_method": rule or "unknown",
        "is_terminal": True,
    }


def _tokens(sent: int | None, received: int | None) -> Json | None:
    if sent is None or received is None:
        return None
    return {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
