"""RUN, with its mounts; and what ENTRYPOINT and CMD install when the container starts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pinguard.dockerfile.budget import BuildBudget
from pinguard.dockerfile.commands.dispatch import dispatch
from pinguard.dockerfile.copying import context_tree
from pinguard.dockerfile.instructions import Instruction
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.paths import absolute, is_within
from pinguard.dockerfile.pythons import which
from pinguard.dockerfile.shell.interpreter import Interpreter
from pinguard.dockerfile.state import StageState, only_tools, unchecked_step
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import Hosted, StageFile, Written
from pinguard.model.build import Run, UncheckedStep

_HEREDOC_SCRIPT = "/dev/pipes/script"
_AT_START = re.compile(r"(?m)^(?!\s*#).*?(LD_LIBRARY_PATH=|\bpip3? install|\buv sync|\buv run\b).*")


@contextmanager
def mounted(
    image: StageState, mounts: Sequence[tuple[StageState | None, str, str]]
) -> Iterator[None]:
    """Each mount is an image (None for the build context), a path in it, and the target."""
    tree = image.tree
    targets = [target for _, _, target in mounts]

    def take_out() -> dict[str, StageFile]:
        covered = [path for path in tree.files if any(is_within(path, t) for t in targets)]
        return {path: tree.files.pop(path) for path in covered}

    hidden = take_out()
    for other, source, target in sorted(mounts, key=lambda mount: mount[2]):
        if other is None and not context_tree(tree).host_path(source):
            tree.context.missed.add(source)
            tree.put(target, Hosted((tree.context.path(source),)))
        else:
            origin = f"mounted from {other.base}" if other else ""
            tree.copy(other.tree if other else context_tree(tree), source, target, origin)
    yield
    take_out()
    tree.files |= hidden


def run(
    instruction: Instruction, image: StageState, place: Run, machine: str, budget: BuildBudget
) -> None:
    variables = {"HOME": image.home} | image.variables
    shell = Interpreter(
        variables,
        exported=set(variables),
        run_program=dispatch,
        image=image,
        run=place,
        machine=machine,
        budget=budget,
        source=instruction.source,
        cwd=image.workdir,
    )
    words = instruction.exec_form
    if words is None:
        script = _script(instruction)
        words = [*(Text.at(word, instruction.source) for word in image.shell), script]
        if script.value.startswith("#!"):
            image.tree.put(_HEREDOC_SCRIPT, Written(script))
            words = [Text.at(_HEREDOC_SCRIPT, instruction.source)]
    before = len(image.unchecked)
    failed = words and shell.dispatch(shell.call(words)).succeeded is False
    if failed and not image.unchecked[before:]:
        shell.stopped(instruction.source)


def _script(instruction: Instruction) -> Text:
    heredocs = instruction.heredocs
    if len(heredocs) == 1 and re.fullmatch(r"<<-?\s*\S+\s*", instruction.arguments.value):
        return heredocs[0].body
    pieces = [instruction.arguments, Text.at("\n", instruction.source)]
    for heredoc in heredocs:
        pieces += heredoc.body, Text.at(f"{heredoc.name}\n", instruction.source)
    return Text.join(pieces)


def unchecked_at_start(image: StageState) -> Iterator[UncheckedStep]:
    for command in image.starts.values():
        names = (word.value for word in command.matches(r"[\w./-]+")[:8])
        paths: list[str] = []
        for name in (name for name in names if not name.endswith(".py")):
            found_at = which(image, name, image.env.get("PATH"), image.workdir)
            paths += absolute(image.workdir, name), found_at
        for text in command, *filter(None, map(image.tree.read, paths)):
            for found in _AT_START.finditer(text.value):
                source = text.sources[found.start(1)]
                if found[1].startswith("LD_"):
                    reason = "LD_LIBRARY_PATH is changed when the container starts"
                    yield unchecked_step(reason, source, system=True, gpu=is_about_gpus(text.value))
                elif found[1] != "uv run" or only_tools(image.installs):
                    yield unchecked_step("packages are installed when the container starts", source)
