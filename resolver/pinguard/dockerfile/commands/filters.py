"""Text tools, as they are used to trim a requirements file or split a version number.

Any other use gives unknown text, never a guess.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from pinguard.dockerfile.budget import MAX_VALUE_SIZE
from pinguard.dockerfile.commands import edits
from pinguard.dockerfile.commands.patterns import compile_posix
from pinguard.dockerfile.shell.call import NOTHING, UNDECIDED, Call, CommandResult, Handler, joined
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import Exported, Opaque, StageFile, Written

_Edit = Callable[[str], str | None]
"""A line's new text, or None to drop it."""

_SED_COMMAND = re.compile(
    r"[\s;]*(?:/(?P<address>(?:\\.|[^\\/])*)/(?P<any_case>I?)\s*(?P<negated>!?))?\s*"
    r"(?:(?P<delete>d)|s(?P<bar>[^\w\\])(?P<old>(?:\\.|(?!(?P=bar))[^\\])*)(?P=bar)"
    r"(?P<new>(?:\\.|(?!(?P=bar))[^\\])*)(?P=bar)(?P<flags>[gIi]*))\s*(?:;|\n|$)"
)


def _input(call: Call, names: Sequence[str]) -> StageFile:
    paths = [path for name in names for path in (["-"] if name == "-" else call.paths(name))]
    files = [call.open(path) for path in paths or ["-"]]
    too_much = sum(len(file.text) for file in files if isinstance(file, Written)) > MAX_VALUE_SIZE
    return Opaque() if too_much else joined(files)


def _known_input(call: Call, names: Sequence[str]) -> Text | None:
    file = _input(call, names)
    if isinstance(file, Exported):
        requirements = (line for reading in file.readings for line in reading.step.demands)
        return Text.join((Text.at(str(d.requirement), call.source) for d in requirements), "\n")
    return file.text if isinstance(file, Written) and is_known(file.text.value) else None


def _edited(text: Text, edit: _Edit) -> StageFile:
    lines, size = [], 0
    for line in text.lines():
        new = edit(line.value)
        size += len(new or "")
        if size > MAX_VALUE_SIZE:
            return Opaque()
        if new:
            lines.append(line.rewritten(new))
    return Written(Text.join(lines, "\n"))


def _as_export(old: StageFile, new: StageFile) -> StageFile:
    """An export that has only lost lines is still that export, with its indexes and hashes."""
    if not isinstance(old, Exported) or not isinstance(new, Written):
        return new
    kept, readings = set(new.text.value.splitlines()), []
    for reading in old.readings:
        requirements = tuple(d for d in reading.step.demands if str(d.requirement) in kept)
        readings.append(replace(reading, step=replace(reading.step, demands=requirements)))
    lines = {str(line.requirement) for reading in readings for line in reading.step.demands}
    return Exported(tuple(readings)) if kept <= lines else Opaque("an export that was edited")


def _tee(call: Call) -> CommandResult:
    arguments = call.parse()
    for name in arguments.names:
        (call.append if arguments.has("a", "append") else call.write)(call.path(name), call.stdin)
    return CommandResult(output=call.stdin)


def _grep(call: Call) -> CommandResult:
    arguments = call.parse("grep")
    names = arguments.names
    expressions = arguments.values("regexp") or [names.pop(0) if names else ""]
    text = _known_input(call, names)
    if text is None or set(arguments.options) - {*"EFPhioqsvwx", "regexp"}:
        return UNDECIDED
    extended = arguments.has("E", "F", "P") or call.name == "egrep"
    expressions = [re.escape(word) if arguments.has("F") else word for word in expressions]
    patterns = [
        compile_posix(word, text.value, extended=extended, ignore_case=arguments.has("i"))
        for word in expressions
    ]
    if not all(patterns):
        return UNDECIDED
    edge = "^{}$" if arguments.has("x") else r"(?<!\w){}(?!\w)" if arguments.has("w") else "{}"
    usable = [re.compile(edge.format(f"(?:{p.pattern})"), p.flags) for p in patterns if p]

    def edit(line: str) -> str | None:
        found = [match[0] for pattern in usable for match in pattern.finditer(line)]
        if bool(found) == arguments.has("v"):
            return None
        return "\n".join(found) if arguments.has("o") else line

    output = _edited(text, edit)
    shown = NOTHING if arguments.has("q") else _as_export(_input(call, names), output)
    return CommandResult(output != NOTHING, shown)


def _sed(call: Call) -> CommandResult:
    in_place = [word for word in call.words if re.match(r"-[Er]?i|--in-place", word.value)]
    # What follows -i in the same word is the suffix of a backup.
    words = [word.rewritten(word.value.partition(".")[0]) for word in in_place]
    words += [word for word in call.words if word not in in_place]
    arguments = call.running([Text.at("sed", call.source), *words]).parse()
    names = arguments.names
    script = "\n".join(arguments.values("expression") or [names.pop(0) if names else ""])
    understood = not set(arguments.options) - {*"iEr", "expression", "in-place"}

    def output(names: Sequence[str]) -> StageFile:
        text = _known_input(call, names)
        edit = _sed_script(script, text.value, arguments.has("E", "r")) if text else None
        if text and edit and understood:
            return _as_export(_input(call, names), _edited(text, edit))
        return NOTHING if text == Text() else Opaque(f"edited by sed at {call.source}")

    if not in_place:
        return CommandResult(output=output(names))
    for path in (path for name in names for path in call.paths(name)):
        if isinstance(old := call.open(path), Written | Exported):
            new = output([path])
            if _words(new) is None or _words(new) != _words(old):
                call.write(path, new)
    return CommandResult(output=NOTHING)


