"""Signs, anywhere in a file, that it changes modules or the way in which they are found.

They are looked for in the text, since a function that was not parsed may be called at import. A
sign that misleads costs only a failure that goes unreported. Each pattern starts with a literal,
which makes the search fast.
"""

import re
from collections.abc import Iterator, Mapping

from pinguard.model.module import SideEffect

_CHANGED = r"(?:\.(?:append|insert|extend|update|setdefault|__setitem__)\b|\s*[+|]?=(?!=))"
_ITEM_SET = r"(?!\[\w+\]\])\[[^\n=]{1,200}\]\s*=(?!=)"
_NOT_ONLY_READ = r"\(\)(?!\.(?:get|keys|items|values|copy|pop)\b)(?!\[(?![^\n=]{1,200}\]\s*=(?!=)))"
_FOR_IMPORT = r"\(\), locals\(\), [\[(]"
"""As in `__import__(name, globals(), locals(), ["a"])`."""
_SIGNS = (
    (SideEffect.OWN_NAMES, rf"globals(?<! in globals)(?!{_FOR_IMPORT}){_NOT_ONLY_READ}"),
    (SideEffect.OWN_NAMES, rf"locals\(\)(?:{_CHANGED}|{_ITEM_SET})"),
    (SideEffect.OWN_NAMES, rf"vars\(\)(?:{_CHANGED}|{_ITEM_SET})"),
    (SideEffect.OWN_NAMES, r"exec(?<![\w.]exec)\((?!\))"),
    (SideEffect.OWN_NAMES, r"modules(?:\[|\.get\()__name__[\])](?!\s*=(?!=))"),
    (SideEffect.OTHER_NAMES, r"f_(?:globals|locals)\b(?!\.get|\[[^\n=]*\](?!\s*=))"),
    (SideEffect.PACKAGE_PATH, rf"__path__(?:{_CHANGED}|{_ITEM_SET}|: )"),
    (SideEffect.PACKAGE_PATH, r"declare_namespace\("),
    (SideEffect.SYS_PATH, rf"sys\.path(?:{_CHANGED}|{_ITEM_SET})"),
    (SideEffect.SYS_PATH, r"addsitedir\("),
    (SideEffect.MODULES, rf"meta_path(?:{_CHANGED}|{_ITEM_SET})"),
    (SideEffect.MODULES, rf"path_hooks{_CHANGED}"),
    (SideEffect.MODULES, rf"modules(?<![\w]modules)(?:{_CHANGED}|(?!\[__name__\]){_ITEM_SET})"),
    (SideEffect.MODULES, r"__import__\s*=(?!=)"),
)
_COMPILED = [(effects, re.compile(pattern)) for effects, pattern in _SIGNS]
_TOP_LEVEL = re.compile(r"(?m)^\w+")
_SYS_NAMES = {"sys.path": SideEffect.SYS_PATH, "sys.modules": SideEffect.MODULES}
_GLOBAL = re.compile(r"global[ \t]+(\w+(?:[ \t]*,[ \t\\\n]*\w+)*)")
_ASSIGNED = re.compile(r"\.(?<!self\.)(\w+) ?=(?!=)")
# A name that comes from `self` is that of a descriptor, which sets it on an instance.
_SETATTR = re.compile(r"""setattr\(\s*([^,\n]{1,200}),(?! ?self\.)\s*(?:["'](\w+)["']\s*,)?""")
_DICT = re.compile(rf"\.__dict__(?<!self\.__dict__)(?!\[self\.)(?:{_CHANGED}|{_ITEM_SET})")
_OWNER = re.compile(r"[\w.]*$")
_QUOTED = re.compile(r"""["']([\w.]+)["']""")
_FINDS_MODULES = re.compile(r"sys\.modules|import_module\(|__import__\(")


def side_effects_in(text: str, aliases: Mapping[str, str]) -> SideEffect:
    found = SideEffect.NONE
    for effects, pattern in _COMPILED:
        if not found & effects and any(_counts(text, each) for each in pattern.finditer(text)):
            found |= effects
    for origin in _SYS_NAMES.keys() & aliases.values():
        found |= _SYS_NAMES[origin]
    return found


def _counts(text: str, sign: re.Match[str]) -> bool:
    """Many objects have an attribute `modules`. A comment changes nothing."""
    before = text[max(sign.start() - 200, 0) : sign.start()].rpartition("\n")[2]
    if sign[0].startswith(("locals", "vars")) and before[:1].isspace():
        # In a class or a function they are its own names, not the module's.
        outer = _TOP_LEVEL.findall(text, 0, sign.start())
        if outer and outer[-1] in ("class", "def", "async"):
            return False
    is_of_sys = not sign[0].startswith("modules") or before.endswith("sys.")
    return is_of_sys and not before.lstrip().startswith(("#", ">>>"))


def declared_global(text: str) -> Iterator[str]:
    return (name for names in _GLOBAL.findall(text) for name in re.findall(r"\w+", names))


def quoted_names(text: str) -> Iterator[str]:
    return (part for name in _QUOTED.findall(text) for part in name.split(".") if part)


def attributes_set(text: str, aliases: Mapping[str, str]) -> tuple[set[str], SideEffect]:
    """See `ModuleCode.assigns`."""
    found, effects = set(_ASSIGNED.findall(text)), SideEffect.NONE
    owners = []
    for owner, name in _SETATTR.findall(text):
        if name:
            found.add(name)
        else:
            owners.append(owner)
    for each in _DICT.finditer(text):
        owners += _OWNER.findall(text[max(each.start() - 100, 0) : each.start()])[:1]
    for owner in set(owners) - {"self", "cls"}:
        first, dot, rest = owner.partition(".")
        if origin := aliases.get(first):
            found.add(f"{origin}{dot}{rest}.*")
            continue
        found.add(f"{owner}.*")  # A function may import it.
        effects |= SideEffect.OTHER_NAMES if _FINDS_MODULES.search(text) else SideEffect.NONE
    return found, effects
