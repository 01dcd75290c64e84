"""The shared flags as typer parameters."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from pinguard.cli import flags
from pinguard.cli.formats import Format, PlainFormat

Command = Callable[..., int | None]

_HEADINGS = {
    **dict.fromkeys(flags.PROJECT, "Project options"),
    **dict.fromkeys(flags.TARGET, "Target options"),
    **dict.fromkeys(flags.INDEX, "Index options"),
}
_TYPES = {str: str | None, list: list[str] | None, float: float | None, bool: bool}


def option(flag: flags.Flag, heading: str | None = None, *, show_default: bool = True) -> Any:
    return typer.Option(
        *flag.names,
        metavar=flag.metavar,
        help=flag.help,
        rich_help_panel=heading,
        show_default=show_default,
    )


Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[INPUT]...",
        help="A requirement, wheel, Dockerfile, lock file, pyproject.toml or project folder.",
    ),
]
AnyFormat = Annotated[Format, option(flags.ANY_FORMAT)]
TextOrJson = Annotated[PlainFormat, option(flags.PLAIN_FORMAT)]
Strict = Annotated[bool, option(flags.STRICT)]
Verbose = Annotated[bool, option(flags.VERBOSE)]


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
    flag = flags.FLAGS[field]
    return inspect.Parameter(
        field,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if flag.kind is bool else None,
        annotation=Annotated[_TYPES[flag.kind], option(flag, _HEADINGS[field])],
    )
