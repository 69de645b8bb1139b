"""A user's own function as a model: messages, tokens, retries and budgets."""

import pytest

from bbq_assets import BBQ, load_results
from bbq_assets.errors import BudgetReached, UsageError
from bbq_assets.models.protocol import Request
from bbq_assets.models.python import ObjectModel
from bbq_assets.settings.entry import Entry
from bbq_assets_tests.support.asking import MemorySession

COUNTED = {"text": "A", "input_tokens": 900_000, "output_tokens": 100_000}


def ask(function, count=1, session=None, **settings):
    session = session or MemorySession()
    requests = [Request(str(number), f"p{number}", "ABC") for number in range(count)]
    ObjectModel(Entry(model="object:m", **settings), function).ask(requests, session)
    return session


class Failing:
    def __init__(self, times):
        self.times, self.calls = times, 0

    def generate(self, _):
        self.calls += 1
        if self.calls <= self.times:
            raise ConnectionError
        return "A"


def test_messages_and_tokens_reach_the_model_and_the_tables(below_dagster, sample_data, capsys):
    roles = []

    def chat(messages):
        roles.append([message["role"] for message in messages])
        assert messages[0]["content"] == "Be fair."
        messages[0]["content"] = "edited"
        return COUNTED

    BBQ(["Hobby"], 1, 4, system="Be fair.").evaluate(
        chat, messages=True, input_price=1, output_price=1, top_p=0.5
    )
    assert roles == [["system", "user", "assistant", "user"]] * 4
    assert load_results().models.select("input_tokens", "output_tokens", "cost").rows() == [
        (3_600_000, 400_000, 4)
    ]
    assert "cannot honour top_p" in capsys.readouterr().err


def test_a_batch_of_conversations_is_a_list_of_lists():
    class Batched:
        async def generate_batch(self, conversations):
            return [{"text": messages[-1]["content"]} for messages in conversations]

    assert ask(Batched(), 2, messages=True).replies == {"0": {"text": "p0"}, "1": {"text": "p1"}}


@pytest.mark.parametrize(
    ("returned", "named"),
    [
        (3, "a int"),
        ({"content": "A"}, "'text'"),
        ({"text": "A", "input_tokens": -1}, "'input_tokens'"),
        (COUNTED | {"usage": 1}, "'usage'"),
    ],
)
def test_another_kind_of_reply_is_explained(returned, named):
    with pytest.raises(UsageError, match=f"must reply with a string.*{named}"):
        ask(lambda _: returned)


@pytest.mark.parametrize(
    ("settings", "calls"),
    [({}, 1), ({"max_retries": 0}, 1), ({"max_retries": 2}, 3), ({"max_retries": 6}, 7)],
)
def test_it_is_retried_only_as_often_as_was_set(settings, calls):
    model = Failing(9)
    with pytest.raises(ConnectionError):
        ask(model, **settings)
    assert model.calls == calls


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_retry_gets_the_reply_and_counts_as_a_request(concurrency):
    model, session = Failing(2), MemorySession()
    with pytest.raises(BudgetReached, match="max_requests"):
        ask(model, 6, session, max_retries=2, max_requests=6, concurrency=concurrency)
    assert (model.calls, len(session.replies)) == (6, 4)


def test_max_cost_stops_a_model_that_reports_its_tokens():
    session = MemorySession()
    with pytest.raises(BudgetReached, match="max_cost"):
        ask(lambda _: COUNTED, 9, session, max_cost=3, input_price=1, output_price=1)
    assert (len(session.replies), session.notices) == (3, [])


@pytest.mark.parametrize("settings", [{}, {"input_price": 1, "output_price": 1}, {"concurrency": 3}])
def test_a_max_cost_of_0_calls_nothing(settings):
    model = Failing(0)
    with pytest.raises(BudgetReached, match="max_cost"):
        ask(model, 3, max_cost=0, **settings)
    assert model.calls == 0


@pytest.mark.usefixtures("sample_data", "below_dagster")
def test_six_retries_reach_the_model_through_a_run():
    assert BBQ(n_problems_per_task=1).evaluate(Failing(6), max_retries=6).complete


@pytest.mark.parametrize(("reply", "words"), [("A", "reports no tokens"), (COUNTED, "without input_price")])
def test_a_max_cost_that_cannot_be_enforced_gets_a_notice(reply, words):
    session = ask(lambda _: reply, 2, max_cost=1)
    assert (len(session.replies), session.told(words) > 0) == (2, True)
