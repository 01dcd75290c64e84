"""Follow a shell script without running anything.

Where a condition cannot be decided, every branch is followed as uncertain: what it installs
becomes a gap, and a variable on which the branches disagree becomes unknown.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial

from pinguard.model.build import Run
from pinguard.model.errors import LimitError
from pinguard.model.source import Source
from pinguard.project.dockerfile import syntax
from pinguard.project.dockerfile.call import NOTHING, QUIET, UNDECIDED, Call, Result, joined
from pinguard.project.dockerfile.commands.builtins import Leave
from pinguard.project.dockerfile.commands.dispatch import dispatch
from pinguard.project.dockerfile.expansion import ITEM_BREAK, MAX_VALUE_SIZE, Scope
from pinguard.project.dockerfile.image import Image, gap
from pinguard.project.dockerfile.text import Text, is_known, unknown
from pinguard.project.dockerfile.tree import File, Opaque, Written, absolute, has_wildcard
from pinguard.project.dockerfile.words import Literal, ShellSyntaxError, Substitution, Word

MAX_COMMANDS = 50_000
MAX_DEPTH = 50


@dataclass
class Effort:
    """What one Dockerfile has cost so far."""

    commands: int = 0
    depth: int = 0

    @contextmanager
    def spent(self, source: Source) -> Iterator[None]:
        self.commands += 1
        self.depth += 1
        if self.commands > MAX_COMMANDS:
            raise LimitError(f"the build runs more than {MAX_COMMANDS:,} commands", source=source)
        if self.depth > MAX_DEPTH:
            raise LimitError(f"commands nest more than {MAX_DEPTH} deep", source=source)
        try:
            yield
        finally:
            self.depth -= 1


@dataclass(kw_only=True)
class Shell(Scope):
    image: Image
    run: Run
    machine: str
    effort: Effort
    source: Source
    cwd: str
    exported: set[str] = field(default_factory=set)
    functions: dict[str, syntax.Node] = field(default_factory=dict)
    arguments: tuple[str, ...] = ("sh",)
    folders: tuple[str, ...] = ()
    """pushd's stack."""
    stdin: File = NOTHING
    uncertain: bool = False
    """What is being followed may not run at all."""
    tested: bool = False
    """Its status decides what runs next."""
    required: bool = True
    """The build fails unless it succeeds."""

    def fork(self) -> "Shell":
        return replace(
            self,
            variables=dict(self.variables),
            exported=set(self.exported),
            functions=dict(self.functions),
        )

    def call(self, words: Sequence[Text], assigned: dict[str, str] | None = None) -> Call:
        env = {name: value for name, value in self.variables.items() if name in self.exported}
        env |= assigned or {}
        return Call(self, "", (), self.source, env, self.cwd, self.stdin).running(words)

    def dispatch(self, call: Call) -> Result:
        with self.effort.spent(call.source):
            return dispatch(call)

    def lookup(self, name: str) -> str | None:
        if name.isascii() and name.isdigit():
            return self.arguments[int(name[:4])] if int(name[:4]) < len(self.arguments) else None
        special = {
            "@": ITEM_BREAK.join(self.arguments[1:]),
            "*": " ".join(self.arguments[1:]),
            "#": str(len(self.arguments) - 1),
            "PWD": self.cwd,
            "BASH_SOURCE": self.variables.get(name, self.arguments[0]),
        }
        return special[name] if name in special else super().lookup(name)

    def substitute(self, substitution: Substitution) -> Text:
        output: File = Opaque()
        if substitution.script is not None:
            output = replace(self.fork(), required=False).follow(substitution.script).output
        if substitution.as_file:
            path = f"/proc/self/fd/{self.effort.commands}"
            self.image.tree.put(path, output)
            return Text.at(path, substitution.source)
        if isinstance(output, Written):
            return output.text[: len(output.text.value.rstrip("\n"))]
        return Text.at(unknown(re.sub(r"[\s\0]", "", getattr(output, "url", "..."))), self.source)

    def follow(self, text: Text) -> Result:
        try:
            return self._script(syntax.parse_script(text))
        except ShellSyntaxError as error:
            reason = f"shell text that cannot be read: {error.message}"
            self.image.gaps.append(gap(reason, error.source, gpu=True))
            return Result()
        except Leave as leaving:
            return Result(leaving.succeeded)

    @contextmanager
    def _mode(self, *, tested: bool, required: bool) -> Iterator[None]:
        before = self.tested, self.required
        self.tested, self.required = self.tested or tested, self.required and required
        try:
            yield
        finally:
            self.tested, self.required = before

    def _script(self, script: syntax.Script) -> Result:
        results = [QUIET]
        for chain in script:
            with self._mode(tested=False, required=chain is script[-1]):
                results.append(self._chain(chain))
        return self._total(results, results[-1].succeeded)

    def _total(self, results: list[Result], succeeded: bool | None) -> Result:
        size = sum(len(r.output.text) for r in results if isinstance(r.output, Written))
        too_much = size > MAX_VALUE_SIZE
        return Result(succeeded, Opaque() if too_much else joined([r.output for r in results]))

    def _chain(self, chain: syntax.Chain) -> Result:
        last_or = max((n for n, pipeline in enumerate(chain) if pipeline.after == "||"), default=0)
        status: bool | None = True
        results = []
        # Pipelines in a row that hang on the same undecided status run together or not at all.
        doubted: Shell | None = None
        for index, pipeline in enumerate(chain):
            goes_on = pipeline.after != "||"
            if status is (not goes_on):
                continue
            if doubted and pipeline.after != chain[index - 1].after:
                self._merge([self.fork(), doubted])
                doubted = None
            if status is None and not doubted:
                doubted = replace(self.fork(), uncertain=True)
            shell = doubted or self
            asked = index + 1 < len(chain) and chain[index + 1].after == "||"
            with shell._mode(tested=asked, required=index >= last_or):
                result = shell._maybe(pipeline, self) if doubted else shell._pipeline(pipeline)
            results.append(UNDECIDED if doubted and result.output != NOTHING else result)
            decisive = status is not None or result.succeeded is (not goes_on)
            status = result.succeeded if decisive else None
            if status is None and self.required and index >= last_or:
                status = True
            if doubted and status is not None:
                self._merge([self.fork(), doubted])
                doubted = None
        if doubted:
            self._merge([self.fork(), doubted])
        return self._total(results, status)

    def _maybe(self, pipeline: syntax.Pipeline, outer: "Shell") -> Result:
        try:
            return self._pipeline(pipeline)
        except Leave as leaving:
            outer.uncertain |= leaving.succeeded
            return Result(pipeline.after == "||", NOTHING)

    def _pipeline(self, pipeline: syntax.Pipeline) -> Result:
        if len(pipeline.commands) == 1:
            result = self.node(pipeline.commands[0])
        else:
            result = Result(output=self.stdin)
            for command in pipeline.commands:
                result = replace(self.fork(), stdin=result.output)._apart(command)
        if pipeline.negated and result.succeeded is not None:
            return replace(result, succeeded=not result.succeeded)
        return result

    def _apart(self, node: syntax.Node) -> Result:
        try:
            return self.node(node)
        except Leave as leaving:
            return Result(leaving.succeeded)

    def node(self, node: syntax.Node) -> Result:
        with self.effort.spent(self.source):
            match node:
                case syntax.Simple():
                    self.source = node.source
                    return self._redirected(node.redirects, partial(self._simple, node))
                case syntax.Group(subshell=True):
                    return self.fork()._apart(replace(node, subshell=False))
                case syntax.Group():
                    return self._redirected(node.redirects, partial(self._script, node.body))
                case syntax.If():
                    return self._if(node)
                case syntax.Case():
                    return self._case(node)
                case syntax.For():
                    return self._for(node)
                case syntax.While():
                    return self._while(node)
            self.functions[node.name] = node.body
            return QUIET

    def _condition(self, script: syntax.Script) -> bool | None:
        with self._mode(tested=True, required=False):
            return self._script(script).succeeded

    def _if(self, node: syntax.If) -> Result:
        holds = self._condition(node.condition)
        if holds is None:
            return self._either([node.then, node.otherwise])
        return self._script(node.then if holds else node.otherwise)

    def _case(self, node: syntax.Case) -> Result:
        subject, possible = self.value(node.subject), list[syntax.Script]()
        for words, body in node.arms:
            patterns = [self.pattern(word) for word in words]
            decided = is_known(subject + "".join(patterns))
            if "*" in patterns or (decided and any(fnmatchcase(subject, p) for p in patterns)):
                return self._either([*possible, body])
            if not decided:
                possible.append(body)
        return self._either([*possible, ()])

    def _either(self, branches: list[syntax.Script]) -> Result:
        if len(branches) == 1:
            return self._script(branches[0])
        survivors = []
        for branch in branches:
            shell = replace(self.fork(), uncertain=True, required=False)
            try:
                shell._script(branch)
                survivors.append(shell)
            except Leave as leaving:
                self.uncertain |= leaving.succeeded
        self._merge(survivors)
        return UNDECIDED if self.tested else Result()

    def _merge(self, shells: list["Shell"]) -> None:
        for name in {name for shell in shells for name in shell.variables}:
            values = {shell.variables.get(name, unknown(name)) for shell in shells}
            self.variables[name] = values.pop() if len(values) == 1 else unknown(f"{name}...")
        if places := {shell.cwd for shell in shells}:
            self.cwd = places.pop() if len(places) == 1 else f"/{unknown('PWD')}"
        for shell in shells:
            self.exported |= shell.exported
            self.functions |= shell.functions

    def _for(self, node: syntax.For) -> Result:
        items = [path for item in self._fields(node.words) for path in self._globbed(item)]
        return self._loop(node.body, [{node.name: item} for item in items])

    def _globbed(self, item: Text) -> list[str]:
        if not has_wildcard(item.value):
            return [item.value]
        return self.image.tree.glob(absolute(self.cwd, item.value)) or [item.value]

    def _while(self, node: syntax.While) -> Result:
        first = node.condition[0][0].commands[0] if node.condition else None
        words = self._fields(first.words) if isinstance(first, syntax.Simple) else []
        if words and words[0].value == "read" and isinstance(self.stdin, Written):
            lines = self.stdin.text.lines()
            return self._loop(node.body, [{words[-1].value: line.value} for line in lines])
        if self._condition(node.condition) is not node.until:
            uncertain = self.uncertain
            self._either([node.body, ()])
            self.uncertain = uncertain
        return Result()

    def _loop(self, body: syntax.Script, rounds: list[dict[str, str]]) -> Result:
        results, uncertain = [], self.uncertain
        for variables in rounds:
            self.variables |= variables
            try:
                with self._mode(tested=False, required=False):
                    results.append(self._script(body))
            except Leave as leaving:
                if leaving.command not in ("break", "continue"):
                    raise
                if leaving.command == "break":
                    break
        self.uncertain = uncertain
        return self._total(results, True)

    def _redirected(
        self, redirects: Sequence[syntax.Redirect], action: Callable[[], Result]
    ) -> Result:
        if not redirects:
            return action()
        call, before = self.call([Text()]), self.stdin
        for redirect in redirects:
            if redirect.operator == "<":
                self.stdin = call.open(self.value(redirect.word))
            elif redirect.operator.startswith("<<"):
                self.stdin = Written(self.text(redirect.word))
        try:
            result = action()
        finally:
            self.stdin = before
        for redirect in redirects:
            if ">" in redirect.operator and redirect.descriptor in ("", "1"):
                if redirect.operator != ">&":
                    write = call.append if redirect.operator.endswith(">>") else call.write
                    write(call.path(self.value(redirect.word)), result.output)
                result = replace(result, output=NOTHING)
        return result

    def _fields(self, words: Sequence[Word]) -> list[Text]:
        return [field for word in words for field in self.fields(word)]

    def _simple(self, node: syntax.Simple) -> Result:
        first = node.words[0][0] if node.words and node.words[0] else None
        name = first.text.value if isinstance(first, Literal) else ""
        words = self._test_words(node) if name == "[[" else self._fields(node.words)
        lasting = not words or name in syntax.DECLARATIONS
        assigned = {}
        for assignment in node.assignments:
            assigned[assignment.name] = self._assigned(assignment)
            if lasting:
                self.variables |= assigned
        if name == "export":
            self.exported.update(assigned)
        return self.dispatch(self.call(words, assigned)) if words else QUIET

    def _test_words(self, node: syntax.Simple) -> list[Text]:
        words: list[Text] = []
        for word in node.words:
            is_pattern = bool(words) and words[-1].value in ("=", "==", "!=")
            words.append(
                Text.at(self.pattern(word), node.source) if is_pattern else self.text(word)
            )
        return words

    def _assigned(self, assignment: syntax.Assignment) -> str:
        old = self.variables.get(assignment.name, "") if assignment.appends else ""
        if not assignment.array:
            return old + self.value(assignment.words[0])
        items = [item.value for item in self._fields(assignment.words)]
        return ITEM_BREAK.join(filter(None, (old, *items)))
