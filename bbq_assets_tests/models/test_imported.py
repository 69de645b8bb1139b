"""`python:module:attr` models."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("sample_data", "below_dagster")


def test_a_python_model_is_asked_again_when_its_source_changes(bbq):
    for letter in "AB":
        Path("changing_model.py").write_text(
            f"def reply(prompt):\n    return {letter!r} + {' ' * ord(letter)!r}\n"
        )
        bbq("run", "python:changing_model:reply", "--limit", 2, "--name", "p")
        assert bbq.value("select list(distinct trim(reply)) from answers where model = 'p'") == [letter]
    Path("failing_model.py").write_text(
        "class Model:\n    def generate(self, prompt):\n        return 1 / 0\n"
    )
    assert "failing_model.py, line 3" in bbq("run", "python:failing_model:Model", code=1).err


def test_folders_with_modules_of_one_name_are_different_models(bbq):
    for folder in "AB":
        Path(folder).mkdir()
        Path(folder, "twin_weights.py").write_text(f"LETTER = {folder!r}")
        Path(folder, "twin.py").write_text(
            f"# {folder}\nimport twin_weights\nreply = lambda _: twin_weights.LETTER"
        )
    Path("models.yaml").write_text(
        "defaults: {limit: 1}\nmodels:\n"
        + "".join(f"  {name}: {{model: 'python:twin:reply', python_path: {name}}}\n" for name in "AB.")
    )
    assert "no module 'twin'" in bbq("run", code=2).err
    assert bbq.value("select list(distinct model || reply order by model || reply) from answers") == [
        "AA",
        "BB",
    ]


def test_a_module_that_cannot_be_used_says_why(bbq):
    Path("json.py").write_text("dumps = lambda _: 'A'")
    assert "Rename it" in bbq("run", "python:json:dumps", code=2).err
    for package, source in (("raising", "1 / 0"), ("lacking", "import not_installed")):
        Path(package).mkdir()
        Path(package, "__init__.py").write_text(source)
        assert "__init__.py, line 1" in bbq("run", f"python:{package}.model:Model", code=1).err
