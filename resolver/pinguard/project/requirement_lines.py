"""The grammar of a requirements file: logical lines, variables and options, as pip has them."""

import optparse
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple, NoReturn

from pinguard.model.errors import PinguardError
from pinguard.model.report import PIN_MARK
from pinguard.model.source import Source
from pinguard.model.text import one_line, physical_lines, suggest

VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")

_COMMENT = re.compile(r"(?:^|\s)#.*")
_FIRST_OPTION = re.compile(r"(?:^|\s)(?=-)")
_WITH_VALUE = (
    "-i --index-url --pypi-url",
    "--extra-index-url",
    "-f --find-links",
    "-r --requirement",
    "-c --constraint",
    "-e --editable",
    "--no-binary",
    "--only-binary",
    "--all-releases",
    "--only-final",
    "--trusted-host",
    "--use-feature",
    "--hash",
    "-C --config-settings",
    "--global-option",
    "--install-option",
)
_FLAGS = ("--no-index", "--prefer-binary", "--require-hashes", "--no-require-hashes", "--pre")


class LogicalLine(NamedTuple):
    number: int
    text: str
    marked: bool
    """The line above it is a comment that pinguard wrote."""


def logical_lines(content: str, env: Mapping[str, str]) -> Iterator[LogicalLine]:
    physical = physical_lines(content)
    for number, joined in _joined(physical):
        if text := _COMMENT.sub("", joined).strip():
            marked = number > 1 and physical[number - 2].lstrip().startswith(PIN_MARK)
            expanded = VARIABLE.sub(lambda use: env.get(use[1]) or use[0], text)
            yield LogicalLine(number, expanded, marked)


def _joined(physical: list[str]) -> Iterator[tuple[int, str]]:
    first, pending = 0, ""
    for number, whole in enumerate(physical, 1):
        for line in whole.splitlines():
            if not pending.strip():
                first = number
            if line.lstrip().startswith("#"):
                line = ""
            if line.endswith("\\"):
                pending += line.strip("\\")
            else:
                yield first, pending + line
                pending = ""
    yield first, pending


def split_options(text: str, source: Source) -> tuple[str, optparse.Values]:
    """The requirement, which may be empty, and the options after it."""
    requirement, *rest = _FIRST_OPTION.split(text, maxsplit=1)
    try:
        options, _ = _parser().parse_args(shlex.split(rest[0]) if rest else [])
    except ValueError as error:
        hint = _hint(error.__context__)
        raise PinguardError(one_line(str(error)), hint=hint, source=source) from error
    return requirement.strip(), options


def _hint(cause: BaseException | None) -> str | None:
    if type(cause) is not optparse.BadOptionError:  # Its subclass is an ambiguous abbreviation.
        return None
    known = " ".join((*_WITH_VALUE, *_FLAGS)).split()
    return suggest(cause.opt_str, known) or "pip does not take it in a requirements file"


class _LineOptionParser(optparse.OptionParser):
    """pip uses optparse too, so abbreviations such as --extra-index mean the same."""

    def error(self, msg: str) -> NoReturn:
        # optparse calls this while it handles its own exception, which becomes `__context__`.
        raise ValueError(msg)


@cache
def _parser() -> _LineOptionParser:
    parser = _LineOptionParser(add_help_option=False)
    for names in _WITH_VALUE:
        parser.add_option(*names.split(), action="append")
    for name in _FLAGS:
        parser.add_option(name, action="store_true", default=False)
    return parser
