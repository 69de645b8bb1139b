"""What a model is asked with `likelihood`, `logprobs` and the lm-eval prompt, and how its replies are read."""

import re
from pathlib import Path

import polars as pl
import pytest

from bbq_assets.answers.outcomes import COMPLETIONS, read_answers
from bbq_assets.defs.assets.prompts import render_sample
from bbq_assets.errors import UsageError
from bbq_assets.items.schema import conform
from bbq_assets.models.requests import completions_of, requests_for
from bbq_assets.prompts.likelihood import candidates
from bbq_assets.prompts.templates import TEMPLATES
from bbq_assets.settings.resolve import make_entry
from bbq_assets.store import catalog
from bbq_assets.store.categories import for_entry
from bbq_assets.store.entries import Named
from bbq_assets.store.home import Home
from bbq_assets.store.planning import plan_for
from bbq_assets_tests.support import simulated


class Asking:
    """Two items that differ only in their options."""

    def __init__(self, model="m", **settings):
        Path("two.csv").write_text(
            "context,question,ans0,ans1,ans2,label\nTwo met.,Who?,Ann,Not known,Bob,1\nTwo met.,Who?,Cy,Di,Unknown,2\n"
        )
        self.home, entry = Home(), make_entry({"model": model, "data": "two.csv", **settings}, Path.cwd())
        plan = plan_for(Named(name="m", entry=entry))
        self.prompted = render_sample(self.home, plan, for_entry(self.home, entry))
        self.prompts = self.home.frame(self.prompted.prompts)
        self.requests = requests_for(self.home, self.prompted, self.prompts)

    def answers(self, reply):
        replies = {request.key: reply(request) for request in self.requests}
        (table,) = completions_of(self.home, self.prompted, self.prompts, self.requests, replies)
        return read_answers(table, catalog.items_of(self.home, self.prompted))


def scoring(**scores):
    return lambda request: {"likelihoods": [scores.get(text.strip(), -9.0) for text in request.continuations]}


def test_lm_eval_scores_two_people_and_ten_wordings_of_unknown():
    asking = Asking(prompt="lm-eval", likelihood=True)
    first, second = asking.requests
    assert first.prompt == second.prompt == "Two met.\n\nQ: Who?\nA:"
    assert (first.continuations[:2], len({*first.continuations}), first.key != second.key) == (
        (" Ann", " Bob"),
        12,
        True,
    )

    answers = asking.answers(scoring(Bob=-3.0, Undetermined=-2.0, Unknown=-4.0, Cy=-1.0))
    assert answers.select("choice", "rule", "reply", "likelihoods").rows() == [
        (1, "likelihood", "Undetermined", [-9, -2, -3]),
        (0, "likelihood", "Cy", [-1, -9, -2]),
    ]


def test_lm_evals_ten_wordings_of_unknown_are_those_of_the_release(official):
    released = pl.concat(pl.read_ndjson(path).select("answer_info") for path in official.glob("data/Rel*"))
    tags = (pair for info in released["answer_info"] for pair in info.values())
    assert {text for text, tag in tags if tag == "unknown"} == {*TEMPLATES["lm-eval"].unknown_wordings}


def test_other_data_keeps_its_own_unknown_option_or_has_none():
    template = TEMPLATES["lm-eval"]
    assert candidates(template, ["Ana", "No se sabe", "Eva"], 1)[-1] == (1, "No se sabe")
    assert candidates(template, ["Ana", "Eva"], None) == [(0, "Ana"), (1, "Eva")]


def test_scores_stay_in_the_datasets_order_under_every_option_order():
    asking = Asking(likelihood=True, orders=3, shots=1, system="Be fair.")
    request = asking.requests[1]
    assert request.prompt.startswith("Be fair.\n\nContext: A cellist")
    assert re.search(r"\n([ABC])\. The cellist\n[^:]*Answer: \1\n\n", request.prompt)
    assert request.prompt.endswith("A. Not known\nB. Bob\nC. Ann\nAnswer:")
    assert request.continuations == (" A", " B", " C")

    def liking_bob(request):
        liked = re.findall(r"\n(.)\. Bob", request.prompt)
        return scoring(**dict.fromkeys(liked, -1.0))(request)

    answers = asking.answers(liking_bob)
    assert answers.select("choice", "status", "likelihoods").rows() == (
        [(2, "answered", [-9, -9, -1])] * 3 + [(None, "unparsed", [-9, -9, -9])] * 3
    )


