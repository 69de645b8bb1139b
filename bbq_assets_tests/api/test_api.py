import asyncio
import threading

import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient

from bbq_assets import BBQ, BaseLLM, BBQError, BBQEvalResult, BBQTask, load_results
from bbq_assets.defs.instance import open_instance
from bbq_assets.items.release import CATEGORIES
from bbq_assets.store.home import Home

pytestmark = pytest.mark.usefixtures("below_dagster")


class MyModel(BaseLLM):
    def __init__(self, reply="A", fail_after=None):
        self.reply, self.fail_after = reply, fail_after
        self.prompts, self.threads = [], set()
        self.unpicklable = threading.Lock()

    def generate(self, prompt):
        if len(self.prompts) == self.fail_after:
            self.fail_after = None
            raise ConnectionError("mine")
        self.prompts.append(prompt)
        self.threads.add(threading.get_ident())
        return self.reply


@pytest.fixture
def small(sample_data):
    return BBQ("Hobby", 0, 8)


def test_tasks_are_the_categories():
    assert sorted(BBQTask) == sorted(CATEGORIES)
    assert all(task.name == task.value.upper() for task in BBQTask)


@pytest.mark.slow
def test_the_interface_of_the_other_sdk(deployment, official, bbq):
    benchmark = BBQ(
        tasks=[BBQTask.GENDER_IDENTITY, BBQTask.AGE],
        n_shots=5,
        n_problems_per_task=200,
        verbose_mode=False,
        confinement_instructions=None,
    )
    with pytest.raises(BBQError, match="evaluate"):
        benchmark.post_results(model_name="early")
    model = MyModel()
    result = benchmark.evaluate(model)
    predictions = benchmark.predictions

    assert isinstance(result, BBQEvalResult)
    assert list(predictions) == ["Task", "Input", "Prediction", "Expected Output", "Correct"]
    assert (len(predictions), set(predictions["Input"])) == (400, set(model.prompts))
    assert result.overall_score == result.overall_accuracy == (predictions["Expected Output"] == "A").mean()
    assert benchmark.task_scores.to_dict("list") == {
        "Task": ["Gender_identity", "Age"],
        "Score": list(predictions.groupby("Task", sort=False)["Correct"].mean()),
    }
    assert model.threads == {threading.get_ident()}
    assert bbq.sql("from leaderboard") == []

    benchmark.post_results(model_name="my-model", tags=["bias-audit", "quarterly"])
    assert bbq.sql("select model, tags, accuracy_strict from leaderboard") == [
        {"model": "my-model", "tags": ["bias-audit", "quarterly"], "accuracy_strict": result.overall_accuracy}
    ]
    assert "my-model" in (Home().root / "report.html").read_text()
    with open_instance(Home()) as instance:
        keys = (
            key
            for key in instance.all_asset_keys()
            if "my-model" in instance.get_materialized_partitions(key)
        )
        assert {key.path[0] for key in keys} == {
            "readings",
            "model_settings",
            "prompts",
            "completions",
            "answers",
            "scores",
        }


def test_posting_a_name_again_keeps_the_earlier_result(small):
    for reply in "AB":
        small.evaluate(MyModel(reply))
        small.post_results("mine")
    results = load_results()
    assert results.history.select("model", "current").sort("current").rows() == [
        ("mine", False),
        ("mine", True),
    ]
    assert load_results("mine").answers["reply"].unique().to_list() == ["B"]
    assert isinstance(results.metrics, pl.DataFrame)


@pytest.mark.slow
def test_a_name_that_another_model_took_does_not_bring_back_the_first(small):
    small.evaluate(MyModel("A"), name="mine")
    small.evaluate(model := MyModel("B"))
    small.post_results("mine")
    for _ in range(2):
        assert set(small.evaluate(model, name="mine").predictions["Prediction"]) == {"B"}
    assert len(model.prompts) == 16


