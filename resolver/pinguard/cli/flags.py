"""From the values of flags to `Options`, for both typer and the bundle's argparse."""

import os
from collections.abc import Mapping
from typing import Any

from pinguard.api.options import Options
from pinguard.model.errors import PinguardError
from pinguard.model.flags import FLAGS, Flag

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
