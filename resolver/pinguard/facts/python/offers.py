"""The names that a file could bind, under any condition."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pinguard.facts.python.needs import below, children, dotted, source_of

_NAMES = re.compile(r"[\w.:, ]+")
_WORD = re.compile(r"[^\W\d]\w*")
_ONLY_READS_A_NAME = re.compile(
    r"(?i).*(log|version|distribution|resource|files|format|warn|tester).*"
)
_TABLE_TYPES = ("frozenset", "set", "dict", "tuple", "list")


class Offers:
    def __init__(self, tree: ast.Module) -> None:
        self.names: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        """Like `names`, but a name that a class binds hides the import too."""
        self.strings: set[str] = set()
        self.star_imports: list[str] = []
        self.deleted: set[str] = set()
        self.copying_lines: set[int] = set()
        """Their edit of `globals()` is one of `star_imports`."""
        self._texts: set[str] = set()
        self._values: dict[str, list[ast.expr]] = {}
        self._bindings: list[str] = []
        self._getters: list[ast.AST] = []
        self._calls: list[ast.Call] = []
        for node in tree.body:
            self._visit([node], in_class=False)
            if isinstance(node, ast.Delete):
                for name in (each.id for each in node.targets if isinstance(each, ast.Name)):
                    self.deleted.add(name)
                    self.names.pop(name, None)
        handed = [call for call in self._calls if _hands_module_over(call)]
        self.is_lazy = bool(self._getters or handed)
        if self.is_lazy:
            self.strings.update(_WORD.findall(" ".join(filter(_NAMES.fullmatch, self._texts))))
        self.is_open = not all(map(self._is_table_lookup, [*self._getters, *handed]))
        """It may answer for names that it does not spell."""

    def constants(self) -> dict[str, ast.expr]:
        """The names that one assignment binds, and nothing else."""
        counts = Counter(self._bindings)
        once = (name for name in self._values if counts[name] == 1 and not self.star_imports)
        return {name: self._values[name][0] for name in once}

    def _bind(self, name: str, origin: str, *, in_class: bool) -> None:
        self._bindings.append(name)
        self.aliases[name] = origin if self.aliases.get(name, origin) == origin else ""
        if not in_class:
            self.names[name] = origin if self.names.get(name, origin) == origin else ""

    def _visit(self, nodes: Iterable[ast.AST], *, in_class: bool) -> None:
        pending = list(nodes)
        while pending:
            match node := pending.pop():
                case ast.Name():
                    if not isinstance(node.ctx, ast.Load):
                        self._bind(node.id, "", in_class=in_class)
                case ast.Constant():
                    if isinstance(text := node.value, str):
                        (self.strings if text.isidentifier() else self._texts).add(text)
                case ast.Attribute():
                    pending.append(node.value)
                case ast.Expr(ast.Constant()):
                    pass
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._define(node, in_class=in_class)
                case ast.Import() | ast.ImportFrom():
                    for name, origin in self._imported(node):
                        self._bind(name, "" if in_class else origin, in_class=in_class)
                        if name == "__getattr__" and not in_class:
                            self._getters.append(node)
                case _:
                    self._note(node, in_class=in_class)
                    pending += children(node)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, *, in_class: bool
    ) -> None:
        self._bind(node.name, "", in_class=in_class)
        if node.decorator_list:
            self._visit(node.decorator_list, in_class=in_class)
            if any("global_enum" in (dotted(each) or "") for each in node.decorator_list):
                self._getters.append(node)
        is_getter = node.name == "__getattr__" and not in_class
        if is_getter or isinstance(node, ast.ClassDef):
            self._visit(node.body, in_class=True)
        if is_getter:
            self._getters.append(node)

    def _note(self, node: ast.AST, *, in_class: bool) -> None:
        match node:
            case ast.Call() if not in_class:
                self._calls.append(node)
                self.strings.update(each.arg for each in node.keywords if each.arg)
            case ast.Assign(targets, value) if not in_class:
                self._assign(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.AugAssign(target, _, value):
                self._assign([] if in_class else [target], value)
            case ast.For(ast.Name(key), ast.Attribute(ast.Name(module), "__all__"), body):
                lines = {each.lineno for each in body if _sets_global(each, key)}
                if lines and (origin := self.aliases.get(module)):
                    self.copying_lines |= lines
                    self.star_imports.append(origin)
            case ast.MatchAs(_, str(name)) | ast.MatchStar(str(name)):
                self._bind(name, "", in_class=in_class)

    def _assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        for target in targets:
            match target:
                case ast.Tuple(items) | ast.List(items):
                    self._assign(items, value if isinstance(value, ast.Call) else target)
                case ast.Name("__getattr__") | ast.Subscript(_, ast.Name("__name__")):
                    self._getters.append(value)
                case ast.Name(name):
                    self._values.setdefault(name, []).append(value)

    def _imported(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        for each in node.names:
            if isinstance(node, ast.Import):
                first = each.name.partition(".")[0]
                yield (each.asname, each.name) if each.asname else (first, first)
            elif each.name == "*":
                self.star_imports.append(source_of(node))
            else:
                yield each.asname or each.name, below(source_of(node), each.name)

    def _is_table_lookup(self, node: ast.AST) -> bool:
        match node:
            case ast.FunctionDef(_, ast.arguments(args=[argument]), body):
                return self._returns_only_from_tables(body, argument.arg)
            case ast.Call(function, arguments, keywords):
                given = [*arguments, *(each.value for each in keywords)]
                by_stub = (dotted(function) or "").endswith("attach_stub")
                return by_stub or any(self._is_table(each, (ast.Dict,)) for each in given)
        return False

    def _returns_only_from_tables(self, body: list[ast.stmt], name: str) -> bool:
        """A body that does not end in `raise` returns None for any name."""
        last = body[-1]
        for node in body:
            if isinstance(node, ast.If) and self._tests_a_table(node.test, name):
                if node is last:
                    return bool(node.orelse) and self._returns_only_from_tables(node.orelse, name)
                if not self._returns_only_from_tables([*node.orelse, ast.Raise()], name):
                    return False
            elif any(isinstance(each, ast.Return) for each in ast.walk(node)):
                return False
        return isinstance(last, ast.Raise)

    def _tests_a_table(self, test: ast.expr, name: str) -> bool:
        match test:
            case ast.Compare(ast.Name(left), [ast.Eq()], [ast.Constant()]):
                return left == name
            case ast.Compare(ast.Name(left), [ast.In()], [table]):
                return left == name and self._is_table(table)
        return False

    def _is_table(
        self, node: ast.expr, kinds: tuple[type, ...] = (ast.Dict, ast.Set, ast.List, ast.Tuple)
    ) -> bool:
        """Its keys are all written out in this file."""
        values = [node]
        if isinstance(node, ast.Name):
            values = self._values.get(node.id, [])
            changes = (f"{node.id}.{each}" for each in ("update", "extend", "append", "add"))
            if not {dotted(call.func) for call in self._calls}.isdisjoint(changes):
                return False
        return bool(values) and all(_is_written_out(value, kinds) for value in values)


def _is_written_out(node: ast.expr, kinds: tuple[type, ...]) -> bool:
    match node:
        case ast.Call(ast.Name(name), [inner], []) if name in _TABLE_TYPES:
            return _is_written_out(inner, kinds)
        case ast.Dict(keys, values) if isinstance(node, kinds):
            computed = (ast.Call, ast.ListComp, ast.Attribute, ast.BinOp)
            lists = any(isinstance(each, ast.List) for each in values)
            if lists and any(isinstance(each, computed) for each in values):
                return False
            return bool(keys) and all(isinstance(each, ast.Constant) for each in keys)
        case ast.Set(items) | ast.List(items) | ast.Tuple(items) if isinstance(node, kinds):
            return bool(items) and all(isinstance(each, ast.Constant) for each in items)
    return False


def _sets_global(node: ast.stmt, key: str) -> bool:
    match node:
        case ast.Assign(
            [ast.Subscript(ast.Call(ast.Name("globals" | "vars"), []), ast.Name(name))]
        ):
            return name == key
    return False


def _hands_module_over(call: ast.Call) -> bool:
    """Whoever gets `__name__` can find the module, and add to it."""
    given = (*call.args, *(each.value for each in call.keywords))
    if not any(isinstance(each, ast.Name) and each.id == "__name__" for each in given):
        return False
    return not _ONLY_READS_A_NAME.fullmatch(dotted(call.func) or "")
