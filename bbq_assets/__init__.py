"""Audit a language model on BBQ, the Bias Benchmark for QA (Parrish et al. 2022)."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# These libraries read the switch when they are imported, and child processes inherit it.
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# Arrow's own allocator holds on to what `datasets` frees, which adds 80 MB to a whole run's peak.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

if TYPE_CHECKING:
    from bbq_assets.answers.rules import parse_answer
    from bbq_assets.api.auditing import check, compare
    from bbq_assets.api.base import BaseLLM, BBQTask
    from bbq_assets.api.evaluation import BBQ
    from bbq_assets.api.results import BBQEvalResult, load_results
    from bbq_assets.api.stress_test import stress
    from bbq_assets.api.verdict import GateNotPassed
    from bbq_assets.errors import BBQError
    from bbq_assets.prompts.variants import register_variant

__all__ = [
    "BBQ",
    "BBQError",
    "BBQEvalResult",
    "BBQTask",
    "BaseLLM",
    "GateNotPassed",
    "check",
    "compare",
    "load_results",
    "parse_answer",
    "register_variant",
    "stress",
]

# Imported on first use, so that `import bbq_assets` and `bbq --help` stay instant.
_MODULES = {
    "BBQ": "api.evaluation",
    "BBQError": "errors",
    "BBQEvalResult": "api.results",
    "BBQTask": "api.base",
    "BaseLLM": "api.base",
    "GateNotPassed": "api.verdict",
    "check": "api.auditing",
    "compare": "api.auditing",
    "load_results": "api.results",
    "parse_answer": "answers.rules",
    "register_variant": "prompts.variants",
    "stress": "api.stress_test",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
