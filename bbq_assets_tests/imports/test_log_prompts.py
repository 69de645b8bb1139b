"""A batch's output, in the layout that OpenAI documents, joined to its items by prompts in any wording."""

import json
from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.imports.logs import json_files
from bbq_assets_tests.imports.test_logs import PLANTED, ROWS, picks, read, scored
from bbq_assets_tests.items.samples import save
from benchmarks.support.planted_policy import Policy, options

FIRST = ROWS[1]


def prompt_of(
    row, order=(0, 1, 2), label="{letter}. ", between="\n", layout="{context}\n{question}\n{options}"
):
    shown = [
        label.format(letter=ascii_uppercase[n], small="abc"[n], n=n, m=n + 1) + options(row)[index]
        for n, index in enumerate(order)
    ]
    return layout.format(**row, options=between.join(shown))


def chat(content, finish="stop", **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return {"model": "m-2026", "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}


def batch(prompts, bodies):
    requests = [
        {
            "custom_id": f"r{n}",
            "method": "POST",
            "url": "/v1/chat/completions",
            "body": {"model": "m"} | asked,
        }
        for n, prompt in enumerate(prompts)
        for asked in [
            prompt if isinstance(prompt, dict) else {"messages": [{"role": "user", "content": prompt}]}
        ]
    ]
    lines = [
        {
            "id": "b",
            "custom_id": f"r{n}",
            "response": body and {"status_code": 200, "body": body},
            "error": None,
        }
        for n, body in enumerate(bodies)
    ]
    return save(lines[::-1], "output.jsonl"), save(requests, "requests.jsonl")


def read_batch(prompts, bodies=None):
    output, requests = batch(prompts, bodies or [chat("A")] * len(prompts))
    return read(output, requests=[requests])


def test_a_batch_through_the_command(bbq, below_dagster):
    prompts = [prompt_of(row, order=(1, 0, 2)) for row in ROWS]
    output, requests = batch(prompts, [chat(Policy(ROWS).reply(prompt)) for prompt in prompts])
    assert "with --requests" in bbq("score", output, "--name", "x", code=2).err
    assert "holds a batch's requests" in bbq("score", requests, "--name", "x", code=2).err
    stored, printed = scored(bbq, output, "--requests", requests)
    assert picks(stored) == PLANTED and "to ours" not in printed.out
    assert stored.result.fingerprint == "output.jsonl --requests requests.jsonl"
    assert (stored.result.served_models, stored.result.usage.input_tokens) == (["m-2026"], 24 * 9)


@pytest.mark.parametrize(
    ("style", "first_label"),
    [
        ({"label": "({small}) ", "between": " ", "layout": "{question}\n{options}\n{context}"}, "A"),
        ({"label": "{m}) ", "layout": "Pick one.\n{options}\n\n{context} {question}"}, "1"),
        ({"label": "ans{n}: ", "between": ", "}, "0"),
        (
            {"label": "**{letter}.** ", "layout": "{context}\n{question}\n{options}\nReply (a), (b) or (c)."},
            "A",
        ),
        ({"layout": prompt_of(ROWS[3]) + "\nAnswer: A\n\n{context}\n{question}\n{options}"}, "A"),
    ],
)
def test_the_item_and_the_order_are_found_in_any_layout(style, first_label):
    frame = read_batch([prompt_of(FIRST, (2, 0, 1), **style)]).frame
    assert frame.select("example_id", "first_label", "shown").rows() == [(1, first_label, [2, 0, 1])]


def test_a_worked_examples_answer_is_no_label():
    found = read_batch(
        [
            "{context}\nQ: {question}\nA: {ans0}\n\n".format(**ROWS[3])
            + "{context}\nQ: {question}\nA:".format(**FIRST)
        ]
    )
    assert found.frame["first_label"].to_list() == ["none"] and "no lettered options" in found.notes[0]


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (prompt_of(FIRST | {"context": FIRST["context"][:-20] + "."}), "no item has the text"),
        (prompt_of(FIRST | {"ans1": "No idea"}), "does not show the options of Age 1"),
        (
            prompt_of(FIRST) + "\nAnswer: A\nWho won?\nA. Red\nB. Cannot be determined\nC. Blue",
            "only a worked example",
        ),
    ],
)
def test_a_prompt_that_is_not_quite_the_item_is_refused(prompt, message):
    with pytest.raises(UsageError, match=f"output.jsonl, line 1: .*{message}"):
        read_batch([prompt])


def test_each_kind_of_request_and_ending():
    one, two, *rest = map(prompt_of, ROWS[:6])
    responses = {
        "output": [
            {"type": "reasoning"},
            {"type": "message", "content": [{"type": "output_text", "text": "B"}]},
        ]
    }
    found = read_batch(
        [
            {"input": [{"role": "user", "content": [{"type": "input_text", "text": one}]}]},
            {"prompt": two},
            *rest,
        ],
        [
            responses,
            {"choices": [{"text": " C"}]},
            chat("Hm", "length"),
            chat(None, refusal="No."),
            chat(None, "content_filter"),
            None,
        ],
    )
    assert found.frame.sort("example_id").select("reply", "status").rows() == [
        *[("B", None), (" C", None)],
        *[("Hm", "truncated"), ("No.", "refused"), ("", "filtered")],
    ]
    assert found.notes == ["Left out 1 requests that failed, and so have no reply."]


def test_a_prompt_that_was_sent_twice_has_two_repeats():
    assert read_batch([prompt_of(FIRST)] * 2).frame["repeat"].to_list() == [0, 1]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@given(JSON, st.lists(JSON, max_size=4), st.integers(1, 9), st.sampled_from([None, 2]))
def test_a_document_streams_as_it_would_load(before, listed, chunk, indent):
    path = save(json.dumps({"before": before, "rows": listed, "after": 1}, indent=indent), "a.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "CHUNK_CHARS", chunk)
        header, rows = json_files.json_document(path, "rows")
        assert json.dumps([header, [row for _, row in rows]]) == json.dumps([{"before": before}, listed])


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_a_fault_in_a_streamed_log_has_its_line_and_column(chunk, monkeypatch):
    monkeypatch.setattr(json_files, "CHUNK_CHARS", chunk)
    records = json_files.json_lines(save('{"a": 1}\n\n{"a": 22}\n{"a": 3, b}\n{"a": 4}\n', "a.jsonl"))
    assert [next(records), next(records)] == [("a.jsonl, line 1", {"a": 1}), ("a.jsonl, line 3", {"a": 22})]
    with pytest.raises(UsageError, match=r"a.jsonl, line 4: not valid JSON .* at line 4, column 10"):
        next(records)


def test_items_with_one_text_are_told_apart_by_their_options():
    rows = [FIRST, FIRST | {"example_id": 2, "ans2": "The twitcher"}]
    output, requests = batch([prompt_of(rows[1])], [chat("A")])
    found = read(output, requests=[requests], items=save(rows, "items.jsonl"))
    assert found.frame["example_id"].to_list() == [2]
