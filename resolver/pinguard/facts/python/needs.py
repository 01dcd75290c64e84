"""What certainly runs when a file is imported."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pinguard.facts.python.conditions import decide
from pinguard.model.module import (
    EVERY_MINOR,
    Action,
    Argument,
    AttributeUse,
    ExceptClause,
    FunctionCall,
    ImportStatement,
    TryBlock,
)

LONGEST_ARGUMENT = 200

_EAGER_ANNOTATIONS = EVERY_MINOR & ((1 << 14) - 1)
"""From Python 3.14 on, an annotation is evaluated only when it is asked for."""
_WITHOUT_CODE = frozenset(("ctx", "op", "ops", "type_comment"))
_RUN_NOTHING = (ast.Constant, ast.Name, ast.Lambda)
_NEVER_SWALLOW = ("warnings.catch_warnings",)
_LOADS = re.compile(r"(?i)dll|librar|dlopen")
_EXITS = re.compile(r"(sys\.|os\._)?exit|quit")
_OTHER_ERROR = re.compile(r"(?!.*(Import|Module|Attribute))[A-Z][a-z]\w*|[A-Z]+[a-z]+|error")


def dotted(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def children(node: ast.AST) -> list[ast.AST]:
    """Twice as fast as `ast.iter_child_nodes`, since it leaves out contexts and operators."""
    found = []
    for field in node._fields:
        if field not in _WITHOUT_CODE:
            value = getattr(node, field)
            if isinstance(value, list):
                found += [each for each in value if isinstance(each, ast.AST)]
            elif isinstance(value, ast.AST):
                found.append(value)
    return found


def source_of(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def below(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"


class NeedsReader:
    def __init__(self, aliases: Mapping[str, str], constants: Mapping[str, ast.expr]) -> None:
        self.conditional: dict[str, None] = {}
        self._aliases = aliases
        self._constants = constants
        self._annotations = _EAGER_ANNOTATIONS

    def resolve(self, node: ast.expr) -> str | None:
        first, dot, rest = (dotted(node) or "").partition(".")
        origin = self._aliases.get(first)
        return origin + dot + rest if origin else None

    def block(self, body: Sequence[ast.stmt], minors: int = EVERY_MINOR) -> tuple[Action, ...]:
        first: dict[object, Action] = {}
        for node in body:
            for action in self._statement(node, minors):
                if action.minors:
                    first.setdefault((type(action), *action[1:]), action)
                elif isinstance(action, ImportStatement):
                    names = (below(action.module, name) for name in action.names)
                    self.conditional |= dict.fromkeys([action.module, *names])
        return tuple(first.values())

    def _statement(self, node: ast.stmt, minors: int) -> Iterable[Action]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._signature(node, minors)
            case ast.Import(names):
                return [ImportStatement(node.lineno, minors, each.name) for each in names]
            case ast.ImportFrom("__future__", names):
                if any(each.name == "annotations" for each in names):
                    self._annotations = 0
                return ()
            case ast.ImportFrom(_, names):
                wanted = tuple(each.name for each in names)
                return [ImportStatement(node.lineno, minors, source_of(node), wanted)]
            case ast.ClassDef():
                head = [*node.decorator_list, *node.bases, *(k.value for k in node.keywords)]
                return [*self._uses(head, minors), *self.block(node.body, minors)]
            case ast.Assign(_, value) | ast.Expr(value) | ast.AugAssign(_, _, value):
                return self._uses([value], minors)
            case ast.AnnAssign(_, annotation, optional):
                annotated = self._uses([annotation], minors & self._annotations)
                return [*self._uses([optional], minors), *annotated]
        return self._branches(node, minors)

    def _branches(self, node: ast.stmt, minors: int) -> Iterable[Action]:
        match node:
            case ast.If():
                return self._if(node, minors)
            case ast.Try():
                return self._try(node, minors)
            case ast.With():
                return self._with(node, minors)
            case ast.For(_, items, body, orelse):
                return [*self._uses([items], minors), *self.block([*body, *orelse], 0)]
        return ()

    def _signature(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, minors: int
    ) -> Iterator[Action]:
        given = node.args
        if evaluated := [*node.decorator_list, *given.defaults, *given.kw_defaults]:
            yield from self._uses(evaluated, minors)
        every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
        if self._annotations and (node.returns or any(every)):
            annotations = [*(each.annotation for each in every if each), node.returns]
            yield from self._uses(annotations, minors & self._annotations)

    def _if(self, node: ast.If, minors: int) -> Iterator[Action]:
        true, false = decide(node.test, self.resolve, self._constants)
        yield from self._uses([node.test], minors)
        if false != EVERY_MINOR:
            yield from self.block(node.body, minors & true)
        if true != EVERY_MINOR:
            yield from self.block(node.orelse, minors & false)

    def _try(self, node: ast.Try, minors: int) -> Iterator[Action]:
        handlers = tuple(
            ExceptClause(_caught(each.type), _raises(each.body[-1]), self.block(each.body, minors))
            for each in node.handlers
        )
        if body := self.block(node.body, minors):
            yield TryBlock(node.lineno, minors, body, handlers)
        # That the body raises nothing cannot be proved.
        yield from self.block(node.orelse, minors if all(h.raises for h in handlers) else 0)
        yield from self.block(node.finalbody, minors)

    def _with(self, node: ast.With, minors: int) -> Iterator[Action]:
        """A context manager may swallow any error."""
        managers = [item.context_expr for item in node.items]
        yield from self._uses(managers[:1], minors)
        caught: list[str] = []
        for manager in managers:
            name = self.resolve(manager.func) if isinstance(manager, ast.Call) else None
            if name == "contextlib.suppress" and isinstance(manager, ast.Call):
                caught += _caught(ast.Tuple(manager.args))
            elif name not in _NEVER_SWALLOW:
                caught.append("BaseException")
        if body := self.block(node.body, minors):
            yield TryBlock(node.lineno, minors, body, (ExceptClause(tuple(caught), None, ()),))

    def _uses(self, nodes: Sequence[ast.AST | None], minors: int) -> Iterator[Action]:
        pending = list(reversed(nodes)) if minors else []
        while pending:
            node = pending.pop()
            if node is None or type(node) in _RUN_NOTHING:
                continue
            match node:
                case ast.Attribute(value):
                    if name := self.resolve(node):
                        yield AttributeUse(node.lineno, minors, name)
                    else:
                        pending.append(value)
                case ast.Call(function, arguments, keywords):
                    name = self.resolve(function)
                    if name and name[0] != ".":
                        literals = tuple(_literal(each, name) for each in arguments)
                        yield FunctionCall(node.lineno, minors, name, literals)
                    pending += [*(each.value for each in keywords), *arguments, function]
                case ast.BoolOp(_, [first, *_]) | ast.IfExp(first):
                    pending.append(first)
                case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                    pending.append(node.generators[0].iter)
                case _:
                    pending += children(node)


def _literal(node: ast.expr, function: str) -> Argument:
    """Other strings may be secrets, which no snapshot must hold."""
    match node:
        case ast.Constant(str(text)) if len(text) <= LONGEST_ARGUMENT:
            return text if not text or _LOADS.search(function) else None
        case ast.Constant(int(number)) if number < 1 << 63:
            return number
    return None


def _caught(node: ast.expr | None) -> tuple[str, ...]:
    """A variable may hold any class."""
    if isinstance(node, ast.Tuple):
        return tuple(name for each in node.elts for name in _caught(each))
    name = ((dotted(node) if node else None) or "").rpartition(".")[2]
    is_class = name in vars(builtins) or _OTHER_ERROR.fullmatch(name)
    return (name if is_class else "BaseException",)


def _raises(last: ast.stmt) -> str | None:
    match last:
        case ast.Raise(None):
            return "same"
        case ast.Raise():
            return "other"
        case ast.Expr(ast.Call(function)) if _EXITS.fullmatch(dotted(function) or ""):
            return "other"
    return None
