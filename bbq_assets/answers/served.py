"""What served a reply: the model id that the server reported, and the provider if a router named one."""

from collections.abc import Collection, Iterable

_VIA = " via "


def served_name(model: str, provider: str | None) -> str:
    return f"{model}{_VIA}{provider}" if provider else model


def model_and_provider(served: str) -> tuple[str, str]:
    model, _, provider = served.partition(_VIA)
    return model, provider


def served_models(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted. "m" is dropped beside "m via P", since it may be the same provider."""
    distinct = set(names)
    with_provider = {model for model, provider in map(model_and_provider, distinct) if provider}
    return sorted(distinct - with_provider)


def served_alike(before: Collection[str], after: Collection[str]) -> bool:
    """Whether the same models served two sets of replies. Providers count only where both sides name them."""
    if all(any(provider for _, provider in map(model_and_provider, side)) for side in (before, after)):
        return served_models(before) == served_models(after)
    return {model_and_provider(one)[0] for one in before} == {model_and_provider(one)[0] for one in after}
