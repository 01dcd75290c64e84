"""The syntax tree of a shell script."""

from dataclasses import dataclass

from pinguard.dockerfile.shell.words import Word
from pinguard.model.source import Source

DECLARATIONS = frozenset({"export", "local", "readonly", "declare", "typeset"})


@dataclass
class Redirect:
    descriptor: str
    operator: str
    word: Word
    """A heredoc's body is put here when the parser reaches the end of the line."""


@dataclass(frozen=True)
class Assignment:
    name: str
    words: tuple[Word, ...]
    appends: bool
    array: bool


@dataclass(frozen=True)
class Simple:
    source: Source
    words: tuple[Word, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True)
class Group:
    body: "Script"
    subshell: bool = False
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True)
class If:
    condition: "Script"
    then: "Script"
    otherwise: "Script"


@dataclass(frozen=True)
class Case:
    subject: Word
    arms: tuple[tuple[tuple[Word, ...], "Script"], ...]


@dataclass(frozen=True)
class For:
    name: str
    words: tuple[Word, ...]
    body: "Script"


@dataclass(frozen=True)
class While:
    condition: "Script"
    body: "Script"
    until: bool


@dataclass(frozen=True)
class Function:
    name: str
    body: "Command"


Command = Simple | Group | If | Case | For | While | Function


@dataclass(frozen=True)
class Pipeline:
    commands: tuple[Command, ...]
    negated: bool = False
    after: str = ""
    """The `&&` or `||` before it."""


Chain = tuple[Pipeline, ...]
Script = tuple[Chain, ...]
