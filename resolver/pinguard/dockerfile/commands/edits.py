"""Programs that change files in place: patches, and editors whose scripts are not followed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pinguard.dockerfile.shell.call import Call, CommandResult, Handler
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import Opaque, Written
from pinguard.project.names import PROJECT_FILES, is_requirements

_MAX_NAMED = 100
_FILE_DIFF = r"(?m)^\+\+\+ \S+.*\n(?:(?!--- |diff ).*\n?)*"


def _mark_edited(call: Call, paths: Sequence[str]) -> None:
    for path in paths:
        if isinstance(call.open(path), Written):
            call.write(path, Opaque(f"edited by {call.name} at {call.source}"))


def note_named_files(call: Call, text: str) -> None:
    """A program that is not followed may rewrite the lists that its code or arguments name."""
    for name in re.findall(r"(?<![\w./-])[\w./-]+\.(?:txt|in)\b", text)[:_MAX_NAMED]:
        call.image.settings[f"edited.{call.path(name)}"] = str(call.source)


def possible_editor(call: Call, path: str) -> str | None:
    """The place of a command that may have rewritten the file."""
    return call.image.settings.get(f"edited.{path}")


def edit(call: Call) -> CommandResult:
    arguments = call.parse()
    if call.name in ("truncate", "sponge", "ed") or arguments.has("i", "in-place", "inplace"):
        _mark_edited(call, [path for name in arguments.names for path in call.paths(name)])
    elif call.name in ("perl", "node"):
        note_named_files(call, call.line)
    return CommandResult()


def _patch(call: Call) -> CommandResult:
    arguments = call.parse()
    call = replace(call, cwd=call.path(arguments.last("directory") or "."))
    file, diff, *_ = *arguments.names, "", ""
    level = arguments.last("strip") or ""
    # Without -p, only the last part of each name counts.
    strip = int(level) if re.fullmatch("[0-9]", level) else -1
    return apply_patches(call, [arguments.last("input") or diff or "-"], strip, file)


def apply_patches(call: Call, names: Sequence[str], strip: int, file: str = "") -> CommandResult:
    """`file` is patched instead of the one that the patch names."""
    for path in (path for name in names for path in ([name] if name == "-" else call.paths(name))):
        patch = call.open(path)
        diffs = patch.text.matches(_FILE_DIFF) if isinstance(patch, Written) else []
        for diff in diffs:
            named = "/".join(diff.value.split()[1].split("/")[strip:])
            _apply(call, diff.lines()[1:], call.path(file or named))
        if not diffs and file:
            _mark_edited(call, [call.path(file)])
        elif not diffs and call.tree.host_path(call.cwd):
            call.unchecked(f"a patch that cannot be read may change the requirements in {call.cwd}")
    return CommandResult()


def _apply(call: Call, changes: list[Text], path: str) -> None:
    """Only to requirements, where the order of the lines does not matter."""
    old, name = call.open(path), Path(path)
    if not isinstance(old, Written):
        return
    lines = old.text.lines()
    removed = {line.value[1:] for line in changes if line.value[0] == "-"}
    added = [line[1:] for line in changes if line.value[0] == "+"]
    is_plain = is_requirements(name) and "\\\n" not in old.text.value
    if is_plain and not call.parse().has("R", "reverse") and removed <= {x.value for x in lines}:
        kept = (line for line in lines if line.value not in removed)
        call.write(path, Written(Text.join((*kept, *added), "\n")))
    elif name.name in PROJECT_FILES:
        call.unchecked(f"{path} is judged without the patch that `{call.name}` applies to it")
    else:
        _mark_edited(call, [path])


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("perl", "node", "truncate", "sponge", "ed", "yq", "tomlq"), edit),
    "patch": _patch,
}
