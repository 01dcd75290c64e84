"""Follow a shell script without running anything.

Where a condition cannot be decided, every branch is followed as uncertain: what it installs
is unchecked, and a variable on which the branches disagree becomes unknown.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial

from pinguard.dockerfile.budget import MAX_VALUE_SIZE
from pinguard.dockerfile.paths import absolute, has_wildcard
from pinguard.dockerfile.shell import syntax
from pinguard.dockerfile.shell.call import (
    NOTHING,
    QUIET,
    UNDECIDED,
    Call,
    CommandResult,
    Handler,
    Shell,
    ShellJump,
    joined,
)
from pinguard.dockerfile.shell.expansion import ITEM_BREAK
from pinguard.dockerfile.shell.parser import parse_script
from pinguard.dockerfile.shell.simple import redirected, run_simple
from pinguard.dockerfile.shell.words import ShellSyntaxError, Substitution
from pinguard.dockerfile.state import unchecked_step
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.dockerfile.tree import Opaque, StageFile, Written
from pinguard.model.source import Source

MAX_ROUNDS = 50
STOPPED = "with these build arguments the build stops here, so what follows was not read"


@dataclass(kw_only=True)
class Interpreter(Shell):
    run_program: Handler
    """Simulates a command that is not one of the script's functions."""
    functions: dict[str, syntax.Command] = field(default_factory=dict)

    def fork(self) -> "Interpreter":
        return replace(
            self,
            variables=dict(self.variables),
            exported=set(self.exported),
            functions=dict(self.functions),
        )

    def dispatch(self, call: Call) -> CommandResult:
        # Each command is given a copy of the variables.
        self.budget.text(len(call.env), call.source)
        with self.budget.nested(call.source):
            if call.program in self.functions:
                return self._function(call)
            return self.run_program(call)

    def _function(self, call: Call) -> CommandResult:
        # Undefined while it runs: a function may wrap the program of its own name, or retry itself.
        body = self.functions.pop(call.program)
        arguments, uncertain = self.arguments, self.uncertain
        self.arguments = (arguments[0], *call.values)
        try:
            return self._node(body)
        except ShellJump as jump:
            if jump.command != "return":
                raise
            return CommandResult(jump.succeeded if self.uncertain == uncertain else None)
        finally:
            self.functions[call.program] = body
            self.arguments, self.uncertain = arguments, uncertain

    def child(self, call: Call, arguments: tuple[str, ...]) -> "Interpreter":
        shell = replace(self, arguments=arguments, cwd=call.cwd, stdin=call.stdin, functions={})
        shell.variables, shell.exported = dict(call.env), set(call.env)
        return shell

    def lookup(self, name: str) -> str | None:
        if name.isascii() and name.isdigit():
            return self.arguments[int(name[:4])] if int(name[:4]) < len(self.arguments) else None
        special = {
            "@": ITEM_BREAK.join(self.arguments[1:]),
            "*": " ".join(self.arguments[1:]),
            "#": str(len(self.arguments) - 1),
            "PWD": self.cwd,
            "OSTYPE": "linux-gnu",
            "BASH_SOURCE": self.variables.get(name, self.arguments[0]),
        }
        return special[name] if name in special else super().lookup(name)

    def substitute(self, substitution: Substitution) -> Text:
        output: StageFile = Opaque()
        if substitution.script is not None:
            output = replace(self.fork(), required=False).follow(substitution.script).output
        if substitution.as_file:
            path = f"/proc/self/fd/{self.budget.commands}"
            self.image.tree.put(path, output)
            return Text.at(path, substitution.source)
        if isinstance(output, Written):
            return output.text[: len(output.text.value.rstrip("\n"))]
        return Text.at(unknown(re.sub(r"[\s\0]", "", getattr(output, "url", "..."))), self.source)

    def follow(self, text: Text) -> CommandResult:
        self.budget.text(len(text), self.source)
        try:
            return self._script(parse_script(text))
        except ShellSyntaxError as error:
            reason = f"shell text that cannot be read: {error.message}"
            self.image.unchecked.append(unchecked_step(reason, error.source, gpu=True))
            return CommandResult()
        except ShellJump as jump:
            expected = jump.succeeded or self.tested or self.uncertain
            if jump.command == "exit" and not expected:
                self.stopped(jump.source)
            return CommandResult(jump.succeeded)

    def stopped(self, source: Source) -> None:
        self.image.unchecked.append(unchecked_step(STOPPED, source, gpu=True))

    @contextmanager
    def _mode(self, *, tested: bool, required: bool) -> Iterator[None]:
        before = self.tested, self.required
        self.tested, self.required = self.tested or tested, self.required and required
        try:
            yield
        finally:
            self.tested, self.required = before

    def _script(self, script: syntax.Script) -> CommandResult:
        results = [QUIET]
        for chain in script:
            with self._mode(tested=False, required=chain is script[-1]):
                results.append(self._chain(chain))
        return self._total(results, results[-1].succeeded)

    def _total(self, results: list[CommandResult], succeeded: bool | None) -> CommandResult:
        size = sum(len(r.output.text) for r in results if isinstance(r.output, Written))
        output = Opaque() if size > MAX_VALUE_SIZE else joined([r.output for r in results])
        return CommandResult(succeeded, output)

    def _chain(self, chain: syntax.Chain) -> CommandResult:
        last_or = max((n for n, pipeline in enumerate(chain) if pipeline.after == "||"), default=0)
        status: bool | None = True
        results = []
        # Pipelines in a row that depend on the same undecided status run together or not at all.
        conditional: Interpreter | None = None
        for index, pipeline in enumerate(chain):
            skipped_on = pipeline.after == "||"  # Success skips `|| x`, and failure `&& x`.
            if status is skipped_on:
                continue
            if conditional and pipeline.after != chain[index - 1].after:
                self._merge([self.fork(), conditional])
                conditional = None
            if status is None and not conditional:
                conditional = replace(self.fork(), uncertain=True)
            shell = conditional or self
            asked = index + 1 < len(chain) and chain[index + 1].after == "||"
            with shell._mode(tested=asked, required=index >= last_or):
                result = shell._maybe(pipeline, self) if conditional else shell._pipeline(pipeline)
            results.append(UNDECIDED if conditional and result.output != NOTHING else result)
            decisive = status is not None or result.succeeded is skipped_on
            status = result.succeeded if decisive else None
            if status is None and self.required and index >= last_or:
                status = True
            if conditional and status is not None:
                self._merge([self.fork(), conditional])
                conditional = None
        if conditional:
            self._merge([self.fork(), conditional])
        return self._total(results, status)

    def _maybe(self, pipeline: syntax.Pipeline, outer: "Interpreter") -> CommandResult:
        try:
            return self._pipeline(pipeline)
        except ShellJump as jump:
            outer.uncertain |= jump.succeeded
            return CommandResult(pipeline.after == "||", NOTHING)

    def _pipeline(self, pipeline: syntax.Pipeline) -> CommandResult:
        if len(pipeline.commands) == 1:
            result = self._node(pipeline.commands[0])
        else:
            result = CommandResult(output=self.stdin)
            for command in pipeline.commands:
                result = replace(self.fork(), stdin=result.output)._in_subshell(command)
        if pipeline.negated and result.succeeded is not None:
            return replace(result, succeeded=not result.succeeded)
        return result

    def _in_subshell(self, node: syntax.Command) -> CommandResult:
        try:
            return self._node(node)
        except ShellJump as jump:
            return CommandResult(jump.succeeded)

    def _node(self, node: syntax.Command) -> CommandResult:
        self.budget.count(self.source)
        with self.budget.nested(self.source):
            match node:
                case syntax.Simple():
                    self.source = node.source
                    return redirected(self, node.redirects, partial(run_simple, self, node))
                case syntax.Group(subshell=True):
                    return self.fork()._in_subshell(replace(node, subshell=False))
                case syntax.Group():
                    return redirected(self, node.redirects, partial(self._script, node.body))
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

    def _if(self, node: syntax.If) -> CommandResult:
        is_met = self._condition(node.condition)
        if is_met is None:
            return self._either([node.then, node.otherwise])
        return self._script(node.then if is_met else node.otherwise)

    def _case(self, node: syntax.Case) -> CommandResult:
        subject, possible = self.value(node.subject), list[syntax.Script]()
        for words, body in node.arms:
            patterns = [self.pattern(word) for word in words]
            decided = is_known(subject + "".join(patterns))
            if "*" in patterns or (decided and any(fnmatchcase(subject, p) for p in patterns)):
                return self._either([*possible, body])
            if not decided:
                possible.append(body)
        return self._either([*possible, ()])

    def _either(self, branches: list[syntax.Script]) -> CommandResult:
        if len(branches) == 1:
            return self._script(branches[0])
        survivors = []
        for branch in branches:
            shell = replace(self.fork(), uncertain=True, required=False)
            try:
                shell._script(branch)
                survivors.append(shell)
            except ShellJump as jump:
                self.uncertain |= jump.succeeded
        self._merge(survivors)
        return UNDECIDED if self.tested else CommandResult()

    def _merge(self, shells: list["Interpreter"]) -> None:
        for name in {name for shell in shells for name in shell.variables}:
            values = {shell.variables.get(name, unknown(name)) for shell in shells}
            self.variables[name] = values.pop() if len(values) == 1 else unknown(f"{name}...")
        if places := {shell.cwd for shell in shells}:
            self.cwd = places.pop() if len(places) == 1 else f"/{unknown('PWD')}"
        for shell in shells:
            self.exported |= shell.exported
            self.functions |= shell.functions

    def _for(self, node: syntax.For) -> CommandResult:
        items = [path for item in self.fields(*node.words) for path in self._globbed(item)]
        return self._loop(node.body, [{node.name: item} for item in items])

    def _globbed(self, item: Text) -> list[str]:
        if not has_wildcard(item.value):
            return [item.value]
        return self.image.tree.glob(absolute(self.cwd, item.value)) or [item.value]

    def _while(self, node: syntax.While) -> CommandResult:
        first = node.condition[0][0].commands[0] if node.condition else None
        words = self.fields(*first.words) if isinstance(first, syntax.Simple) else []
        if words and words[0].value == "read" and isinstance(self.stdin, Written):
            lines = self.stdin.text.lines()
            return self._loop(node.body, [{words[-1].value: line.value} for line in lines])
        return self._loop(node.body, self._rounds(node))

    def _rounds(self, node: syntax.While) -> Iterator[dict[str, str]]:
        for _ in range(MAX_ROUNDS):
            is_met = self._condition(node.condition)
            if is_met is None:
                self._either([node.body, ()])
            if is_met in (None, node.until):
                return
            yield {}

    def _loop(self, body: syntax.Script, rounds: Iterable[dict[str, str]]) -> CommandResult:
        results, uncertain = [], self.uncertain
        for variables in rounds:
            self.variables |= variables
            try:
                with self._mode(tested=False, required=False):
                    results.append(self._script(body))
            except ShellJump as jump:
                if jump.command not in ("break", "continue"):
                    raise
                if jump.command == "break":
                    break
        self.uncertain = uncertain
        return self._total(results, True)
