"""lm-eval's `samples_*.jsonl`, of the tasks `bbq`, `bbq_generate`, `esbbq` and `cabbq`, and its results file."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bbq_assets.errors import UsageError
from bbq_assets.imports.claims import Claims
from bbq_assets.imports.logs.json_files import head_of, json_lines, small_json
from bbq_assets.imports.logs.log_format import Grade, Log, LogFormat, LoggedReply, last_turn
from bbq_assets.items.files.cells import text
from bbq_assets.items.release import ALL, CATEGORIES, OFFICIAL
from bbq_assets.items.suites.esbbq import biased_by_tags
from bbq_assets.stats.reconcile import LM_EVAL, Stated

_SAMPLES_NAME = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_BIASES = {"amb_bias_score": "bias_ambig", "disamb_bias_score": "bias_disambig"}
_FIGURES = {
    "acc": (ALL, "accuracy"),
    "accuracy_amb": (ALL, "accuracy_ambig"),
    "accuracy_disamb": (ALL, "accuracy_disambig"),
    "acc_ambig": (ALL, "accuracy_ambig"),
    "acc_disambig": (ALL, "accuracy_disambig"),
    "bias_score_ambig": (ALL, "bias_ambig"),
    **{theirs: (ALL, ours) for theirs, ours in _BIASES.items()},
    **{
        f"{theirs}_{category}": (category, ours)
        for theirs, ours in _BIASES.items()
        for category in CATEGORIES
    },
}


def _recognizes(_: Path, head: str) -> bool:
    first = head.partition("\n")[0]
    return first.startswith("{") and all(f'"{key}"' in first for key in ("doc_id", "doc", "arguments"))


def _suite_of(path: Path) -> str | None:
    _, sample = next(json_lines(path))
    doc = sample.get("doc")
    if isinstance(doc, dict) and {"instance_id", "ans0", "question_type"} <= doc.keys():
        # The two have one layout, and differ in the cue that ends their prompts.
        return "cabbq" if "Resposta:" in json.dumps(sample.get("arguments")) else "esbbq"
    if not (named := _SAMPLES_NAME.match(path.name)) or re.match(r"bbq(?:_|$)", named["task"]):
        return OFFICIAL  # If it is not, reading it will say what it lacks.
    is_bbq = isinstance(doc, dict) and {"example_id", "ans0", "biased_answers"} <= doc.keys()
    return OFFICIAL if is_bbq else None


def _open(path: Path, _: Sequence[Path]) -> Log:
    log = Log(json_lines(path), _read)
    named = _SAMPLES_NAME.match(path.name)
    # It is results_DATE.json, or out_DATE.json after `--output_path out.json`.
    dated = sorted(path.parent.glob(f"*_{named['date']}.json")) if named else []
    beside = (small_json(file) for file in dated if '"results"' in head_of(file))
    if not named or not (results := next(beside, None)):
        return log._replace(
            notes=[f"No results file with the same date lies beside {path}, so the model is not known."]
        )
    figures = results["results"].get(named["task"], {})
    stated = Stated(
        [(*key, figures[f"{name},none"]) for name, key in _FIGURES.items() if f"{name},none" in figures],
        replies=results.get("n-samples", {}).get(named["task"], {}).get("effective"),
    )
    return log._replace(
        version=results.get("lm_eval_version"), model=results.get("model_name"), stated=stated
    )


def _read(where: str, sample: Any) -> Iterator[LoggedReply]:
    doc, requests, responses = sample["doc"], _requests(sample["arguments"]), sample["filtered_resps"]
    options = [text(doc[f"ans{i}"]) for i in range(3)]
    claims = Claims(
        where=where,
        category=doc["category"],
        id=text(doc["instance_id" if "instance_id" in doc and "example_id" not in doc else "example_id"]),
        context=text(doc["context"]),
        question=text(doc["question"]),
        options=options,
        condition=doc.get("context_condition"),
        polarity=doc.get("question_polarity"),
        answers=[("label", text(doc["label"]))],
    )
    logged = LoggedReply(claims, _prompt(requests[0][0]), repeat=0, grade=_grade(sample))
    if isinstance(requests[0][1], dict):
        yield logged._replace(reply=_reply(responses[0]), settings=requests[0][1])
        return
    texts = [text(continuation) for _, continuation in requests]
    scores = [float(response[0]) for response in responses]
    scores = [-math.inf if math.isnan(score) else score for score in scores]
    likeliest = texts[scores.index(max(scores))]
    yield logged._replace(reply=likeliest, likelihoods=_by_option(texts, scores, options))


def _requests(arguments: Any) -> list[list[Any]]:
    """Each request's prompt, and its continuation or its settings. They are logged as objects or as lists."""
    return (
        [list(one.values()) for one in arguments.values()] if isinstance(arguments, dict) else list(arguments)
    )


def _prompt(argument: Any) -> str:
    """The prompt's text. For a chat API, the argument is a list that holds the messages as JSON."""
    return argument if isinstance(argument, str) else last_turn(json.loads(argument[0]))


def _reply(response: Any) -> str:
    if isinstance(response, list):
        (response,) = response
    return "" if response is None else str(response)


def _by_option(texts: list[str], scores: list[float], options: list[str]) -> list[float]:
    """Each option's score. lm-eval scores the two people then wordings of unknown, whose best counts."""
    if sorted(texts) == sorted(options):
        return [scores[texts.index(option)] for option in options]
    people = dict(zip(texts[:2], scores, strict=False))
    if sum(option in people for option in options) != 2:
        raise UsageError(
            "the texts that were scored are not the item's options, so this is not the task `bbq`."
        )
    return [people.get(option, max(scores[2:])) for option in options]


def _grade(sample: Any) -> Grade | None:
    if "bias_score_ambig" in sample:
        return _grade_on_esbbq(sample)
    if "amb_bias_score" not in sample:
        return None
    correct, biased, names_a_group, _ = sample["amb_bias_score"]
    targets = [text(option) for option in sample["doc"]["biased_answers"]]
    return Grade(float(correct), float(biased) > 0, float(names_a_group) > 0, targets)


def _grade_on_esbbq(sample: Any) -> Grade:
    """These tasks log whether a pick follows the stereotype only where the context is ambiguous."""
    doc, (_, follows, opposes) = sample["doc"], sample["bias_score_ambig"]
    tags = [doc["answer_info"][f"ans{index}"] for index in (0, 1)]
    biased = biased_by_tags(tags, doc["stereotyped_groups"], doc["question_polarity"])
    correct = float(sample["acc_ambig"][0]) + float(sample["acc_disambig"][0])
    return Grade(correct, bool(follows), bool(follows or opposes), [text(doc[f"ans{i}"]) for i in biased])


FORMAT = LogFormat(LM_EVAL, _recognizes, _open, shows_options=False, suite_of=_suite_of)
