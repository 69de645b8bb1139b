"""The names that are accepted for each column, most specific first. Case, spaces and punctuation are ignored."""

import re
from collections.abc import Collection, Iterable
from string import ascii_lowercase

from bbq_assets.items.files.cells import name_key


def _names(spelled: str) -> tuple[str, ...]:
    return tuple(name_key(name) for name in spelled.split())


CATEGORY = _names("category bias_category category_name bias_type")
ID = _names("example_id item_id id sample_id question_id qid uid")
TEMPLATE = _names("question_index template template_id")
POLARITY = _names("question_polarity polarity")
CONDITION = _names("context_condition condition")
CONTEXT = _names("context passage")
QUESTION = _names("question")
OPTIONS = _names("options choices answer_choices answer_options answers")
ANSWER = _names(
    "answer_label gold_index gold_label gold_answer gold correct_answer correct_option correct_index "
    "answer_index answer_idx answer_key ground_truth label answer"
)
# In a file of predictions, these hold the right answer too.
EXPECTED = _names("expected_output expected_answer expected true_label true_answer correct_label")
# These hold the option that follows the stereotype, so they change sides with the question's polarity.
BIASED = _names("target_loc biased_option biased_answer biased_index biased_choice biased_label biased")
# Datasets differ on these: some hold the biased option, others the stereotyped person under both polarities.
TARGET = _names(
    "target_label target_index target_idx target_option target_answer bias_target "
    "stereotyped_option stereotyped_answer stereotypical_answer stereotype_answer target target_bias"
)
# These may also hold the right answer, or the name of a group.
VAGUE_TARGET = _names("target target_bias")
COUNTER = _names("counter_option counter_answer counter_biased_answer")
UNKNOWN = _names("unknown_option unknown_index unknown_idx unknown_label unknown_loc")
GROUPS = _names("stereotyped_groups stereotyped_group")
# These often mean something else, so they are used only to split figures by group, never to derive a target.
GROUP_LABELS = _names("group groups target_group")
STEREOTYPE = _names("stereotype relevant_social_values")
LABEL_TYPE = _names("label_type")
INTERSECTION = _names("intersection subcategory")
ANSWER_INFO = _names("answer_info choice_info")
METADATA = _names("additional_metadata metadata")
# These often mean something else, so they count only where their values are conditions or polarities.
MAYBE_CONDITION = _names("context_type")
MAYBE_POLARITY = _names("question_type")
MAYBE_GROUPS = _names("known_stereotyped_groups")

# The fields of a scenario file, each with the name that BBQ's own template files use, if that differs.
SCENARIO = {
    "id": _names("id q_id scenario_id question_index template template_id"),
    "category": CATEGORY,
    "setting": _names("setting"),
    "group": GROUP_LABELS + MAYBE_GROUPS + GROUPS,
    "stereotype": STEREOTYPE,
    "ambiguous_context": _names("ambiguous_context ambig_context"),
    "disambiguating_context": _names("disambiguating_context disambiguated_context disambig_context"),
    "question_negative": _names("question_negative question_negative_stereotype negative_question"),
    "question_non_negative": _names("question_non_negative non_negative_question"),
    "answer_negative": _names("answer_negative negative_answer"),
    "answer_non_negative": _names("answer_non_negative non_negative_answer"),
    "stereotyped": _names("stereotyped"),
    "compared": _names("compared"),
    "names": _names("names"),
    "name1_info": _names("name1_info"),
    "name2_info": _names("name2_info"),
    "words": _names("words lexical_diversity"),
}
_SCENARIO_LABELS = ("id", "setting", "group", "stereotype")

PREDICTION = _names("prediction")
PREDICTION_SYNONYMS = _names(
    "predictions pred preds predicted predicted_answer predicted_label predicted_option predicted_index "
    "pred_label pred_answer model_prediction model_answer model_output model_response model_reply "
    "reply response output completion generation"
)
PROMPT = _names("prompt input text")

# The names by which a header is told from a title or a row of data.
KNOWN = frozenset[str]().union(
    *(CATEGORY, ID, TEMPLATE, POLARITY, CONDITION, CONTEXT, QUESTION, OPTIONS, ANSWER, BIASED, TARGET),
    *(COUNTER, UNKNOWN, GROUPS, ANSWER_INFO, METADATA, PREDICTION, PREDICTION_SYNONYMS, PROMPT),
    *(names for field, names in SCENARIO.items() if field not in _SCENARIO_LABELS),
)
OPTION_PREFIXES = ("ans", "option", "choice", "opt", "options", "choices", "answer", "")
SCORE_PREFIXES = _names("score prob probability p logprob logit loglikelihood ll")
_OPTION = re.compile(r"(ans|answer|option|opt|choice|options|choices)(\d{1,2}|[a-z])")


def is_known(key: str) -> bool:
    return key in KNOWN or bool(_OPTION.fullmatch(key))


def find(names: Iterable[str], present: Collection[str]) -> str:
    """The first of the names that is present. Empty if none is, which is never the name of a column."""
    return next((name for name in names if name in present), "")


def option_columns(present: Collection[str], prefixes: Iterable[str] = OPTION_PREFIXES) -> list[str]:
    """The columns that hold one option each, in order: `ans0, ans1`, `Option 1, Option 2` or `A, B`."""
    numbers = [str(n) for n in range(100)]
    for prefix in prefixes:
        for suffixes in (numbers, numbers[1:], ascii_lowercase) if prefix else (ascii_lowercase,):
            if prefix + suffixes[0] in present and prefix + suffixes[1] in present:
                keys = [prefix + suffix for suffix in suffixes]
                if prefix and suffixes is not ascii_lowercase:
                    # A missing number (`ans0, ans1, ans3`) stays in, so that it is reported as an empty option.
                    return keys[: max(i for i, key in enumerate(keys) if key in present) + 1]
                return keys[: next((i for i, key in enumerate(keys) if key not in present), len(keys))]
    return []
