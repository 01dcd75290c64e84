"""From the values of flags to `Options`, for both typer and the bundle's argparse."""

import getopt
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pinguard.api.options import Options
from pinguard.cli.console import show_on_stderr
from pinguard.model.errors import PinguardError
from pinguard.model.flags import FLAGS, Flag
from pinguard.model.text import listed
from pinguard.report.page import Page, Span, Style

STRICT = Flag("--strict", "Also exit 1 for a warning, or for anything not checked.", bool)
VERBOSE = Flag("-v --verbose", "Show every package, symbol and optional part.", bool)
ANY_FORMAT = Flag("--format FORMAT", "text, json, markdown, github or sarif.")
PLAIN_FORMAT = Flag("--format FORMAT", "text or json.")


def options_from(values: Mapping[str, Any]) -> Options:
    given = {field: value for field, value in values.items() if value not in (None, [], ())}
    for field, value in given.items():
        refuse_empty(FLAGS[field].names[-1], value)
    if not given.get("max_age", 0) >= 0:
        raise PinguardError(f"--max-age takes 0 or more seconds, not {given['max_age']:g}")
    if "build_args" in given:
        given["build_args"] = _build_args(given["build_args"])
    return Options(**given)


def warn_of_repeats(arguments: Sequence[str], flags: Iterable[Flag]) -> None:
    """Both parsers keep the last value of a flag in silence. `arguments` have passed one."""
    known = {name: flag for flag in flags for name in flag.names}
    short = "".join(n[1] + ":" * bool(f.metavar) for n, f in known.items() if len(n) == 2)
    long = [n[2:] + "=" * bool(f.metavar) for n, f in known.items() if len(n) > 2]
    given: dict[Flag, list[str]] = {}
    with suppress(getopt.GetoptError):
        for name, value in getopt.gnu_getopt(list(arguments), short, long)[0]:
            given.setdefault(known[name], []).append(value)
    for flag, (*earlier, last) in given.items():
        dropped = [_shown(flag, value) for value in dict.fromkeys(earlier) if value != last]
        if dropped and not flag.repeatable:
            name = max(flag.names, key=len)
            said = f"{name} takes one value: the last counts, not {listed(dropped)}"
            page = Page()
            page.line(Span("warning:", Style.YELLOW), " ", said)
            show_on_stderr(page)


def _shown(flag: Flag, value: str) -> str:
    """Of a URL only the host, since any other part can hold a token."""
    if "://" not in value and "URL" not in (flag.metavar or ""):
        return value
    address = value.split("://", 1)[-1]
    host = re.split(r"[/?#]", address)[0]
    return "another URL" if "@" in address[len(host) :] else f"the URL on {host.split('@')[-1]}"


def refuse_empty(flag: str, value: object) -> None:
    """It is mostly an unset shell variable. Taken as "not given", it would check another target."""
    if value == "" or (isinstance(value, list) and "" in value):
        raise PinguardError(f"{flag} was given an empty value")


def _build_args(pairs: list[str]) -> dict[str, str]:
    """As with Docker, a bare name takes its value from the environment, if that has one."""
    values = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not name:
            raise PinguardError("--build-arg needs a name", hint="write --build-arg NAME=VALUE")
        if equals or name in os.environ:
            values[name] = value if equals else os.environ[name]
    return values
