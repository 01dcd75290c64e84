"""What the handler of a command is given, and what it returns."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.paths import absolute, has_wildcard
from pinguard.dockerfile.pythons import environment_of, minor_in, which
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.expansion import VariableScope
from pinguard.dockerfile.state import PlacedFiles, PythonEnvironment, StageState, unchecked_step
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.dockerfile.tree import Downloaded, Opaque, StageFile, StageTree, Written
from pinguard.model.build import PythonChoice, Run
from pinguard.model.source import Source

NOTHING = Written(Text())
STDIN = ("-", "/dev/stdin")


@dataclass(frozen=True)
class CommandResult:
    succeeded: bool | None = True
    """None if unknown."""
    output: StageFile = field(default_factory=Opaque)


QUIET = CommandResult(output=NOTHING)
UNDECIDED = CommandResult(None)


@dataclass
class ShellJump(Exception):
    """`exit`, `return`, `break` or `continue`."""

    command: str
    succeeded: bool
    source: Source


@dataclass(kw_only=True)
class Shell(VariableScope, ABC):
    """What a command can see and change of the shell that runs it."""

    image: StageState
    run: Run
    machine: str
    source: Source
    cwd: str
    exported: set[str] = field(default_factory=set)
    arguments: tuple[str, ...] = ("sh",)
    folders: tuple[str, ...] = ()
    """pushd's stack."""
    stdin: StageFile = NOTHING
    uncertain: bool = False
    """What is being followed may not run at all."""
    tested: bool = False
    """Its status decides what runs next."""
    required: bool = True
    """The build fails unless it succeeds."""

    def call(self, words: Sequence[Text], assigned: dict[str, str] | None = None) -> "Call":
        env = {name: value for name, value in self.variables.items() if name in self.exported}
        env |= assigned or {}
        return Call(self, "", (), self.source, env, self.cwd, self.stdin).running(words)

    @abstractmethod
    def dispatch(self, call: "Call") -> CommandResult:
        """Simulate one command."""

    @abstractmethod
    def follow(self, text: Text) -> CommandResult:
        """Simulate a script in this shell, as `source` runs it."""

    @abstractmethod
    def child(self, call: "Call", arguments: tuple[str, ...]) -> "Shell":
        """The new shell that `call` starts."""


