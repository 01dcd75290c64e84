"""The stages of a Dockerfile, each built only if the chosen one needs it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pinguard.dockerfile import copying
from pinguard.dockerfile.budget import BuildBudget
from pinguard.dockerfile.context import Context
from pinguard.dockerfile.instructions import Dockerfile, Instruction
from pinguard.dockerfile.knowledge import is_one_of, known
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.pythons import base_image
from pinguard.dockerfile.running import mounted, run
from pinguard.dockerfile.shell.expansion import VariableScope
from pinguard.dockerfile.shell.interpreter import STOPPED
from pinguard.dockerfile.shell.words import Scanner
from pinguard.dockerfile.state import StageState, unchecked_step
from pinguard.dockerfile.text import Text, printable, unknown
from pinguard.dockerfile.tree import MadeFolder, Written
from pinguard.model.build import BUILD_MACHINE, Run, UncheckedStep
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line, suggest

MAX_STAGE_CHAIN = 64


@dataclass
class Stage:
    name: str
    """Its number, if it has no name."""
    start: Instruction
    instructions: list[Instruction] = field(default_factory=list)


class Stages:
    def __init__(
        self,
        dockerfile: Dockerfile,
        path: str,
        context: Context,
        build_args: Mapping[str, str],
        own_image: Callable[[str], StageState | None],
    ) -> None:
        """`own_image` gives an image that another Dockerfile of the repository builds."""
        self._own_image = own_image
        self._escape = dockerfile.escape
        self._context = context
        self._build_args = build_args
        self._globals = _platform_arguments(build_args)
        self._budget = BuildBudget()
        self._stages: list[Stage] = []
        self._built: dict[int, StageState] = {}
        self._chain: list[int] = []
        self._unnamed_bases: list[UncheckedStep] = []
        for instruction in dockerfile.instructions:
            self._assign(instruction)
        if not self._stages:
            raise PinguardError("there is no FROM instruction", source=Source(path))

    def _assign(self, instruction: Instruction) -> None:
        """Add it to its stage, or to the global ARGs if it comes before the first FROM."""
        if instruction.keyword == "FROM":
            named = re.search(r"(?i)\sas\s+(\S+)\s*$", instruction.arguments.value)
            name = named[1].lower() if named else str(len(self._stages))
            self._stages.append(Stage(name, instruction))
        elif self._stages:
            self._stages[-1].instructions.append(instruction)
        elif instruction.keyword == "ARG":
            self._arg(instruction, VariableScope(self._globals, self._budget, inherits=False), {})
        else:
            message = f"{instruction.keyword} stands before the first FROM"
            raise PinguardError(message, source=instruction.source)

    def build(self, name: str | None) -> StageState:
        index = self._index(name, len(self._stages)) if name else len(self._stages) - 1
        if index is None:
            names = [stage.name for stage in self._stages]
            raise PinguardError(
                f"there is no stage {name!r}",
                hint=suggest(name or "", names) or f"it has: {', '.join(names)}",
                source=Source(self._stages[0].start.source.path),
            )
        image = self._image(index)
        if not image.base:
            # --image replaces every FROM that names no image, so report only this stage's.
            others = [each for each in self._unnamed_bases if each.source != image.source]
            image.unchecked = [each for each in image.unchecked if each not in others]
        return image

    def _index(self, name: str, before: int) -> int | None:
        matches = (n for n in range(before) if name.lower() in (self._stages[n].name, str(n)))
        return max(matches, default=None)

    def _image(self, index: int) -> StageState:
        if index not in self._built:
            stage = self._stages[index]
            if index in self._chain:
                message = f"the stage {stage.name} needs itself"
                raise PinguardError(message, source=stage.start.source)
            if len(self._chain) >= MAX_STAGE_CHAIN:
                message = f"more than {MAX_STAGE_CHAIN} stages build on each other"
                raise LimitError(message, source=stage.start.source)
            self._chain.append(index)
            image = self._base(stage.start, index)
            for instruction in stage.instructions:
                self._follow(instruction, image, stage)
            self._built[self._chain.pop()] = image
        return self._built[index]

    def _base(self, start: Instruction, index: int) -> StageState:
        scope = VariableScope(self._globals, self._budget, inherits=False)
        name = (self._words(start.arguments, scope) or [""])[0]
        parent = self._index(name, index)
        if built := self._own_image(name) if parent is None else self._image(parent):
            image = built.fork()
            image.tree.context = self._context
            image.unchecked += [
                unchecked_step("ONBUILD is not followed", at, gpu=True) for at in image.triggers
            ]
            return image
        if not re.fullmatch(r"\w[\w.:/@+-]*(?<![:/@-])", name) or re.search(r"[:/][-.:/]", name):
            image = base_image("", start.source, self._context)
            self._unnamed_bases.append(self._no_image(start, name))
            image.unchecked.append(self._unnamed_bases[-1])
            return image
        image = base_image(name, start.source, self._context)
        platform = start.flag("platform") or ""
        if "BUILD" in platform:
            given = self._build_args.get("BUILDPLATFORM") or self._build_args.get("BUILDARCH", "")
            image.arch = _machine(given) or BUILD_MACHINE
        elif "TARGET" not in platform:
            image.arch = _machine(self._value(Text.at(platform, start.source), scope))
        return image

    def _no_image(self, start: Instruction, name: str) -> UncheckedStep:
        used = re.findall(r"\$\{?(\w+)", start.arguments.value)
        options = [f"--build-arg {each}=VALUE" for each in used if not self._globals.get(each)]
        if not options:
            raise PinguardError(one_line(f"{name!r} is not an image"), source=start.source)
        return unchecked_step(f"FROM names no image without {' '.join(options)}", start.source)

    def _other(self, name: str, source: Source) -> StageState:
        index = self._index(name, len(self._stages))
        return base_image(name, source, self._context) if index is None else self._image(index)

    def _value(self, text: Text, scope: VariableScope) -> str:
        return scope.value(Scanner(text, self._escape).word())

    def _words(self, text: Text, scope: VariableScope) -> list[str]:
        return [scope.value(word) for word in Scanner(text, self._escape).words()]

    def _follow(self, instruction: Instruction, image: StageState, stage: Stage) -> None:
        """An ARG with no value is empty, as in Docker, unless the build cannot work that way."""
        text = " ".join(
            t.value for t in (instruction.arguments, *(h.body for h in instruction.heredocs))
        )
        used = image.unset_args.intersection(re.findall(r"\$\{?(\w+)", text))
        unset = sorted(name for name in used if not image.variables.get(name))
        if not unset or instruction.keyword != "RUN":
            self._apply(instruction, image, stage)
            return
        before = image.fork()
        self._apply(instruction, image, stage)
        if any(each.reason == STOPPED for each in image.unchecked[len(before.unchecked) :]):
            vars(image).update(vars(before.fork()))
            image.variables |= {name: unknown(f"{name}...") for name in unset}
            self._apply(instruction, image, stage)
            image.variables |= dict.fromkeys(unset, "")
        _add_hint(before, image, " ".join(f"--build-arg {name}=VALUE" for name in unset))

    def _apply(self, instruction: Instruction, image: StageState, stage: Stage) -> None:
        scope = VariableScope(image.variables, self._budget, home=image.home)
        match instruction.keyword:
            case "ARG":
                scope = replace(scope, home=None)
                image.unset_args |= self._arg(instruction, scope, image.env)
            case "ENV":
                values = self._env(instruction, scope)
                image.env |= values
                image.variables |= values
            case "WORKDIR":
                folder = self._value(instruction.arguments, scope).strip()
                image.workdir = absolute(image.workdir, folder)
                image.tree.put(image.workdir, MadeFolder())
            case "USER":
                user = printable(self._value(instruction.arguments, scope))
                image.user = user.strip().split(":")[0]
            case "SHELL":
                image.shell = tuple(w.value for w in instruction.exec_form or ()) or image.shell
            case "COPY" | "ADD":
                self._copy(instruction, image, scope)
            case "RUN":
                self._run(instruction, image, stage, scope)
            case "ONBUILD" if instruction.arguments.value[:3].upper() == "RUN":
                image.triggers.append(instruction.source)
            case "CMD" | "ENTRYPOINT":
                words = instruction.exec_form or [instruction.arguments]
                image.starts[instruction.keyword] = Text.join(words, " ")

    def _arg(
        self, instruction: Instruction, scope: VariableScope, env: Mapping[str, str]
    ) -> set[str]:
        """Set the variables, and return the names of those that are left without a value."""
        unset = set()
        for word in self._words(instruction.arguments, scope):
            name, has_default, default = word.partition("=")
            if name in self._build_args:
                default = self._build_args[name]
            elif not has_default:
                inherited = is_one_of("base.may_set", name) or name in scope.variables
                default = self._globals.get(name) or (inherited and scope.lookup(name)) or ""
                unset |= set() if default or name.startswith(("TARGET", "BUILDV")) else {name}
            if name not in env:
                scope.variables[name] = default
        return unset

    def _env(self, instruction: Instruction, scope: VariableScope) -> dict[str, str]:
        text = instruction.arguments
        if spaced := re.match(r"([^\s=]+)\s+", text.value):
            return {spaced[1]: self._value(text[spaced.end() :], scope).strip()}
        pairs = (word.partition("=") for word in self._words(text, scope))
        return {name: value for name, has_value, value in pairs if has_value}

    def _copy(self, instruction: Instruction, image: StageState, scope: VariableScope) -> None:
        source, listed = instruction.source, instruction.exec_form
        words = [self._value(word, scope) for word in listed or ()]
        *names, last = words or self._words(instruction.arguments, scope) or [""]
        destination = image.tree.link_chain(absolute(image.workdir, last))[-1]
        into = last.endswith(("/", "/.")) or last == "." or len(names) > 1
        into = into or image.tree.is_folder(destination) or is_one_of("base.folders", destination)
        for heredoc in instruction.heredocs:
            body = heredoc.body
            text = scope.text(Scanner(body).quoted()) if heredoc.expands else body
            image.tree.put(absolute(destination, heredoc.name if into else ""), Written(text))
        with_globals = VariableScope(self._globals | image.variables, self._budget, inherits=False)
        origin = self._value(Text.at(instruction.flag("from") or "", source), with_globals)
        for name in names[len(instruction.heredocs) :]:
            if origin:
                other = self._other(origin, source)
                copying.copy_from_image(image, other, name, destination, into, source)
            elif "://" in name or name.startswith("git@"):
                copying.add_url(image, name, destination, into, source)
            elif instruction.flag("parents") is not None:
                copying.copy_with_parents(image, name, destination)
            else:
                unpacks = instruction.keyword == "ADD"
                copying.copy_from_context(image, name, destination, into, source, unpacks=unpacks)

    def _run(
        self, instruction: Instruction, image: StageState, stage: Stage, scope: VariableScope
    ) -> None:
        mounts, secrets = [], []
        for text in (value for flag, value in instruction.flags if flag == "mount"):
            fields = self._value(Text.at(text, instruction.source), scope).split(",")
            options = {key: value for key, _, value in (f.partition("=") for f in fields)}
            target = options.get("target") or options.get("dst") or options.get("destination")
            if options.get("type") == "secret":
                secrets.append(
                    options | ({"target": absolute(image.workdir, target)} if target else {})
                )
            elif options.get("type", "bind") == "bind" and target:
                origin = options.get("from")
                other = self._other(origin, instruction.source) if origin else None
                source = absolute("/", options.get("source") or options.get("src") or "")
                mounts.append((other, source, absolute(image.workdir, target)))
        if any(each.get("target", "").endswith(("pip.conf", "uv.toml")) for each in secrets):
            reason = "the installer's settings are a build secret, so another index may serve it"
            image.unchecked.append(unchecked_step(reason, instruction.source))
        place = Run(instruction.first_line, stage.name, stage.start.first_line)
        machine = _machine(self._globals["TARGETPLATFORM"]) or ""
        machine = machine if image.arch in (None, BUILD_MACHINE) else image.arch or ""
        with mounted(image, mounts, secrets):
            run(instruction, image, place, machine, self._budget)


def _add_hint(before: StageState, image: StageState, options: str) -> None:
    """To each step that has become unchecked since `before`."""

    def hinted(steps: Sequence[UncheckedStep]) -> tuple[UncheckedStep, ...]:
        return tuple(replace(s, hint=s.hint or f"give {options}") for s in steps)

    steps, installs = slice(len(before.unchecked), None), slice(len(before.installs), None)
    image.unchecked[steps] = hinted(image.unchecked[steps])
    image.installs[installs] = [
        replace(each, unchecked=hinted(each.unchecked)) for each in image.installs[installs]
    ]


def _machine(platform: str) -> str | None:
    names = {docker: own for own, docker in known("platform.docker_names").items()}
    return next((names[part] for part in platform.split("/") if part in names), None)


def _platform_arguments(build_args: Mapping[str, str]) -> dict[str, str]:
    machine = _machine(build_args.get("TARGETARCH") or build_args.get("TARGETPLATFORM", ""))
    arch = known("platform.docker_names")[machine or known("platform.usual")]
    values = {"PLATFORM": f"linux/{arch}", "OS": "linux", "ARCH": arch, "VARIANT": ""}
    return {side + name: value for side in ("TARGET", "BUILD") for name, value in values.items()}
