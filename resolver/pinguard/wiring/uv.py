"""`uv lock` and `uv sync` take no constraint file, so a uv project keeps a copy of the pins."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pinguard.model.build import Build, Installer, Step
from pinguard.model.report import PIN_MARK, Pin
from pinguard.model.text import one_line
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.pyproject.project import Project
from pinguard.project.pyproject.uv import is_marked
from pinguard.project.text import read_file
from pinguard.project.view import View
from pinguard.wiring.edits import Draft

KEY = "constraint-dependencies"
_NOTICE = "# `pinguard pin` keeps its pins in this list."
_INDENT = "    "


def project_of(step: Step) -> Path | None:
    """The pyproject.toml from which a `uv sync` takes its constraints."""
    if step.installer is not Installer.UV_SYNC:
        return None
    for source in (demand.source for demand in step.demands if demand.source):
        project = Project.find(Path(source.path).absolute().parent.as_posix(), View())
        if project and (path := project.workspace.root.tool.document.path).suffix == ".toml":
            return path
    return None


def is_wired(pyproject: Path) -> bool:
    listing = read_toml(pyproject)["tool"]["uv"][KEY]
    return bool(listing) and (_NOTICE in _text_of(listing) or any(map(is_marked, listing)))


def pinned_project(build: Build) -> Path | None:
    """The pyproject.toml in which `pin` is to keep the pins of this build, if it has one."""
    return next(filter(is_wired, filter(None, map(project_of, build.steps))), None)


def wire_project(draft: Draft) -> bool:
    """False where `tool.uv` is spelled in a way that takes no further line."""
    text = draft.file.text
    tool = parse_toml(draft.path, text)["tool"]["uv"]
    if tool[KEY]:
        _add_lines(draft, tool[KEY], [_NOTICE])
        return True
    listing = f"{KEY} = [\n{_INDENT}{_NOTICE}\n]\n"
    if tool and re.fullmatch(r"\[[^.]+\.[^.]+\]", _text_of(tool)):
        end = text.find("\n", tool.document.positions[tool.keys].end) + 1
        if end:
            draft.insert(end, listing)
        else:
            draft.append(listing)
    elif not tool or _text_of(tool).startswith("["):
        draft.append(f"\n[tool.uv]\n{listing}")
    else:
        return False
    return True


def with_pins(pyproject: Path, pins: Sequence[Pin]) -> bytes:
    """The wired file with exactly these as pinguard's entries. The user's entries stay."""
    file = read_file(pyproject)
    text = file.text
    listing = parse_toml(pyproject, text)["tool"]["uv"][KEY]
    for entry in reversed([entry for entry in listing if is_marked(entry)]):
        position = entry.document.positions[entry.keys]
        comment = text.rfind("\n", 0, text.rfind("\n", 0, position.start)) + 1
        tail = re.compile(r"[ \t]*,?[ \t]*(\r?\n)?").match(text, position.end)
        text = text[:comment] + text[tail.end() if tail else position.end :]
    listing = parse_toml(pyproject, text)["tool"]["uv"][KEY]
    lines = [] if _NOTICE in _text_of(listing) else [_NOTICE]
    for pin in pins:
        lines += [f"{PIN_MARK} {one_line(pin.reason)}", f"{json.dumps(str(pin))},"]
    draft = Draft(pyproject, file._replace(text=text))
    if lines:
        _add_lines(draft, listing, lines)
    return draft.edit().content


def _text_of(node: Node) -> str:
    position = node.document.positions[node.keys]
    return node.document.text[position.start : position.end]


def _add_lines(draft: Draft, listing: Node, lines: list[str]) -> None:
    text, positions = draft.file.text, listing.document.positions
    closing = positions[listing.keys].end - 1
    if entries := list(listing):
        end = positions[entries[-1].keys].end
        if "," not in re.sub(r"#.*", "", text[end:closing]):
            draft.insert(end, ",")
    added = "".join(f"{_INDENT}{line}\n" for line in lines)
    line_start = text.rfind("\n", 0, closing) + 1
    if text[line_start:closing].strip():
        draft.insert(closing, f"\n{added}")
    else:
        draft.insert(line_start, added)
