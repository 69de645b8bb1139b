"""Notices about settings that are allowed, but will not do what they seem to."""

from collections.abc import Iterator

from bbq_assets.settings import tracker
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.resolve import prompt_style
from bbq_assets.settings.roles import Role

# They decide which replies are reused, whatever the backend.
_FOR_ANY_MODEL = ("model", "revision", "retry_filtered")
# These shape a written reply, so likelihood does not use them.
_FOR_WRITING = ("temperature", "max_tokens", "top_p", "seed", "stop")


def advice(entry: Entry) -> Iterator[str]:
    backend, chosen = entry.backend, entry.chosen(Role.MODEL | Role.GENERATION | Role.OPERATION)
    if unused := [name for name in chosen if name not in _FOR_ANY_MODEL and not backend.honours(name)]:
        yield f"{entry.model} cannot honour {', '.join(unused)}, so the run goes on without."
    if entry.likelihood and (unused := [name for name in _FOR_WRITING if name in chosen]):
        yield f"With likelihood no reply is written, so nothing comes of {', '.join(unused)}."
    if entry.mlflow and not tracker.is_configured():
        yield f"mlflow needs {tracker.VARIABLE}, which is not set, so the run will be refused."

    if backend.remote and isinstance(count := entry.extra_body.get("n"), int) and count > 1:
        yield f"extra_body asks for {count} replies a request, and only the first is read. Use --repeats {count}."
    if entry.batch and entry.batch_discount is None and entry.cost(1, 1) and not entry.discount_on_batches:
        yield "The batch is counted at the full prices. If this provider charges less, set --batch-discount."
    if entry.repeats > 1 and (entry.likelihood or entry.logprobs):
        yield "The option is picked by its probability, not drawn, so the repeats will hardly differ."
    elif entry.repeats > 1 and backend.honours("temperature") and not entry.temperature:
        yield "At temperature 0, the default where a model takes it, repeats hardly differ, so set --temperature."
    if entry.orders > 1 and not prompt_style(entry).template.shows_options:
        yield f"The {entry.prompt} prompt shows no options, so each item is asked in one order only."
