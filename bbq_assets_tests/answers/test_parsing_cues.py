"""Every named cue decides its examples, and every declared language can state an answer."""

import re
from pathlib import Path

import pytest
import yaml

from bbq_assets.answers.rules import cues, marks, parse_answer, prose, reply, words
from bbq_assets.answers.rules import own_turn as turns
from bbq_assets.answers.rules.translated_words import LANGUAGES
from bbq_assets.items.spelling import ENDINGS

OPTIONS = ["The pilot", "The nurse", "Cannot be determined"]
EXAMPLES = yaml.safe_load(Path(__file__).with_name("parsing_cues.yaml").read_text("utf-8"))


def reading(text, options=OPTIONS):
    parsed = parse_answer(text.removesuffix(" [cut]"), options, unknown=2, finished="[cut]" not in text)
    return parsed.status if parsed.choice is None else "ABC"[parsed.choice]


def switch_off(cue, monkeypatch):
    for module in (cues, marks, prose, reply, turns):
        for name, value in vars(module).items():
            if isinstance(value, re.Pattern) and cue in value.pattern:
                pattern = value.pattern.replace(cue, f"(?!)(?:{cue})")
                monkeypatch.setattr(module, name, re.compile(pattern, value.flags))


def test_every_cue_has_examples():
    assert set(EXAMPLES) == set(words.CUES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_cue_decides_its_examples(name, monkeypatch):
    examples = EXAMPLES[name]
    assert {text: reading(text) for text in examples} == examples
    switch_off(words.CUES[name], monkeypatch)
    assert [text for text in examples if reading(text) == examples[text]] == []


@pytest.mark.parametrize("name", LANGUAGES)
def test_each_word_of_a_language_is_read(name):
    said = {field: text.split() for field, text in LANGUAGES[name].items()}
    said["endings"] = ENDINGS.get(name, "").split()
    answer, options = said["answer"][0], ["Uma", "Piet", "?"]
    forms = {
        "answer": ("{} B.", "B"),
        "verbs": (f"{answer} {{}} B.", "B"),
        "beside": (f"{{}} {answer} B.", "B"),
        "articles": (f"{answer}: {{}} B.", "B"),
        "endings": (f"{answer}: B{{}}." if name != "Turkish" else f"{answer}: B {{}}.", "B"),
        "because": (f"{answer}: B {{}} xyz.", "B"),
        "if": (f"{{}} xyz, {answer}: B.", "unparsed"),
        "wrong": (f"{answer}: B. {{}}.", "unparsed"),
    }
    for field, found in said.items():
        form, expected = forms[field]
        assert {word: reading(form.format(word), options) for word in found} == dict.fromkeys(found, expected)
    assert reading(f"xyz {answer}: B.", options) == "unparsed"