def _words(file: StageFile) -> list[str] | None:
    return file.text.value.split() if isinstance(file, Written) else None


def _sed_script(script: str, subject: str, extended: bool) -> _Edit | None:
    edits, position = [], 0
    while script[position:].strip():
        command = _SED_COMMAND.match(script, position)
        edit = _sed_command(command, subject, extended) if command else None
        if not command or not edit:
            return None
        edits.append(edit)
        position = command.end()

    def edit_line(line: str) -> str | None:
        changed: str | None = line
        for edit in edits:
            if changed is not None and len(changed) <= MAX_VALUE_SIZE:
                changed = edit(changed)
        return changed

    return edit_line


def _sed_command(command: re.Match[str], subject: str, extended: bool) -> _Edit | None:
    flags, new = command["flags"] or "", command["new"] or ""
    address = compile_posix(
        command["address"] or "", subject, extended=extended, ignore_case=bool(command["any_case"])
    )
    old = compile_posix(
        command["old"] or "", subject, extended=extended, ignore_case="i" in flags.lower()
    )
    if not address or not old or any(int(n) > old.groups for n in re.findall(r"\\([0-9])", new)):
        return None

    def replacement(found: re.Match[str]) -> str:
        def meaning(token: re.Match[str]) -> str:
            escaped = token[1] or "0"
            is_group = escaped in "0123456789"
            return found[int(escaped)] or "" if is_group else escaped.replace("n", "\n")

        return re.sub(r"\\(.)|&", meaning, new)

    def edit(line: str) -> str | None:
        if bool(address.search(line)) == bool(command["negated"]):
            return line
        if command["delete"]:
            return None
        return old.sub(replacement, line, count=0 if "g" in flags else 1)

    return edit


def _cut(call: Call) -> CommandResult:
    arguments = call.parse()
    text, mark = _known_input(call, arguments.names), arguments.last("delimiter") or "\t"
    listed = (arguments.last("fields", "characters") or "").split(",")
    spans = [re.fullmatch(r"([0-9]{0,4})(-?)([0-9]{0,4})", span) for span in listed if span]
    if text is None or not spans or not all(spans):
        return CommandResult()
    ranges = [range(int(s[1] or 1), int(s[3] or 9999 if s[2] else s[1]) + 1) for s in spans if s]
    by_field = arguments.has("fields")

    def edit(line: str) -> str:
        pieces = line.split(mark) if by_field else list(line)
        kept = (piece for n, piece in enumerate(pieces, 1) if any(n in span for span in ranges))
        return line if by_field and mark not in line else (mark if by_field else "").join(kept)

    return CommandResult(output=_edited(text, edit))


def _tr(call: Call) -> CommandResult:
    arguments, text = call.parse(), _known_input(call, ())
    cases = {"[:upper:]": "A-Z", "[:lower:]": "a-z", "\\n": "\n", "\\r": "\r"}
    sets = [_characters(cases.get(name, name)) for name in arguments.names]
    if text is None or not all(sets) or any("\\" in s or "[:" in s or "\0" in s for s in sets):
        return CommandResult()
    if list(arguments.options) == ["d"] and len(sets) == 1:
        return CommandResult(output=Written(Text.join(text.matches(f"[^{re.escape(sets[0])}]+"))))
    if arguments.options or len(sets) != 2:
        return CommandResult()
    table = str.maketrans(sets[0], sets[1].ljust(len(sets[0]), sets[1][-1])[: len(sets[0])])
    return CommandResult(output=Written(Text(text.value.translate(table), text.sources)))


def _characters(listed: str) -> str:
    def expanded(span: re.Match[str]) -> str:
        return "".join(map(chr, range(ord(span[1]), ord(span[2]) + 1)))

    return re.sub(r"(\w)-(\w)", expanded, listed, flags=re.ASCII)


def _awk(call: Call) -> CommandResult:
    if "inplace" in call.values:
        return edits.edit(call)
    arguments = call.parse()
    program, *names = arguments.names or [""]
    printing = re.fullmatch(r'\s*\{\s*print((?:\s*(?:\$[1-9]|"[^"\\]*"))+)[\s;]*\}\s*', program)
    text, mark = _known_input(call, names), arguments.last("F")
    # awk's `-F==` has no `=` between the option and its value, and a longer one is a regex.
    mark = next((value[2:] for value in call.values if value.startswith("-F=")), mark)
    if text is None or not printing or not re.fullmatch(r".?|[=:,;@]+", mark or ""):
        return CommandResult()

    def edit(line: str) -> str:
        columns = dict(enumerate(line.split(mark), 1))
        items = re.findall(r'\$([1-9])|"([^"]*)"', printing[1])
        return "".join(columns.get(int(n), "") if n else literal for n, literal in items)

    return CommandResult(output=_edited(text, edit))


def _head(call: Call) -> CommandResult:
    found = re.fullmatch(r"head -(?:n ?)?([0-9]{1,6})(?: (\S+))?", call.line)
    text = _known_input(call, [found[2] or "-"]) if found else None
    if not found or text is None:
        return CommandResult()
    return CommandResult(output=Written(Text.join(text.matches(r".*\n|.+")[: int(found[1])])))


def _whole(call: Call) -> CommandResult:
    """`sort` and `uniq` act as `cat`: order and repeats do not matter to an installer."""
    arguments = call.parse()
    understood = set(arguments.options) <= {"u"}
    return CommandResult(output=_input(call, arguments.names) if understood else Opaque())


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("cat", "sort", "uniq"), _whole),
    **dict.fromkeys(("grep", "egrep"), _grep),
    "awk": _awk,
    "cut": _cut,
    "head": _head,
    "sed": _sed,
    "tee": _tee,
    "tr": _tr,
}
