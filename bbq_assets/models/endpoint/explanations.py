"""What to tell the user of a fault that ends or slows a run: the cause, the endpoint's own words, and the fix."""

import math

from bbq_assets.errors import RunStopped
from bbq_assets.models.endpoint.faults import DAY, OTHER_API, Fault
from bbq_assets.models.endpoint.target import Target

_CHECK_URL = "Check the base URL, which usually ends in /v1."
_ASK_LESS = "--batch has limits of its own, and --decide asks only as many prompts as a verdict needs."


def stop_for(fault: Fault, target: Target, task: str = "answer", hint: str = "") -> RunStopped:
    """The error that ends a run. `task` completes "could not ...", and `hint` follows an unknown model."""
    where = target.address
    check_url = _CHECK_URL
    if target.api != "chat":
        check_url += f" The server must have /{target.api}."
    cause, fix = {
        "quota": (f"The quota or credit at {where} is used up", "Add credit or raise the limit."),
        "key": (f"{where} refused access", _check_key(target)),
        "unreachable": (
            f"Cannot connect to {where}",
            "If its certificate is from your own authority, point SSL_CERT_FILE at that."
            if "certificate" in fault.message.lower()
            else "Check that the server is running, and the base URL.",
        ),
        "limited": (
            f"The rate limit at {where} lets nothing through",
            "Try later, or set requests_per_minute or tokens_per_minute.",
        ),
        "daily": (f"The daily limit at {where} is reached", f"Run again tomorrow. {_ASK_LESS}"),
        "timeout": (f"{where} could not {task}", "Raise timeout, or check the server."),
        "too_long": ("The prompts are too long for the model", "Use fewer shots or a larger context."),
        "rejected": (
            f"{where} could not {task}",
            "If it asks for a header or a field, send that with --header or --extra-body.",
        ),
    }.get(
        fault.kind, (f"{where} could not {task}", f"Check the server and the entry's settings. {check_url}")
    )
    if fault.kind == "model" and task == "answer":
        cause = f"{where} has no {'deployment' if target.azure else 'model'} {target.model!r}"
        fix = f"Check the model id.{hint} {check_url}"
    if fault.kind in OTHER_API:
        cause, fix = f"{where} serves {target.model!r} through another API", f"Run with --api {fault.kind}."
    return RunStopped(f"{cause} ({fault}). {fix}")


def _check_key(target: Target) -> str:
    if not target.key and target.key_variable:
        return f"No key was sent: set {target.key_variable}."
    if not target.key:
        return (
            "No key was sent: add --api-key-env NAME, with the name of the variable that holds one. In models.yaml, "
            "Python and a reader's settings, that is api_key_env."
        )
    if target.key_is_token:
        return f"The token in {target.key_variable} may have expired: put a new one there, and run again."
    entra = " An Entra token goes in AZURE_OPENAI_AD_TOKEN, named in api_key_env." if target.azure else ""
    return f"Check the key in {target.key_variable} and what it may access.{entra}"


def daily_limit(fault: Fault, target: Target, answered: int, left: int) -> str:
    """Says how long the rest would take. A short wait frees one request, and a long one a whole day's share."""
    said = [f"The daily limit at {target.address} is reached ({fault})."]
    wait = fault.retry_after
    if wait and not fault.wait_too_long:
        said.append(f"At one request every {span(wait)}, the {left:,} prompts left take {span(wait * left)}.")
    else:
        if wait:
            said.append(f"It lifts in {span(wait)}.")
        if answered:
            days = math.ceil(left / answered)
            said.append(
                f"At this run's {answered:,} a day, the {left:,} prompts left take {span(days * DAY)}."
            )
    return " ".join([*said, _ASK_LESS])


def span(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds > 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.3g} s"
