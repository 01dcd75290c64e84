"""Find the handler that simulates a command."""

import posixpath
import re
from dataclasses import replace

from pinguard.dockerfile.commands import (
    builtins,
    conda,
    edits,
    files,
    filters,
    git,
    os_packages,
    pip,
    pixi,
    poetry,
    python,
    scripts,
    system,
    uv,
)
from pinguard.dockerfile.knowledge import is_one_of, mentions
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import PIP, PYTHON
from pinguard.dockerfile.shell.call import QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import Downloaded, Written

_MODULES = (
    builtins,
    conda,
    edits,
    files,
    filters,
    git,
    os_packages,
    pip,
    pixi,
    poetry,
    python,
    scripts,
    system,
    uv,
)
_HANDLERS: dict[str, Handler] = {
    name: handler for module in _MODULES for name, handler in module.HANDLERS.items()
}
_READERS = {*builtins.HANDLERS, *filters.HANDLERS, "pip", "pixi", "poetry", "python", "uv"}
"""Their arguments are text to them, or their own subcommands."""


def dispatch(call: Call) -> CommandResult:
    if not call.program:
        return QUIET
    if "\N{NO-BREAK SPACE}" in call.line and call.program not in ("echo", "printf"):
        call.unchecked("a no-break space, which the shell takes for a part of a word", gpu=True)
        return QUIET
    if fetched := re.fullmatch("\0(\\S+://\\S+)\0", call.program):  # sh -c "$(curl ...)"
        return scripts.run_script(replace(call, program="-", stdin=Downloaded(fetched[1])))
    if "/" in call.program and isinstance(call.open(call.program), Written):
        return _program(call)
    if handler := _HANDLERS.get(family := _family(call)):
        return handler(call) if family in _READERS else _watched(call, handler)
    if is_one_of("commands.probes", call.name):
        return UNDECIDED
    if is_one_of("commands.harmless", call.name):
        return _watched(call, lambda _: CommandResult())
    return _program(call)


def _watched(call: Call, handler: Handler) -> CommandResult:
    """List an installer among its arguments, as in `trap "pip install x"`, if nothing ran it."""
    image, budget = call.image, call.shell.budget
    before = budget.commands, len(image.unchecked)
    result = handler(call)
    passed_over = before == (budget.commands, len(image.unchecked))
    if passed_over and mentions("commands.installs", " ".join(call.values)):
        call.unchecked(f"`{call.name}` may run an installer", system=True)
    return result


def _family(call: Call) -> str:
    values = [word.value for word in call.words[:2]]
    if PYTHON.fullmatch(call.name) or (not is_known(call.name) and values == ["-m", "pip"]):
        return "python"
    return "pip" if PIP.fullmatch(call.name) else call.name


def _program(call: Call) -> CommandResult:
    path = call.which(call.program)
    linked = call.tree.link_chain(path)[-1]
    start = [Text.at(linked, call.source), *call.words]
    if posixpath.basename(linked) != call.name and _family(call.running(start)) in _HANDLERS:
        return call.run(start)
    file = call.open(path)
    if isinstance(file, Written):
        shebang = re.match(r"#!\s*(?:\S*/env\s+)?(\S+)", file.text.value)
        interpreter = Text.at(shebang[1] if shebang else "sh", call.source)
        return call.run([interpreter, Text.at(path, call.source), *call.words])
    if isinstance(file, Downloaded) or call.name.endswith((".sh", ".run", ".bash")):
        return scripts.run_script(call.running([Text.at(path, call.source), *call.words]))
    installs = mentions("python.installing_names", call.line)
    installs = installs or mentions("commands.installs", call.line)
    if not is_known(call.name):
        call.unchecked(f"only the build knows the command {call.program}", gpu=True)
    elif installs or not any(is_one_of("commands.harmless_words", w.value) for w in call.words):
        gpu = installs and is_about_gpus(call.line)
        call.unchecked(f"what `{call.program}` does is not known", system=True, gpu=gpu)
    return call.assumed_success()
