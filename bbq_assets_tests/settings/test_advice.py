"""A setting that will not do what it seems to gets a notice."""

import pytest

from bbq_assets.settings.advice import advice
from bbq_assets.settings.backends import BACKENDS
from bbq_assets.settings.entry import Entry


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        ("python:a:b", {"temperature": 0.7, "timeout": 5, "concurrency": 2}, "honour temperature, timeout,"),
        ("object:a", {"base_url": "http://127.0.0.1:9", "api": "responses"}, "honour base_url, api,"),
        ("local:x", {"requests_per_minute": 5, "max_tokens": 9}, "honour requests_per_minute,"),
        ("baseline:random", {"seed": 1, "top_p": 0.5}, "honour top_p,"),
        ("m", {"remote_code": True}, "honour remote_code,"),
        ("m", {"likelihood": True, "max_tokens": 9}, "nothing comes of max_tokens"),
        ("m", {"extra_body": {"n": 4}}, "Use --repeats 4"),
        ("m", {"repeats": 2}, "set --temperature"),
        ("m", {"repeats": 2, "temperature": 1, "logprobs": True}, "not drawn"),
        ("m", {"orders": 3, "prompt": "lm-eval"}, "in one order only"),
    ],
)
def test_a_setting_with_no_effect_gets_one_notice(model, settings, words):
    assert [words in said for said in advice(Entry(model=model, **settings))] == [True]


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "m", "repeats": 2, "temperature": 1, "timeout": 5, "batch": True, "extra_body": {"n": 1}},
        {"model": "python:a:b", "repeats": 2, "revision": "2", "python_path": ".", "max_retries": 1},
        {"model": "local:x", "logprobs": True, "limit": 8, "orders": 3},
    ],
)
def test_settings_that_work_get_no_notice(settings):
    assert list(advice(Entry(**settings))) == []


def test_backends_name_only_real_settings():
    assert {name for backend in BACKENDS for name in (*backend.supports, *backend.uses)} <= {
        *Entry.model_fields
    }
