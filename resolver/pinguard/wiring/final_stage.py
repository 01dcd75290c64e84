"""Edits to the final stage of a Dockerfile: an OS package, an ENV line, the image."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from pinguard.data import table
from pinguard.dockerfile.instructions import Instruction, parse_dockerfile
from pinguard.model.remedy import AddOsPackages, SetVariable
from pinguard.model.source import Source
from pinguard.project.text import read_file, shown
from pinguard.wiring.dockerfile import line_offset, with_parent_stages
from pinguard.wiring.edits import Edit, NotEditableError, PendingEdit

_GAP = r"(?:[ \t]|\\[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*)+"
_WORD = r"""(?:[^\s;&|<>()#\\"'`]|"[^"\n]*"|'[^'\n]*')+(?=[\s;&|)\\]|\Z)"""
_INSTALL = re.compile(
    rf"(?m)^[^#\n]*?\b(?:apt-get|apt|dnf|microdnf|yum|apk)(?:{_GAP}-{_WORD})*{_GAP}(?:install|add)"
    rf"(?:{_GAP}(?P<last>{_WORD}))+"
)


class FinalStage:
    def __init__(self, path: Path, stage: str | None) -> None:
        self._path, self._file = path, read_file(path)
        parsed = parse_dockerfile(self._file.text, shown(path))
        self._escape, whole = parsed.escape, parsed.instructions
        starts = [n for n, each in enumerate(whole) if each.keyword == "FROM"]
        names = [whole[n].arguments.value.lower().split()[2:] for n in starts]
        number = names.index([stage.lower()]) if stage and [stage.lower()] in names else -1
        start = starts[number]
        end = next((n for n in starts if n > start), len(whole))
        self._own = whole[start:end]
        self._all = with_parent_stages(whole[:end])

    def with_os_packages(self, remedy: AddOsPackages) -> Iterator[Edit]:
        """Each install command in turn, since a later line may remove its packages; then a RUN."""
        text = self._file.text
        own_first = sorted(self._all, key=lambda each: each not in self._own)
        for run in (each for each in own_first if each.keyword == "RUN"):
            span = line_offset(text, run.first_line), line_offset(text, run.last_line + 1)
            for command in _INSTALL.finditer(text, *span):
                before = text[: command.start("last")].rpartition("\n")[2]
                gap = " " if before.strip() else f" \\\n{before}"
                yield self._inserted(command.end(), "".join(gap + p for p in remedy.packages))
        start, *rest = self._own
        head = [start, *takewhile(lambda each: each.keyword in ("ARG", "ENV", "LABEL"), rest)]
        template = table("remedies")["new-commands"][remedy.command]
        lines = ["RUN " + template.format(" ".join(remedy.packages)).replace("\\", self._escape)]
        earlier = self._all[: self._all.index(head[-1])]
        users = [each.arguments.value.strip() for each in earlier if each.keyword == "USER"]
        if users and users[-1].partition(":")[0] not in ("root", "0"):
            lines = ["USER root", *lines, f"USER {users[-1]}"]
        yield self._after(head[-1], lines)

    def with_variable(self, remedy: SetVariable) -> Edit:
        last = [each for each in self._own if each.keyword in ("FROM", "ENV", "RUN")][-1]
        return self._after(last, [f"ENV {remedy.name}={remedy.value}"])

    def _after(self, instruction: Instruction, lines: Sequence[str]) -> Edit:
        text = self._file.text[: line_offset(self._file.text, instruction.last_line + 1)]
        return self._inserted(len(text.rstrip("\r\n")), "".join(f"\n{line}" for line in lines))

    def _inserted(self, offset: int, text: str) -> Edit:
        pending = PendingEdit(self._path, self._file)
        pending.insert(offset, text)
        return pending.edit()


def with_image(source: Source, old: str, new: str) -> Edit:
    pending = PendingEdit(Path(source.path), read_file(Path(source.path)))
    text, line = pending.file.text, source.line or 1
    start = text.find(old, line_offset(text, line), line_offset(text, line + 1))
    if start < 0:
        raise NotEditableError(f"{source} does not spell out {old}")
    pending.replace(start, start + len(old), new)
    return pending.edit()


def with_base(source: Source, new: str) -> Edit:
    """Whatever stands for the image in that FROM, such as an ARG, gives way."""
    pending = PendingEdit(Path(source.path), read_file(Path(source.path)))
    start = line_offset(pending.file.text, source.line or 1)
    pattern = re.compile(rf"(?i)[ \t]*FROM(?:{_GAP}--\S+)*{_GAP}(?P<image>\S+)")
    if (found := pattern.match(pending.file.text, start)) is None:
        raise NotEditableError(f"{source} is not a FROM line")
    pending.replace(*found.span("image"), new)
    return pending.edit()
