"""What a build asks of conda, and the packages that this gives."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import unquote

from pinguard.model.errors import UnreachableError
from pinguard.model.source import Source

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}

_FILE = re.compile(r"(?:.*/)?([^/]+)-([^-/]+)-[^-/]+\.(?:conda|tar\.bz2)")
_SPEC = re.compile(r"([^\s=<>!~\[]*)\s*(?:(?:==?|~=)?\s*(\d+(?:\.\d+)*)(?:\.?\*)?(?=$|[\s=]))?")


class CondaSpec(NamedTuple):
    text: str
    """A match spec, or the place of a package's file."""
    source: Source | None = None
    subdir: str | None = None
    """The one platform for which it holds."""

    @property
    def is_file(self) -> bool:
        return bool(_FILE.fullmatch(self.text))

    @property
    def name(self) -> str:
        return self._parts[0].lower()

    @property
    def version(self) -> str | None:
        """As far as it fixes one: `2.4` for `pytorch=2.4.*`, and None for a range."""
        return self._parts[1]

    @property
    def _parts(self) -> tuple[str, str | None]:
        found = _FILE.fullmatch(unquote(self.text)) or _SPEC.match(self.text.rpartition("::")[2])
        assert found, "the second pattern matches any text"
        return found[1], found[2]


@dataclass(frozen=True)
class CondaSettings:
    """What a .condarc says about channels."""

    channels: tuple[str, ...] | None = field(default=None, repr=False)
    strict: bool | None = None
    """A package comes only from the first channel that has its name."""
    alias: str | None = field(default=None, repr=False)
    defaults: tuple[str, ...] | None = field(default=None, repr=False)
    mirrors: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The URLs of single channels. The last for a name counts."""

    def __or__(self, over: "CondaSettings") -> "CondaSettings":
        given = {name: value for name, value in vars(over).items() if value is not None}
        return replace(replace(self, **given), mirrors=self.mirrors + over.mirrors)


@dataclass(frozen=True)
class CondaStep:
    """One call of conda, mamba or pixi."""

    specs: tuple[CondaSpec, ...] = field(repr=False)
    source: Source | None = None
    settings: CondaSettings = field(default_factory=CondaSettings)
    creates: bool = True
    """The environment holds nothing before it."""
    cuda: str | None = ""
    """The `__cuda` that the solver sees, if any. None where that is the target's own driver."""
    adds_pip: bool = True
    """conda and mamba install pip with Python. pixi does not."""
    library_path: str | None = None
    """The LD_LIBRARY_PATH that activating the environment sets."""
    unknown: str | None = None
    """Why it cannot be solved, whatever the channels hold."""

    @property
    def is_locked(self) -> bool:
        return all(spec.is_file for spec in self.specs)

    def specs_for(self, arch: str) -> list[CondaSpec]:
        return [spec for spec in self.specs if spec.subdir in (None, SUBDIRS.get(arch))]


class CondaPackage(NamedTuple):
    name: str
    version: str
    depends: tuple[str, ...]
    """Only the names."""
    paths: tuple[str, ...]
    """Its shared objects, its nvcc and its `.dist-info` folders, relative to the prefix."""
    modules: tuple[str, ...]
    """The top-level ones."""


@dataclass(frozen=True)
class CondaEnvironment:
    steps: tuple[CondaStep, ...]
    packages: tuple[CondaPackage, ...] | None = field(default=None, repr=False)
    """None unless it has been solved."""
    notes: tuple[str, ...] = ()
    outage: UnreachableError | None = field(default=None, compare=False)
