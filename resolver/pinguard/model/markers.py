"""Markers and `Requires-Python`, for the target's Python and not the host's."""

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from pinguard.model.target import Target

# Images carry late patch releases, and packages exclude only early ones.
_UNKNOWN_PATCH = 99


class Markers:
    def __init__(self, target: Target) -> None:
        release = (*target.python.version.release, _UNKNOWN_PATCH)[:3]
        self.python = Version(".".join(map(str, release)))
        self._values = {
            "implementation_name": "cpython",
            "implementation_version": str(self.python),
            "os_name": "posix",
            "platform_machine": target.arch,
            "platform_python_implementation": "CPython",
            "platform_release": "6.0.0",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": str(self.python),
            "python_version": target.python.minor,
            "sys_platform": "linux",
        }
        self._known: dict[tuple[str, str], bool] = {}

    def applies(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        marker = requirement.marker
        if marker is None:
            return True
        text = str(marker)
        for extra in ("", *extras):
            if (text, extra) not in self._known:
                try:
                    is_true = marker.evaluate({**self._values, "extra": extra})
                except (ValueError, KeyError):  # A comparison or a name that has no meaning.
                    is_true = False
                self._known[text, extra] = is_true
            if self._known[text, extra]:
                return True
        return False

    def supports(self, requires_python: SpecifierSet | None, *, caps: bool) -> bool:
        """Without `caps`, only a Python that is too old is refused."""
        return all(
            bound.contains(self.python, prereleases=True) or not (caps or self._is_below(bound))
            for bound in requires_python or ()
        )

    def _is_below(self, bound: Specifier) -> bool:
        is_floor = bound.operator in (">", ">=", "==", "~=")
        return is_floor and self.python <= Version(bound.version.removesuffix(".*"))
