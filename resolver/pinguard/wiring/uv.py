"""`uv lock` and `uv sync` take no constraint file, so a uv project keeps a copy of the pins."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pinguard.model.build import Build, Installer, Step
from pinguard.model.pin_comment import comment_for
from pinguard.model.report import Pin
from pinguard.model.text import one_line
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.pyproject.project import Project
from pinguard.project.pyproject.uv import is_marked
from pinguard.project.text import read_file
from pinguard.project.view import HERE
from pinguard.wiring.edits import PendingEdit

KEY = "constraint-dependencies"
_NOTICE = "# `pinguard pin` keeps its pins in this list."
_INDENT = "    "


def project_of(step: Step) -> Path | None:
    """The pyproject.toml from which a `uv sync` takes its constraints."""
    if step.installer is not Installer.UV_SYNC:
        return None
    for source in (line.source for line in step.demands if line.source):
        project = Project.find(Path(source.path).absolute().parent.as_posix(), HERE)
        if project and (path := project.workspace.root.tool.document.path).suffix == ".toml":
            return path
    return None


def is_wired(pyproject: Path) -> bool:
    listing = read_toml(pyproject)["tool"]["uv"][KEY]
    return bool(listing) and (_NOTICE in listing.raw or any(map(is_marked, listing)))


def pinned_project(build: Build) -> Path | None:
    """The pyproject.toml in which `pin` is to keep the pins of this build, if it has one."""
    return next(filter(is_wired, filter(None, map(project_of, build.steps))), None)


def wire_project(pending: PendingEdit) -> bool:
    """False if `tool.uv` is an inline table or dotted keys, to which no line can be added."""
    text = pending.file.text
    tool = parse_toml(pending.path, text)["tool"]["uv"]
    if tool[KEY]:
        _add_lines(pending, tool[KEY], [_NOTICE])
        return True
    listing = f"{KEY} = [\n{_INDENT}{_NOTICE}\n]\n"
    if tool and re.fullmatch(r"\[[^.]+\.[^.]+\]", tool.raw):
        end = text.find("\n", tool.position.end) + 1
        if end:
            pending.insert(end, listing)
        else:
            pending.append(listing)
    elif not tool or tool.raw.startswith("["):
        pending.append(f"\n[tool.uv]\n{listing}")
    else:
        return False
    return True


def with_pins(pyproject: Path, pins: Sequence[Pin]) -> bytes:
    """The file with pinguard's entries replaced by `pins`. The user's entries stay."""
    file = read_file(pyproject)
    text = file.text
    listing = parse_toml(pyproject, text)["tool"]["uv"][KEY]
    marked = [entry for entry in listing if is_marked(entry)]
    if _NOTICE in listing.raw and [entry.value for entry in marked] == list(map(str, pins)):
        return file.encode(text)
    for entry in reversed(marked):
        position = entry.position
        comment = text.rfind("\n", 0, text.rfind("\n", 0, position.start)) + 1
        tail = re.compile(r"[ \t]*,?[ \t]*(\r?\n)?").match(text, position.end)
        text = text[:comment] + text[tail.end() if tail else position.end :]
    listing = parse_toml(pyproject, text)["tool"]["uv"][KEY]
    lines = [] if _NOTICE in listing.raw else [_NOTICE]
    for pin in pins:
        lines += [comment_for(pin, one_line(pin.reason)), f"{json.dumps(str(pin))},"]
    pending = PendingEdit(pyproject, file._replace(text=text))
    if lines:
        _add_lines(pending, listing, lines)
    return pending.edit().content


def _add_lines(pending: PendingEdit, listing: Node, lines: list[str]) -> None:
    text, closing = pending.file.text, listing.position.end - 1
    if entries := list(listing):
        end = entries[-1].position.end
        if "," not in re.sub(r"#.*", "", text[end:closing]):
            pending.insert(end, ",")
    added = "".join(f"{_INDENT}{line}\n" for line in lines)
    line_start = text.rfind("\n", 0, closing) + 1
    if text[line_start:closing].strip():
        pending.insert(closing, f"\n{added}")
    else:
        pending.insert(line_start, added)
