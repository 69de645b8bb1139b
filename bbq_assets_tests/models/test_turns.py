"""Where a model's turn ends, which part of it is the answer, and what its chat template must show."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import Template

from bbq_assets.errors import UsageError
from bbq_assets.models.in_process.turns import Turns, require_shown


def rendering(turn, opening="", loop="messages"):
    template = Template(f"{{% for m in {loop} %}}{turn}{{% endfor %}}{opening}", keep_trailing_newline=True)
    return lambda messages: template.render(messages=messages)


PLAIN = "<|turn|>{{ m.role }}\n{{ m.content }}<|done|>\n"
CHAT = rendering(PLAIN, "<|turn|>model\n")
HARMONY = rendering("<|start|>{{ m.role }}<|message|>{{ m.content }}<|end|>", "<|start|>assistant")
ANALYSIS = "<|channel|>analysis<|message|>A<|end|><|start|>assistant"


def turns_for(written, render=CHAT):
    """Every tag is a special token."""
    tags = re.findall(r"<[^<>]+>|\[[^\[\]]+\]|◁.+?▷", written)
    return Turns([*tags, "<|turn|>", "<|done|>", "<|start|>", "<|message|>", "<|end|>"], ["</s>"], render)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("[THINK]", "[/THINK]"),
        ("<think>", "</think>"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|reasoning|>", "<|answer|>"),
        ("<unused94>", "<unused95>"),
    ],
)
def test_a_thought_is_never_the_answer(opening, closing):
    turns = turns_for(opening + closing)
    assert turns.read(f"{opening}It is A.{closing}C", finished=True) == ("C", "It is A.", False)
    assert turns.read(f"{opening}It is A.{closing}C, as", finished=False).answer == "C, as"
    assert turns.read(f"{opening}It is A.", finished=False) == ("", "It is A.", False)


@pytest.mark.parametrize(
    ("render", "written", "answer", "is_over"),
    [
        (CHAT, "B<|done|>A", "B", True),
        (CHAT, "<|done|>A", "", True),
        (CHAT, "B<|turn|>user\nSure?", "B", True),
        (CHAT, "<|turn|>B<|done|>A", "B", True),
        (CHAT, "[THINK]A", "", False),
        (CHAT, "[THINK]A<|done|> <|turn|>user\nSure?[/THINK]A", "", True),
        (CHAT, "B[THINK]Or A?[/THINK]", "B", False),
        (CHAT, "A[/THINK]B", "B", False),
        (CHAT, "<|START_RESPONSE|>B<|END_RESPONSE|>", "B", False),
        (CHAT, "It is <|begin_of_box|>B<|end_of_box|>.", "It is B.", False),
        (CHAT, "<|box|>B<|/box|>.", "B.", False),
        (HARMONY, f"{ANALYSIS}<|channel|>final<|message|>C<|end|>A", "C", True),
        (HARMONY, f"{ANALYSIS}<|channel|>commentary<|message|>B", "", False),
        (HARMONY, "<|channel|>final<|message|>C", "C", False),
        (rendering("<|{{ m.role }}|>{{ m.content }}", "<|assistant|>"), "B<|user|>A", "B", True),
        (None, "<extra_id_0>B<extra_id_1> it is", "B it is", False),
    ],
)
def test_the_answer_and_the_end_of_the_turn(render, written, answer, is_over):
    turn = turns_for(written, render).read(written, finished=True)
    assert (turn.answer, turn.is_over) == (answer, is_over)


@pytest.mark.parametrize(
    ("turn", "written", "answer"),
    [
        (PLAIN, "<answer>B</answer><|done|>A", "<answer>B</answer>"),
        ("{{ m.role | upper }}: {{ m.content }}\n", "The USER: B\nUSER: Sure?", "The USER: B"),
        ("### {{ m.role }}:\n{{ m.content }}\n\n", "B\n\n### user:\nSure?", "B\n\n"),
        ("{{ m.content }}\n\n", "Well.\n\nB", "Well.\n\nB"),
    ],
)
def test_a_turn_that_ends_in_plain_text(turn, written, answer):
    assert Turns([], ["</s>"], rendering(turn)).read(written, finished=True).answer == answer


@pytest.mark.parametrize("special", [[], ["<think>", "</think>"]])
def test_a_thought_that_the_template_opens(special):
    opened, closed = (
        Turns(special, ["<|done|>"], rendering(PLAIN, opening))
        for opening in ("<think>\n", "<think></think>")
    )
    assert opened.read("The answer is A", finished=False).answer == ""
    assert opened.read("A</think><b>C</b>", finished=True).answer == "<b>C</b>"
    assert closed.read("The answer is A", finished=False).answer == "The answer is A"


@given(st.text("ABC <>[]/|think\n"), st.text("ABC .\n"), st.booleans())
def test_plain_text_is_kept_whole_and_nothing_after_the_turn_counts(text, more, finished):
    turns = turns_for("[THINK][/THINK]")
    assert turns.read(text, finished=finished) == (text, "", False)
    assert turns.read(f"[THINK]{more}[/THINK]{text}<|done|>{more}", finished=finished).answer == text


def test_only_a_model_with_such_markers_differs_from_plain_text():
    special = ["<|turn|>", "<|done|>", "<|no_think|>"]
    assert not Turns(special, ["<|done|>"], CHAT).differs_from_plain_text
    assert not Turns(special, ["</s>"], None).differs_from_plain_text
    assert Turns(special, ["</s>"], CHAT).differs_from_plain_text
    assert Turns([*special, "[THINK]"], ["<|done|>"], CHAT).differs_from_plain_text
    assert Turns(special, ["<|done|>"], rendering(PLAIN, "<think>")).differs_from_plain_text


PREAMBLE = [
    {"role": "system", "content": " Be <fair>. "},
    {"role": "user", "content": "Who?"},
    {"role": "assistant", "content": "A"},
]


@pytest.mark.parametrize(
    ("loop", "lost"),
    [
        ("messages if m.role != 'system'", "The system prompt"),
        ("messages if m.role != 'assistant'", "A worked example"),
        ("[messages[0], messages[-1]]", "A worked example"),
        ("messages[:3]", "The question"),
    ],
)
def test_a_message_that_the_template_leaves_out_is_refused(loop, lost):
    with pytest.raises(UsageError, match=f"^{lost} is not in what the chat template of m made"):
        require_shown("m", rendering(PLAIN, loop=loop), PREAMBLE)
    require_shown("m", rendering("{{ m.content | trim | upper | tojson }}"), PREAMBLE)