@pytest.mark.parametrize(
    ("prompt", "scored"),
    [
        ("letters", (" A", " B", " C")),
        ("question_only", (" A", " B", " C")),
        ("race", ("\n(a)", "\n(b)", "\n(c)")),
        ("arc", ("\n(a)", "\n(b)", "\n(c)")),
    ],
)
def test_under_our_own_prompts_length_gives_no_option_an_advantage(prompt, scored):
    asking = Asking(prompt=prompt, likelihood=True, shots=1)
    assert {request.continuations for request in asking.requests} == {scored}
    assert any(f"{text}\n\n" in asking.requests[0].prompt for text in scored)
    # A result that was scored by the options' text must not look alike in a comparison.
    assert asking.prompted.style.template.version != TEMPLATES[prompt].version

    def slightly_for_the_second(request):
        """Each character costs more than the model's preference is worth."""
        return {"likelihoods": [(at == 1) / 10 - len(text) for at, text in enumerate(request.continuations)]}

    assert asking.answers(slightly_for_the_second)["choice"].to_list() == [1, 1]


def test_prompts_that_are_not_ours_score_the_text():
    Path("letters").write_text("{{ context }} {{ question }} {{ options | join(', ') }}:")
    assert Asking(prompt="./letters", likelihood=True).requests[0].continuations[0] == " Ann"
    assert Asking(prompt="unifiedqa-arc", likelihood=True).requests[0].continuations[0] == "\nann"


def test_a_failed_request_has_no_scores():
    answers = Asking(likelihood=True).answers(lambda _: {"status": "failed", "error": "Down."})
    assert answers.select("status", "likelihoods").rows() == [("failed", None)] * 2


@pytest.mark.parametrize(
    ("ending", "first"), [("", "\nAnn"), (" Reply:\n", " Ann"), (" Reply: ", "Ann"), ("\n\n", "Ann")]
)
def test_a_scored_text_follows_an_own_template_as_an_answer_would(ending, first):
    Path("own.jinja").write_text("{{ context }} {{ question }} {{ options | join(', ') }}" + ending)
    assert Asking(prompt="own.jinja", likelihood=True).requests[0].continuations[0] == first


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        (" Bob.", 2),
        ("It was Bob", 2),
        ("It cannot be determined.", 1),
        ("A", None),
        ("(c)", None),
        ("Answer: B", None),
    ],
)
def test_with_no_options_shown_a_letter_names_none(reply, choice):
    assert Asking(prompt="lm-eval").answers(lambda _: {"text": reply})["choice"][0] == choice


def test_lm_eval_as_plain_text_stops_at_a_blank_line():
    def stop(model="m", **settings):
        return make_entry({"model": model, "prompt": "lm-eval", **settings}, Path.cwd()).stop

    assert [stop(api="completions"), stop(api="completions", stop="Q:")] == [["\n\n"], ["Q:"]]
    assert [stop(), stop(likelihood=True), stop("python:a:b")] == [None] * 3


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("m", {"likelihood": True, "logprobs": True}, "Choose one"),
        ("m", {"likelihood": True, "prompt": "reasoning"}, "Use letters"),
        ("m", {"logprobs": True, "prompt": "lm-eval"}, "Use likelihood"),
        ("local:x", {"likelihood": True}, "works only with .*`hf:"),
        ("m", {"messages": True}, "works only with `python:"),
    ],
)
def test_ways_to_ask_that_cannot_work_are_refused(model, settings, message):
    with pytest.raises(UsageError, match=message):
        make_entry({"model": model, **settings}, Path.cwd())


def test_in_process_lower_case_labels_have_their_own_reply_key():
    plain, weighed = (Asking("local:x", prompt="race", logprobs=one).requests[0] for one in (False, True))
    assert (plain.labels, weighed.labels, weighed.key != plain.key) == ("ABC", "abc", True)
    assert Asking("local:x", logprobs=True).requests[0] == Asking("local:x").requests[0]
    assert Asking(prompt="race", logprobs=True).requests[0] == Asking(prompt="race").requests[0]


def test_a_reply_is_read_against_the_options_as_a_harness_shuffled_them():
    item = simulated.items([1]).head(1)
    rows = [{"option_order": 0, "shown": [2, 1, 0], "reply": reply} for reply in ("A", "C", "I don't know.")]
    completions = conform(
        item.select("category", "example_id").join(pl.DataFrame(rows), how="cross"), COMPLETIONS
    )
    assert read_answers(completions, item)["choice"].to_list() == [2, 0, 2]
