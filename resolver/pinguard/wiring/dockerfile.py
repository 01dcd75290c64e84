"""Make the install steps of a Dockerfile see a constraint file: one COPY, and one ENV."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinguard.dockerfile.context import Context
from pinguard.dockerfile.instructions import Instruction, parse_dockerfile
from pinguard.model.build import Installer, Run, Step
from pinguard.project.text import shown
from pinguard.wiring.edits import Changes, PendingEdit

IN_IMAGE = "/etc/pinguard/constraints.txt"

_VARIABLES = {Installer.PIP: "PIP_CONSTRAINT", Installer.UV_PIP: "UV_CONSTRAINT"}
_DROPS_VARIABLES = re.compile(r"\bsudo\s|\bsu\s|\benv\s+-i\b|\s--isolated\b")
_INSTALL = re.compile(r"(?:pip[\d.]*|\$\{?\w+\}?)\s+(?:-\S+\s+)*(?:install|sync|wheel)(?=\s)")


def wire_dockerfile(
    changes: Changes,
    dockerfile: Path,
    context: Path,
    steps: Sequence[Step],
    constraint_file: Path,
    base_env: Mapping[str, str] | None,
) -> None:
    """`base_env` is None where the base image's variables are not known."""
    name = Path(os.path.relpath(constraint_file, context)).as_posix()
    if name.startswith("../"):
        changes.left.append(
            f"{shown(dockerfile)} cannot COPY {shown(constraint_file)}, which lies outside its "
            f"build context {shown(context)}: set `output` or `context` in the configuration"
        )
        return
    rules = Context.at(context, dockerfile)
    ignored = rules.ignores(constraint_file)
    if rules.ignore_file and ignored:
        changes.to(rules.ignore_file).append(f"!{name}\n")
    editor = _DockerfileEditor(changes.to(dockerfile), name, base_env)
    left = [step for step in steps if step.run and not editor.wire(step, step.run)]
    if constraint_file.exists() and not ignored and not editor.pending.pieces:
        left = list(steps)  # COPY and ENV are there, so these commands must drop the variable.
    changes.left += [f"{step.source}: add `-c {IN_IMAGE}` to this command" for step in left]


@dataclass
class _DockerfileEditor:
    pending: PendingEdit
    name: str
    """The constraint file, within the build context."""
    base_env: Mapping[str, str] | None
    added: dict[str, list[int]] = field(default_factory=dict)
    """For COPY and for each variable, the lines before which it was put."""

    def __post_init__(self) -> None:
        text = self.pending.file.text
        self.instructions = parse_dockerfile(text, shown(self.pending.path)).instructions
        self.rows = text.split("\n")

    def wire(self, step: Step, run: Run) -> bool:
        """False where the command is left to be changed by hand."""
        variable = _VARIABLES[step.installer]
        instruction = next(i for i in self.instructions if i.first_line <= run.line <= i.last_line)
        earlier = with_parent_stages(self.instructions[: self.instructions.index(instruction)])
        copies = [each.arguments.value for each in earlier if each.keyword == "COPY"]
        copied = any(self.name in words and IN_IMAGE in words for words in copies)
        if not copied and not self._in_force("COPY", [*earlier, instruction]):
            plain = re.fullmatch(r"[\w./+@-]+", self.name)
            words = f"{self.name} {IN_IMAGE}" if plain else json.dumps([self.name, IN_IMAGE])
            self._add("COPY", instruction, f"COPY {words}")
        command = "\n".join(self.rows[instruction.first_line - 1 : instruction.last_line])
        replaced = run.constraint_flag and step.installer is Installer.UV_PIP
        if replaced or variable in command or _DROPS_VARIABLES.search(command):
            return self._add_option(step)
        if not self._in_force(variable, [*earlier, instruction]):
            inherited = self.base_env is None or variable in self.base_env
            inherited |= run.constraint_variable is not None
            value = f'"${{{variable}}} {IN_IMAGE}"' if inherited else IN_IMAGE
            self._add(variable, instruction, f"ENV {variable}={value}")
        return True

    def _in_force(self, what: str, history: list[Instruction]) -> bool:
        for each in reversed(history):
            if _sets(each, what) and IN_IMAGE in each.arguments.value:
                return True
            if _sets(each, what) and not re.search(rf"\$\{{?{what}", each.arguments.value):
                return False
            if each.first_line in self.added.get(what, ()):
                return True
        return False

    def _add(self, what: str, instruction: Instruction, line: str) -> None:
        self.added.setdefault(what, []).append(instruction.first_line)
        row = instruction.first_line - 1
        indent = self.rows[row][: -len(self.rows[row].lstrip())]
        # A comment stays with the instruction that it describes.
        while self.rows[row - 1].lstrip().startswith("#"):
            row -= 1
        self.pending.insert(self._offset(row), f"{indent}{line}\n")

    def _add_option(self, step: Step) -> bool:
        if not (step.source and step.source.line and step.source.path == shown(self.pending.path)):
            return False  # The command is in a script, which is also run outside the image.
        row = step.source.line - 1
        calls = list(_INSTALL.finditer(self.rows[row]))
        for call in calls if IN_IMAGE not in self.rows[row] else ():
            self.pending.insert(self._offset(row) + call.end(), f" -c {IN_IMAGE}")
        return bool(calls)

    def _offset(self, row: int) -> int:
        return line_offset(self.pending.file.text, row + 1)


def line_offset(text: str, line: int) -> int:
    return min(len(text), sum(len(row) + 1 for row in text.split("\n")[: line - 1]))


def with_parent_stages(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Those of the last stage and of its parents, in the order in which they run."""
    found: list[Instruction] = []
    parent = None
    stage: list[Instruction] = []
    for each in reversed(instructions):
        stage.insert(0, each)
        if each.keyword == "FROM":
            words = each.arguments.value.lower().split()
            if parent is None or words[2:] == [parent]:
                found, parent = stage + found, words[0]
            stage = []
    return found


def _sets(instruction: Instruction, variable: str) -> bool:
    assigns = re.search(rf"(^|\s){variable}(=|\s|$)", instruction.arguments.value)
    return instruction.keyword in ("ENV", "ARG") and bool(assigns)
