"""RUN, with its mounts; and what ENTRYPOINT and CMD install when the container starts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pinguard.dockerfile.budget import BuildBudget
from pinguard.dockerfile.commands.dispatch import dispatch
from pinguard.dockerfile.copying import context_tree
from pinguard.dockerfile.instructions import Instruction
from pinguard.dockerfile.knowledge import mentions
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.paths import absolute, is_within
from pinguard.dockerfile.pythons import which
from pinguard.dockerfile.shell.call import is_true
from pinguard.dockerfile.shell.interpreter import Interpreter
from pinguard.dockerfile.state import StageState, only_tools, unchecked_step
from pinguard.dockerfile.text import SECRET, Text
from pinguard.dockerfile.tree import Hosted, StageFile, Written
from pinguard.model.build import Run, UncheckedStep

_HEREDOC_SCRIPT = "/dev/pipes/script"
_MAX_START_SCRIPTS = 20


@contextmanager
def mounted(
    image: StageState,
    mounts: Sequence[tuple[StageState | None, str, str]],
    secrets: Sequence[Mapping[str, str]],
) -> Iterator[None]:
    """Each mount is an image (None for the build context), a path in it, and the target.

    Each secret is the options of its `--mount`.
    """
    tree, variables = image.tree, image.variables
    image.variables = variables | {each["env"]: SECRET for each in secrets if "env" in each}
    files = [each.get("target") or f"/run/secrets/{each.get('id')}" for each in secrets]
    targets = [*(target for _, _, target in mounts), *files]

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
    for path in files:
        tree.put(path, Written(Text.at(SECRET, image.source)))
    yield
    take_out()
    image.variables = variables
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
        for text in _with_scripts(image, command):
            for line in text.matches(r"(?m)^[ \t]*[^#\s](?:.*\\\n)*.*"):
                if "LD_LIBRARY_PATH=" in line.value:
                    reason = "LD_LIBRARY_PATH is changed when the container starts"
                    gpu = is_about_gpus(text.value)
                    yield unchecked_step(reason, line.source, system=True, gpu=gpu, python=False)
                if _installs(image, line.value):
                    reason = "packages are installed when the container starts"
                    system = mentions("os.installs", line.value)
                    yield unchecked_step(reason, line.source, system=system)


def _with_scripts(image: StageState, command: Text) -> list[Text]:
    """The command, the scripts that it names, and the shell scripts that those name."""

    def scripts(words: list[Text]) -> list[Text]:
        paths: list[str] = []
        for name in (word.value for word in words if not word.value.endswith(".py")):
            found_at = which(image, name, image.env.get("PATH"), image.workdir)
            paths += absolute(image.workdir, name), found_at
        return list(filter(None, map(image.tree.read, dict.fromkeys(paths))))

    own = scripts(command.matches(r"[\w./-]+")[:8])
    named = [w for text in own for w in text.matches(r"[\w./-]+") if w.value.endswith(".sh")]
    return [command, *own, *scripts(named[:_MAX_START_SCRIPTS])]


def _installs(image: StageState, line: str) -> bool:
    line = re.sub(r"""\b(echo|printf) +("[^"$]*"|'[^']*')""", "", line)
    if mentions("commands.installs", line):
        return True
    # `uv run` syncs first, which changes little unless it asks for more than the build did.
    if not (uv_run := re.search(r"\buv run\b((?:\s+-\S+(?:\s+[^-\s]\S*)?)*)", line)):
        return False
    if "--with" in uv_run[1]:
        return True
    syncs = "--no-sync" not in line and not is_true(image.env.get("UV_NO_SYNC", ""))
    asks = re.search(r"--(extra|group|all-|package|script)", uv_run[1])
    return syncs and (bool(asks) or only_tools(image.installs))
