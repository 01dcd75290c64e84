"""The command line of the bundle: `check` and `info` for what is installed, without typer."""

import argparse
import sys
from collections.abc import Sequence
from enum import Enum
from typing import NoReturn

from pinguard import __version__
from pinguard.cli import flags
from pinguard.cli.console import Format, PlainFormat, exit_code, guarded, render, show
from pinguard.model.errors import PinguardError
from pinguard.model.flags import FLAGS, TARGET, Flag

# The bundle checks what is installed here or under --root, and reads no other image.
_FIELDS = (*(field for field in TARGET if field not in ("image", "snapshot")), "config")


class _BundleParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        hint = f"see `{self.prog} --help`; for projects and images, install pinguard itself"
        raise PinguardError(message, hint=hint)


def main(arguments: Sequence[str] | None = None) -> int:
    return guarded(lambda: _run(sys.argv[1:] if arguments is None else arguments))


def _run(arguments: Sequence[str]) -> int:
    given = _parser().parse_args(arguments)
    known = (flags.ANY_FORMAT, flags.STRICT, flags.VERBOSE, *(FLAGS[field] for field in _FIELDS))
    flags.warn_of_repeats(arguments, known)
    options = flags.options_from({field: getattr(given, field) for field in _FIELDS})
    # Python compiles the bundle's modules on every run, so each command imports only its own.
    if given.command == "check":
        from pinguard.api.installed import check_installed

        report = check_installed(options)
        show(render(report, Format(given.format), verbose=given.verbose))
        return exit_code(report, strict=given.strict)
    from pinguard.api.info import info
    from pinguard.report import facts, json

    report = info(None, options)
    show(json.facts(report) if given.format == PlainFormat.JSON else facts.facts(report))
    return exit_code(report)


def _parser() -> argparse.ArgumentParser:
    parser = _BundleParser(
        prog="pinguard.pyz",
        description="Find the installed packages that will not load on this system.",
        allow_abbrev=False,
    )
    parser.add_argument("-V", "--version", action="version", version=f"pinguard {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, formats: type[Enum], form: Flag, *switches: Flag) -> None:
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        values = [each.value for each in formats]
        command.add_argument(*form.names, choices=values, default=values[0], help=form.help)
        for switch in switches:
            command.add_argument(*switch.names, action="store_true", help=switch.help)
        for field in _FIELDS:
            flag = FLAGS[field]
            action = "append" if flag.repeatable else "store"
            command.add_argument(
                *flag.names, dest=field, action=action, metavar=flag.metavar, help=flag.help
            )

    add("check", "Judge what is installed.", Format, flags.ANY_FORMAT, flags.STRICT, flags.VERBOSE)
    add("info", "Show what this system offers.", PlainFormat, flags.PLAIN_FORMAT)
    return parser
