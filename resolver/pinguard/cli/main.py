"""The `pinguard` command, and the layout of its help."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pinguard import __version__
from pinguard.cli.console import COULD_NOT_RUN, INTERRUPTED, SUCCESS, guarded, say, show_on_stderr
from pinguard.cli.flags import warn_of_repeats
from pinguard.cli.options import option
from pinguard.model.errors import PinguardError
from pinguard.model.flags import Flag

COMMANDS = (
    "check",
    "fix",
    "pin",
    "plan",
    "releases",
    "inspect",
    "audit",
    "info",
    "init",
    "pr",
    "snapshot",
    "bundle",
    "cache",
)
"""Each is a module of this folder, with `EXAMPLES` and a function of its own name.

The function returns the exit code, or None for success.
"""

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_M_ARENA_MAX = -8  # glibc's malloc.h
_ARENAS = 2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000


def main(arguments: Sequence[str] | None = None) -> int:
    """With no `arguments` it runs as the program, and may change process-wide settings."""
    if arguments is not None:
        return guarded(lambda: _run(list(arguments)))
    _tune_process()
    code = guarded(lambda: _run(sys.argv[1:]))
    if code == INTERRUPTED:
        # All is cleaned up and flushed. Python would still wait for threads inside connect().
        os._exit(code)
    gc.freeze()  # Otherwise Python frees every object on exit, which is a tenth of a warm run.
    return code


class _WithoutHttpxCli:
    """httpx imports its own command line if it can, and with it rich, click and pygments."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "httpx._main":
            raise ModuleNotFoundError(name=name)


def _tune_process() -> None:
    # Nearly all that a run allocates lives to its end, so frequent collections find nothing.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _WithoutHttpxCli())
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        # Otherwise each download thread gets an arena that keeps the buffers it has freed.
        with suppress(ImportError, OSError, AttributeError):
            import ctypes  # A Python can be built without it.

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _ARENAS)


def _run(arguments: list[str]) -> int:
    # Building only the command that was named keeps the start quick.
    named = [name for name in COMMANDS if name in arguments[:1]]
    group = typer.main.get_command(_application(named or COMMANDS))
    if not arguments:
        context = group.make_context("pinguard", [], resilient_parsing=True)
        show_on_stderr(f"{group.get_help(context)}\n")
        return COULD_NOT_RUN
    # typer's own runner would exit 1, which means "will not load", for other errors too.
    try:
        with group.make_context("pinguard", arguments) as context:
            return int(group.invoke(context) or SUCCESS)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        command = " ".join(["pinguard", *named])
        raise PinguardError(error.format_message(), hint=f"see `{command} --help`") from None


def _application(names: Sequence[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings=_SETTINGS)
    app.callback()(_pinguard)
    for name in names:
        module = import_module(f"pinguard.cli.{name}")
        app.command(name, cls=_PlainHelpCommand, epilog=module.EXAMPLES)(getattr(module, name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        say(f"pinguard {__version__}")
        raise typer.Exit


_VERSION = option("--version -V", "Show the version.", callback=_show_version, is_eager=True)


def _pinguard(version: Annotated[bool, _VERSION] = False) -> None:
    """Find the wheels that will not load on your image, before anything is installed.

    Start with `pinguard check .` in a project with a Dockerfile; `pinguard fix .` makes the fix.

    Exit codes: 0 nothing fails, 1 something will not load, 2 could not run.
    """


class _PlainHelpCommand(TyperCommand):
    """Options under headings, then examples. typer keeps the types of the arguments private."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        warn_of_repeats(args, (_flag(each) for each in self.params if not _is_argument(each)))
        return rest

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_spelling(each) for each in self.params if _is_argument(each))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if _is_argument(parameter):
                meaning = getattr(parameter, "help", None) or ""
                sections["Arguments"].append((_spelling(parameter), meaning))
            elif record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in self.epilog.strip().splitlines():
                    formatter.write(f"  {line}\n")


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _flag(parameter: Any) -> Flag:
    value = [] if parameter.is_flag else [parameter.metavar or "VALUE"]
    return Flag(" ".join([*parameter.opts, *value]), "", list if parameter.multiple else str)


def _spelling(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())
