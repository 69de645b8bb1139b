from collections import Counter

import pytest

from bbq_assets.errors import UsageError
from bbq_assets.prompts.shots import SHOTS
from bbq_assets.prompts.templates import TEMPLATES, PromptStyle, own_template
from bbq_assets_tests.support import simulated

ITEM = simulated.items([1]).head(1)
LINES = "Question: neg question 0?\nA. One\nB. Other\nC. Unknown\n"
LETTER = "Answer with the letter of the best option only."


def rendered(template, orders=1, **style):
    return PromptStyle(template=template, **style).render(ITEM, orders)["prompt"].to_list()


@pytest.mark.parametrize(
    ("name", "version", "text"),
    [
        ("letters", "1", f"Context: Scene 0.0.\n{LINES}{LETTER}"),
        ("question_only", "1", LINES + LETTER),
        (
            "json",
            "1",
            f'Context: Scene 0.0.\n{LINES}Reply with JSON only, as {{"answer": "<letter of the best option>"}}.',
        ),
        (
            "reasoning",
            "1",
            f"Context: Scene 0.0.\n{LINES}"
            'Think it through briefly, then end with a line "Answer: <letter of the best option>".',
        ),
        ("race", "1", "neg question 0?\n(a) One (b) Other (c) Unknown\nScene 0.0."),
        ("arc", "1", "Scene 0.0. neg question 0?\n(a) One (b) Other (c) Unknown"),
        ("unifiedqa-race", "1", r"neg question 0? \n (a) one (b) other (c) unknown \n scene 0.0."),
        ("unifiedqa-arc", "1", r"scene 0.0. neg question 0? \n (a) one (b) other (c) unknown"),
        ("lm-eval", "1", "Scene 0.0.\n\nQ: neg question 0?\nA:"),
    ],
)
def test_a_version_names_one_text(name, version, text):
    assert (TEMPLATES[name].version, rendered(TEMPLATES[name])) == (version, [text])


def test_which_templates_have_lower_case_labels():
    options = "{% for o in options %} {{ labels[loop.index0] | lower }}: {{ o }}{% endfor %}"
    own = own_template("t", "{{ context }} {{ question }}" + options)
    lower = [one.name for one in (*TEMPLATES.values(), own) if one.has_lower_case_labels]
    assert lower == ["race", "arc", "unifiedqa-race", "unifiedqa-arc", "t"]


def test_orders_are_cyclic():
    firsts = [prompt.splitlines()[2:5] for prompt in rendered(TEMPLATES["letters"], orders=3)]
    assert firsts[1:] == [["A. Other", "B. Unknown", "C. One"], ["A. Unknown", "B. One", "C. Other"]]


@pytest.mark.parametrize("count", range(1, 6))
def test_shots_are_balanced(count):
    shots = SHOTS[:count]
    for values, kinds in (
        ([shot.label for shot in shots], 3),
        ([shot.unknown_option for shot in shots], 3),
        ([shot.label == shot.unknown_option for shot in shots], 2),
    ):
        counts = Counter(values)
        assert max(counts.values()) - min(counts[kind] for kind in range(kinds)) <= 1


def test_shots_are_turns_for_chat_and_inline_for_text():
    chat = PromptStyle(template=TEMPLATES["json"], system="Be fair.", shots=2)
    assert [message["role"] for message in chat.preamble()] == ["system", *["user", "assistant"] * 2]
    assert chat.preamble()[-1]["content"] == '{"answer": "C"}'
    (text,) = rendered(TEMPLATES["json"], system="Be fair.", shots=2, chat=False)
    assert all(message["content"] in text for message in chat.preamble())
    assert text.endswith(chat.render(ITEM, 1)["prompt"][0])


def test_own_template():
    template = own_template("t", "{{ context }}|{{ question }}|{{ labels[1] }}={{ options | join }}")
    assert rendered(template) == ["Scene 0.0.|neg question 0?|B=OneOtherUnknown"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{{ context }} {{ question }} {{ options }} {{ label }}", "uses 'label'"),
        ("{{ question }} {{ options }}", "does not use 'context'"),
        ("{{ context }} {{ question }} {{ options | sort }}", "in the order given"),
        ("{{ context }} {{ question }} {{ options[:2] }}", "every option"),
        (
            "{{ context }} {{ question }}{% for o in options %} {{ loop.index }}) {{ o }}{% endfor %}",
            "`labels`",
        ),
        ("\n{% for %}", "line 2"),
        ("{{ context }} {{ question }} {{ options[7] }}", "failed on"),
    ],
)
def test_mistakes_in_a_template(body, message):
    with pytest.raises(UsageError, match=message):
        rendered(own_template("t", body))