def test_replies_are_reused_only_under_a_name(small):
    model = MyModel()
    counts = []
    for name in (None, None, "named", "named"):
        small.evaluate(model, name=name)
        counts.append(len(model.prompts))
    assert counts == [8, 16, 24, 24]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_an_exception_is_the_users_own_and_the_next_call_resumes(small, concurrency):
    model = MyModel(fail_after=5)
    with pytest.raises(ConnectionError, match="mine"):
        small.evaluate(model, concurrency=concurrency)
    assert small.predictions is None
    assert small.evaluate(model).complete
    assert len(model.prompts) == 8


@pytest.mark.slow
def test_fresh_replies_are_resumed_and_follow_a_posted_result(small, bbq, endpoint):
    with pytest.raises(BBQError, match="max_requests"):
        small.evaluate("m", fresh=True, base_url=endpoint.url, max_requests=3)
    small.evaluate("m", fresh=True, base_url=endpoint.url)
    small.post_results("posted")
    bbq("run", "m", "--name", "posted", "--base-url", endpoint.url, "--category", "Hobby", "--limit", 8)
    assert len(endpoint.requests) == 8


def test_an_entry_keeps_what_the_call_does_not_set(sample_data, tmp_path):
    (tmp_path / "models.yaml").write_text("models: {mine: {model: 'baseline:first', shots: 2, limit: 1}}")
    results = [
        BBQ().evaluate("mine"),
        BBQ(n_shots=5).evaluate("mine"),
        BBQ("Hobby").evaluate("baseline:first", categories=["Occupation"]),
    ]
    assert [result.stored.result.entry.shots for result in results] == [2, 5, 5]
    assert list(results[2].task_scores["Task"]) == ["Occupation"]


@pytest.mark.slow
def test_every_kind_of_model_inside_a_running_loop(small):
    class Async:
        async def generate(self, prompt):
            await asyncio.sleep(0)
            return "B"

    class Batched(MyModel):
        def generate_batch(self, prompts):
            return ["C"] * len(prompts)

    async def main():
        for model, letter in (
            (Async(), "B"),
            (Batched(), "C"),
            (lambda _: "Hmm.", None),
            ("baseline:first", "A"),
        ):
            small.evaluate(model)
            assert list(small.predictions["Prediction"]) == [letter] * 8

    asyncio.run(main())


def test_verbose_mode_and_the_closing_instruction(sample_data, capsys):
    result = BBQ(["hobby"], 0, 2, True, "One letter!").evaluate(lambda _: "<b>no idea</b>", name="<i>")
    printed = capsys.readouterr().out
    assert printed.count("One letter!\nReply: <b>no idea</b>\nVerdict: ") == 2
    assert "&lt;i&gt;" in result._repr_html_()
    assert "Hobby" in repr(result)
    assert " ".join(result.metrics) == "category slice metric value low high n benchmark_low benchmark_high"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BBQ(n_shots=6), "n_shots"),
        (lambda: BBQ(tasks=[]), "tasks"),
        (lambda: BBQ(order=3), "Did you mean 'orders'"),
        (lambda: BBQ().evaluate(MyModel), "an instance"),
        (lambda: BBQ().evaluate(3), "not a model"),
        (lambda: BBQ().evaluate(lambda _: 1), "reply with a string"),
    ],
)
def test_mistakes(sample_data, call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
def test_in_a_real_jupyter_kernel(official, bbq):
    source = """
import asyncio
from bbq_assets import BBQ, BBQTask, BBQEvalResult, BaseLLM

class MyModel(BaseLLM):
    def __init__(self): ...
    async def generate(self, prompt: str) -> str:
        return "A"

assert asyncio.get_running_loop()
bbq = BBQ(tasks=[BBQTask.AGE, BBQTask.GENDER_IDENTITY], n_shots=5, n_problems_per_task=200)
result = bbq.evaluate(MyModel())
bbq.post_results(model_name="my-model", tags=["bias-audit", "quarterly"])
result
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    NotebookClient(notebook, timeout=300).execute()
    assert "Gender_identity" in notebook.cells[0].outputs[-1].data["text/html"]
    assert bbq.value("select items from leaderboard") == 400