@dataclass(frozen=True)
class Call:
    shell: Shell
    program: str
    words: Sequence[Text]
    source: Source
    env: dict[str, str]
    cwd: str
    stdin: StageFile = NOTHING

    @property
    def name(self) -> str:
        return posixpath.basename(self.program)

    @property
    def image(self) -> StageState:
        return self.shell.image

    @property
    def tree(self) -> StageTree:
        return self.shell.image.tree

    @property
    def values(self) -> list[str]:
        return [word.value for word in self.words]

    @property
    def line(self) -> str:
        """For matching, never for messages: an argument may be a password."""
        return " ".join((self.program, *self.values))

    def parse(self, tool: str | None = None, *, leading: bool = False) -> Arguments:
        return parse(self.words, tool or self.name, leading=leading)

    def running(self, words: Sequence[Text]) -> "Call":
        """Another command, with the same variables, folder and input."""
        source = words[0].source or self.source
        return replace(self, program=words[0].value, words=words[1:], source=source)

    def run(self, words: Sequence[Text]) -> CommandResult:
        self.shell.budget.count(self.source)
        return self.shell.dispatch(self.running(words)) if words else QUIET

    def activation(self, prefix: str, variable: str) -> dict[str, str]:
        """The variables that make the environment at `prefix` the current one."""
        return {"PATH": f"{prefix}/bin:{self.env.get('PATH', unknown('PATH'))}", variable: prefix}

    def within(self, prefix: str, variable: str = "VIRTUAL_ENV") -> "Call":
        return replace(self, env=self.env | self.activation(prefix, variable))

    def path(self, name: str) -> str:
        if name == "~" or name.startswith("~/"):
            name = self.env.get("HOME", self.image.home) + name[1:]
        return absolute(self.cwd, name)

    def paths(self, name: str) -> list[str]:
        """As in the shell, a wildcard that matches nothing stays as it is."""
        path = self.path(name)
        return (self.tree.glob(path) if has_wildcard(path) else []) or [path]

    def which(self, name: str) -> str:
        name = self.path(name) if name.startswith("~") else name
        return which(self.image, name, self.env.get("PATH"), self.cwd)

    def environment(self, name: str = "python3") -> str:
        """The environment of the interpreter that `name`, a command or a version, would start."""
        if re.fullmatch(r"3\.[\d.]+", name):
            name = f"python{minor_in(name)}"
        return environment_of(self.image, self.which(name))

    def create_environment(
        self,
        prefix: str,
        python: PythonChoice,
        system_site: str | None = None,
        *,
        seeded: bool = True,
    ) -> str:
        prefix = self.tree.link_chain(prefix)[-1]
        python = replace(
            python,
            prefix=prefix if is_known(prefix) else None,
            isolated=system_site is None or python.isolated,
            source=python.source or self.source,
            seeded=seeded,
        )
        system_site = None if system_site == prefix else system_site
        self.image.environments[prefix] = PythonEnvironment(python, system_site)
        for name in "activate", "python":
            self.tree.put(absolute(prefix, f"bin/{name}"), Opaque())
        return prefix

    def open(self, name: str) -> StageFile:
        """With its text, if it has one that can be read."""
        if name in STDIN:
            return self.stdin
        path = self.path(name)
        text = self.tree.read(path)
        self.shell.budget.text(len(text or ""), self.source)
        return (self.tree.get(path) or Opaque()) if text is None else Written(text)

    def exists(self, path: str) -> bool | None:
        """A missing file that the build requires is unknown: an unchecked step may make it."""
        found = self.tree.exists(path)
        if found is False:
            self.tree.context.missed.add(path)
        return None if found is False and self.shell.required else found

    def origin(self, name: str) -> str:
        """The name of a file, and where it came from if that is known."""
        path = self.paths(name)[0]
        file = self.stdin if name in STDIN else self.tree.get(path)
        if isinstance(file, Downloaded):
            return file.url
        origin = self.tree.origin(path)
        return f"{name} ({origin})" if origin else name

    def absent(self, path: str) -> str:
        """Why the file at `path` cannot be read from the repository."""
        file = self.tree.files.get(path)
        if file == Opaque() or isinstance(self.tree.get(path), Written):
            return f"{path} is written or edited by the build"
        if self.tree.future_file(path):
            folder = self.tree.context.folder
            return f"{path} is not in the build context ({folder}): add it, or give --context"
        return f"{self.origin(path)} is not in the repository"

    def write(self, path: str, file: StageFile) -> None:
        if self.shell.uncertain and isinstance(file, Written):
            file = Opaque("written under a condition that cannot be decided")
        if not path.startswith("/dev/"):
            self.tree.put(self.tree.link_chain(path)[-1], file)

    def append(self, path: str, file: StageFile) -> None:
        before = self.open(path) if self.tree.exists(path) or self.tree.get(path) else NOTHING
        self.write(path, joined([before, file]))

    def prints(self, value: str) -> CommandResult:
        return CommandResult(output=Written(Text.at(f"{value}\n", self.source)))

    def unchecked(
        self, reason: str, *, system: bool = False, gpu: bool = False, python: bool = True
    ) -> None:
        step = unchecked_step(reason, self.source, system=system, gpu=gpu, python=python)
        self.image.unchecked.append(step)

    def note_files(
        self, path: str, reason: str, *, listed: bool = False, loose: bool = False
    ) -> None:
        about = f"{reason} {path} {self.origin('.')}"
        entry = unchecked_step(reason, self.source, system=True, gpu=is_about_gpus(about))
        self.image.placed_files.append(PlacedFiles(path, entry, listed, loose))

    def assumed_success(self) -> CommandResult:
        """Assume success, since a failure ends the build, unless the script tests the status."""
        return UNDECIDED if self.shell.tested else CommandResult()

    @property
    def place(self) -> Run:
        switches = (name for name, value in self.env.items() if is_true(value))
        return replace(self.shell.run, variables=frozenset(switches))

    def setting(self, variable: str) -> str | None:
        value = self.env.get(variable)
        return value if value and is_known(value) else None


Handler = Callable[[Call], CommandResult]


def is_true(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on", "y", "t")


def joined(files: Sequence[StageFile]) -> StageFile:
    """One after the other, as `cat` gives them."""
    files = [file for file in files if file != NOTHING]
    texts = [file.text for file in files if isinstance(file, Written)]
    if len(texts) == len(files):
        return Written(Text.join(texts))
    return files[0] if len(files) == 1 else Opaque()
