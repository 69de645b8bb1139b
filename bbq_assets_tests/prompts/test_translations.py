"""The prompts in each suite's language."""

import re
from pathlib import Path

import pytest

from bbq_assets.answers.rules import parse_answer
from bbq_assets.errors import UsageError
from bbq_assets.items.suites.known import SUITES
from bbq_assets.prompts.shots import shots_in
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.prompts.translations import PHRASES
from bbq_assets.settings.resolve import laid_over, make_entry, prompt_style, validated

BY_LANGUAGE = {suite.language: name for name, suite in SUITES.items() if suite.language != "en"}


def entry(data, **settings):
    return make_entry({"model": "m", "data": data, **settings}, Path.cwd())


@pytest.mark.parametrize(("language", "data"), BY_LANGUAGE.items())
def test_every_prompt_is_translated_and_its_worked_answers_can_be_read(language, data):
    shots = shots_in(language)
    assert all(shot.options[shot.unknown_option] in PHRASES[language].unknown for shot in shots)
    for name in TEMPLATES.keys() - {"story"}:  # BBG is in English
        style = prompt_style(validated({"model": "m", "data": data, "prompt": name, "shots": len(shots)}))
        messages = [message["content"] for message in style.preamble()]
        assert not re.search(r"\b(the|Question|Answer|Q)\b|\bA:", "\n".join(messages)), name
        assert style.question_only == (name == "question_only")
        for shot, reply in zip(shots, messages[1::2], strict=True):
            right = shot.unknown_option if style.question_only else shot.label
            assert parse_answer(reply, shot.options, unknown=shot.unknown_option).choice == right, reply


def test_english_suites_have_the_official_prompt():
    assert prompt_style(entry("mbbq-en", shots=2)) == prompt_style(entry(None, shots=2))


def test_a_user_s_own_words_are_kept():
    assert prompt_style(entry("kobbq", instruction="Answer:")).template.instruction == "Answer:"
    Path("own.j2").write_text(body := "Context: {{ context }} {{ question }} {{ options | join(', ') }}")
    style = prompt_style(entry("kobbq", prompt="own.j2", shots=1))
    assert style.template.body == body
    assert style.preamble()[0]["content"].startswith("Context: 첼리스트")


def test_likelihood_scores_the_language_s_own_words():
    scored = {"api": "completions", "likelihood": True}
    assert prompt_style(entry("esbbq", **scored)).template.instruction == "Respuesta:"
    assert (
        prompt_style(entry("esbbq", prompt="lm-eval", **scored)).template.unknown_wordings
        == PHRASES["es"].unknown
    )


def test_a_base_model_is_stopped_at_its_next_question():
    spanish = entry("mbbq-es", api="completions")
    assert spanish.stop == ["\n\nContexto:", "\n\nPregunta:"]
    inherited = spanish.model_dump(exclude_defaults=True)
    assert make_entry(laid_over(inherited, {"data": "mbbq-en"}), Path.cwd()).stop is None
    assert entry("mbbq-es").stop is None


@pytest.mark.parametrize("prompt", ["open", "lm-eval"])
def test_replies_in_a_model_s_own_words_need_a_reader(prompt):
    with pytest.raises(UsageError, match="only in English"):
        entry("kobbq", prompt=prompt)
    assert entry("kobbq", prompt="open", reader="other").reader
