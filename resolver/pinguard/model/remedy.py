"""What would fix a finding, as data. `str()` gives the words that every report uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.build import RequirementLine
from pinguard.model.source import Source


@dataclass(frozen=True)
class MoveRelease:
    """A constraint under which the installer takes `version`, which does not fail."""

    name: NormalizedName
    specifier: str
    version: Version
    unchecked: tuple[NormalizedName, ...] = ()
    """What comes along with the move and could not be checked, such as an sdist."""
    path: str | None = None
    """The constraint file that would hold it."""

    def __str__(self) -> str:
        state = f"not checked: {', '.join(self.unchecked)}" if self.unchecked else "checked"
        return f"{self.name}{self.specifier}, which gives {self.version} ({state})"

    def as_fix(self) -> "Fix":
        words = f"pin {self.name}{self.specifier}, which gives {self.version}"
        return Fix(words, Source(self.path) if self.path else None, automatic=True)


@dataclass(frozen=True)
class ChangeLine:
    """The user's own `==`, URL or lock entry keeps the failing release in place."""

    line: RequirementLine = field(repr=False)

    def __str__(self) -> str:
        wanted = self.line.requirement
        where = f" at {self.line.source}" if self.line.source else ""
        if self.line.locked:
            return f"lock another release of {wanted.name}{where}"
        if wanted.url:
            return f"name another file for {wanted.name}{where}"
        return f"change {wanted.name}{wanted.specifier}{where}"


@dataclass(frozen=True)
class AddRequirement:
    name: str
    replaces: str | None = None

    def __str__(self) -> str:
        if self.replaces:
            return f"use {self.name} in its place"
        return f"add {self.name} to the requirements"


@dataclass(frozen=True)
class AddOsPackages:
    command: str
    """`apt-get install -y`."""
    packages: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join((self.command, *self.packages))


@dataclass(frozen=True)
class SetVariable:
    name: str
    value: str
    """As it is written in a Dockerfile."""
    comment: str = ""

    def __str__(self) -> str:
        return f"ENV {self.name}={self.value} {self.comment}".rstrip()


@dataclass(frozen=True)
class UseImage:
    image: str | None
    needs: str | None = None
    """`CUDA 13`. If it is set, `image` is only an example."""
    comment: str | None = None

    def __str__(self) -> str:
        if self.needs:
            example = f", such as {self.image}" if self.image else ""
            return f"use an image with {self.needs}{example}"
        return f"use {self.image}" + (f", {self.comment}" if self.comment else "")


@dataclass(frozen=True)
class Advice:
    """Only a person can act on it."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Combined:
    parts: tuple["Remedy", ...]
    all_needed: bool

    def __str__(self) -> str:
        return ("; " if self.all_needed else ", or ").join(map(str, self.parts))


Remedy = (
    MoveRelease
    | ChangeLine
    | AddRequirement
    | AddOsPackages
    | SetVariable
    | UseImage
    | Advice
    | Combined
)


@dataclass(frozen=True)
class Replacement:
    """Whole lines of a file, from `start` to before `end`, and the text that takes their place."""

    path: str
    start: int
    end: int
    text: str = field(repr=False)


@dataclass(frozen=True)
class Fix:
    """A remedy in its place: the build was checked again with it, and the failure was gone."""

    description: str
    source: Source | None = None
    command: str | None = None
    """To run after the edit, or in its place."""
    replacements: tuple[Replacement, ...] = ()
    automatic: bool = False
    """`pinguard fix` can make it."""
    obstacle: str | None = None
    """Why it cannot, if the user would expect it to."""

    def __str__(self) -> str:
        where = f"{self.source}, " if self.source else ""
        is_named = not self.command or self.command in self.description
        joint = ", then run" if self.replacements else " with"
        then = "" if is_named else f"{joint} `{self.command}`"
        by_hand = f"; by hand, since {self.obstacle}" if self.obstacle else ""
        return f"{self.description}{then} ({where}checked){by_hand}"


def combine(parts: Iterable[Remedy | None], *, all_needed: bool) -> Remedy | None:
    given = tuple(filter(None, parts))
    return Combined(given, all_needed) if len(given) > 1 else next(iter(given), None)
