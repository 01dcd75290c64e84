"""What the walk over a package's Python files says about its libraries."""

from collections.abc import Iterable, Iterator

from packaging.utils import NormalizedName

from pinguard.facts.table import MODULE_CODE
from pinguard.model.distribution import Distribution
from pinguard.model.finding import Verdict
from pinguard.model.module import Action, ImportStatement, ModuleCode, TryBlock
from pinguard.model.sonames import is_driver
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.loading.package_rules import RuleLibrary
from pinguard.verdict.python.result import is_caught
from pinguard.verdict.python.walk import walk

_OPENS = ("ctypes.CDLL", "ctypes.PyDLL", "ctypes.cdll.LoadLibrary")
_FINDS = "ctypes.util.find_library"


def reached_extensions(environment: Environment, facts: Facts, subject: Distribution) -> set[str]:
    """The members whose failure to load ends an import."""
    result, found = walk(environment, facts), set()
    for module in result.modules.values():
        if module.is_extension and module.distribution == subject.name:
            start = next(iter(result.chain(module.name)), module).path
            # Which file of a namespace package the walk starts at is only a guess.
            is_guess = "/" in start and "/__init__." not in start and not environment.imports
            if not (is_guess or is_caught("ImportError", module.catches)):
                found.add(module.path)
    return found


@cached
def opened_by_ctypes(
    environment: Environment, facts: Facts
) -> dict[NormalizedName, list[RuleLibrary]]:
    """For each package, the libraries that its import certainly opens by a literal name."""
    result = walk(environment, facts)
    calls = [c for c in result.calls if c.name in (*_OPENS, _FINDS) and c.arguments]
    opening = {(call.module, call.line) for call in calls if call.name in _OPENS}
    found: dict[NormalizedName, list[RuleLibrary]] = {}
    for call in calls:
        name, module = call.arguments[0], result.modules[call.module]
        if not isinstance(name, str) or not name or "/" in name:
            continue
        patterns: tuple[str, ...] = (name,)
        guarded = is_caught("OSError", call.catches)
        if call.name == _FINDS:
            # It gives None and raises nothing, so it counts only where that is opened at once.
            patterns = (f"lib{name}.so", f"lib{name}.*")
            guarded = bool(call.catches) or (call.module, call.line) not in opening
        if not guarded and not is_driver(patterns[0]):
            reason = f"{module.path}:{call.line} runs on import"
            library = RuleLibrary(patterns, Verdict.FAIL, reason)
            found.setdefault(module.distribution, []).append(library)
    return found


@cached
def loaded_by_imports(
    environment: Environment, facts: Facts, subject: Distribution, before: str | None
) -> frozenset[str]:
    """What the packages that it imports link, as far as they load `before` one of its members."""
    modules = walk(environment, facts).modules
    earlier = []
    for module in modules.values():
        if (module.distribution, module.path) == (subject.name, before):
            break
        earlier.append(module)
    own = [(subject, m.path) for m in earlier if m.distribution == subject.name and m.path]
    codes = facts.read(MODULE_CODE, [file for file in own if file[1].endswith(".py")])
    bit = 1 << environment.target.python.version.minor
    names = {n for c in codes if isinstance(c, ModuleCode) for n in _imported(c.actions, bit)}
    others = {m.distribution for m in earlier if m.name in names} - {subject.name}
    libraries = (e for name in others for e in environment.distributions[name].libraries.values())
    return frozenset(name for elf in libraries for name in getattr(elf, "needed", ()))


def _imported(actions: Iterable[Action], bit: int) -> Iterator[str]:
    for action in actions:
        if isinstance(action, TryBlock) and action.minors & bit:
            yield from _imported(action.body, bit)
        elif isinstance(action, ImportStatement) and action.minors & bit:
            yield action.module.partition(".")[0]
