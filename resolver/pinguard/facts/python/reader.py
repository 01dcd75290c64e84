"""The facts of a distribution's Python files."""

from importlib.util import decode_source

from pinguard.facts.interface import DistributionFiles
from pinguard.facts.python.needs import NeedsReader
from pinguard.facts.python.offers import Offers
from pinguard.facts.python.outline import parse_outline
from pinguard.facts.python.side_effects import (
    attributes_set,
    declared_global,
    quoted_names,
    side_effects_in,
)
from pinguard.model.module import ModuleCode, SideEffect

MAX_SOURCE_BYTES = 4 << 20
_IMPORTABLE = (".py", ".pyi", ".pyc", ".so", ".pth", ".zip", ".egg")


def read_paths(files: DistributionFiles, _: str) -> tuple[str, ...]:
    """Any other file stands as its folder, which can be imported as a namespace package."""
    paths = (p if p.endswith(_IMPORTABLE) else p[: p.rfind("/") + 1] for p in files.names)
    return tuple(filter(None, dict.fromkeys(paths)))


def read_code(files: DistributionFiles, path: str) -> ModuleCode:
    source = files.parse(path, lambda f: f.read(0, f.size) if f.size <= MAX_SOURCE_BYTES else None)
    if source is None:
        return ModuleCode(unparsed=f"it is past the limit of {MAX_SOURCE_BYTES >> 20} MB")
    return parse_code(source)


def parse_code(source: bytes) -> ModuleCode:
    try:
        return _code_of(decode_source(source))
    except (RecursionError, MemoryError):
        return ModuleCode(unparsed="it is nested too deeply")
    except (SyntaxError, ValueError, LookupError):
        return ModuleCode(unparsed="it is not Python that pinguard can parse")


def _code_of(text: str) -> ModuleCode:
    tree = parse_outline(text)
    offers = Offers(tree)
    if offers.copying_lines:
        lines = enumerate(text.split("\n"), 1)
        text = "\n".join(line for number, line in lines if number not in offers.copying_lines)
    rebound = dict.fromkeys(declared_global(text), "")
    aliases = offers.aliases | rebound
    assigns, effects = attributes_set(text, aliases)
    effects |= side_effects_in(text, aliases)
    if offers.is_open:
        effects |= SideEffect.OWN_NAMES
    elif offers.is_lazy:
        effects &= ~SideEffect.OTHER_NAMES  # It keeps what it has looked up.
    if effects & (SideEffect.MODULES | SideEffect.SYS_PATH):
        offers.strings.update(quoted_names(text))
    constants = offers.constants()
    if effects & SideEffect.OWN_NAMES:  # What is copied into `globals()` is public names.
        constants = {name: value for name, value in constants.items() if name.startswith("__")}
    needs = NeedsReader(aliases, {k: v for k, v in constants.items() if k not in rebound})
    actions = needs.block(tree.body)
    names = offers.names | rebound
    return ModuleCode(
        actions,
        names,
        frozenset(offers.strings),
        tuple(sorted(set(offers.star_imports))),
        tuple(needs.conditional),
        frozenset(assigns),
        effects,
        offers.is_lazy,
        frozenset(offers.deleted),
    )
