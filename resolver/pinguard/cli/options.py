"""The shared flags as typer parameters."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from pinguard.cli import flags
from pinguard.cli.console import Format, PlainFormat
from pinguard.model.flags import FLAGS, INDEX, PROJECT, TARGET, Flag

Command = Callable[..., int | None]

_HEADINGS = {
    **dict.fromkeys(PROJECT, "Project options"),
    **dict.fromkeys(TARGET, "Target options"),
    **dict.fromkeys(INDEX, "Index options"),
}
_TYPES = {list: list[str] | None, dict: list[str] | None, float: float | None, bool: bool}


def option(spelling: str, meaning: str, **settings: Any) -> Any:
    """`spelling` is that of a `Flag`."""
    flag = Flag(spelling, meaning)
    return typer.Option(*flag.names, metavar=flag.metavar, help=meaning, **settings)


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning)


_INPUT = "A requirement, wheel, Dockerfile, lock file, pyproject.toml or project folder."
Inputs = Annotated[list[str] | None, argument("[INPUT]...", _INPUT)]
AnyFormat = Annotated[Format, option(flags.ANY_FORMAT.spelling, flags.ANY_FORMAT.help)]
TextOrJson = Annotated[PlainFormat, option(flags.PLAIN_FORMAT.spelling, flags.PLAIN_FORMAT.help)]
Strict = Annotated[bool, option(flags.STRICT.spelling, flags.STRICT.help)]
Verbose = Annotated[bool, option(flags.VERBOSE.spelling, flags.VERBOSE.help)]


def takes(*fields: str) -> Callable[[Command], Command]:
    """Give a command these shared flags. They reach it as its first parameter, an `Options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def collect(**values: Any) -> int | None:
            options = flags.options_from({field: values.pop(field) for field in fields})
            return command(options, **values)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*own, *map(_parameter, fields)]
        collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        collect.__annotations__ = {each.name: each.annotation for each in parameters}
        return collect

    return decorate


def _parameter(field: str) -> inspect.Parameter:
    flag = FLAGS[field]
    declared = option(flag.spelling, flag.help, rich_help_panel=_HEADINGS[field])
    return inspect.Parameter(
        field,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if flag.kind is bool else None,
        annotation=Annotated[_TYPES.get(flag.kind, str | None), declared],
    )
