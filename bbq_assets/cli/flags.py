"""Flags made from the declarations of settings, so that none is written twice."""

import inspect
import json
from collections import Counter
from collections.abc import Callable
from functools import wraps
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer import Option
from typer.core import TyperCommand, TyperOption

from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import Entry, flag_of, help_of

Command = Callable[..., None]

OFFERED = [name for name in Entry.model_fields if flag_of(name).offered]


class EachFlagOnce(TyperCommand):
    """Refuses a repeated flag. Typer would keep its last value, and silently drop the others."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            if count > 1 and isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag):
                raise UsageError(f"{flag.opts[0]} takes one value, and is given {count} times. Keep one.")
        return super().parse_args(ctx, args)


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings. Its `settings` parameter gets those that were given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in names}
            given = {name: _parsed(name, value) for name, value in values.items() if value not in (None, [])}
            command(**arguments, settings=given)

        own = [one for one in inspect.signature(command).parameters.values() if one.name != "settings"]
        parameters = [*own, *map(_parameter, names)]
        vars(with_flags).update(__signature__=inspect.Signature(parameters))
        with_flags.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_flags

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    flag, declared, text = flag_of(name), _value_type(name), help_of(name).replace("`", "")
    kind: Any = declared
    metavar = flag.metavar
    if get_origin(declared) is Literal:
        kind, metavar = type(get_args(declared)[0]), "|".join(map(str, get_args(declared)))
    elif get_origin(declared) is dict:
        kind, metavar = str, "JSON"
    elif get_origin(declared) is list:
        text, metavar = f"{text} Repeatable.", metavar or "<str>"
    elif declared is bool:
        text = text.removesuffix(" Default: false.")
    annotation = Annotated[kind | None, Option(flag.name, metavar=metavar, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _value_type(name: str) -> Any:
    """The setting's type, without its validators. Of a union it is the first, such as `bool` in `bool | list`."""
    declared = Entry.model_fields[name].annotation
    while get_origin(declared) is Annotated or get_origin(declared) in (Union, UnionType):
        declared = get_args(declared)[0]
    return declared


def _parsed(name: str, value: Any) -> Any:
    if get_origin(_value_type(name)) is not dict:
        return value
    try:
        return json.loads(value)
    except ValueError:
        raise UsageError(
            f'{flag_of(name).name} must be a JSON object, such as \'{{"reasoning_effort": "low"}}\'.'
        ) from None
