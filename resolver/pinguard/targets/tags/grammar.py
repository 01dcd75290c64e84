"""An image that the catalogue has, as each parser of tags receives it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pinguard.model.target import Target
from pinguard.targets.described.distros import parse_release
from pinguard.targets.described.notes import add_note
from pinguard.targets.described.releases import UncoveredError
from pinguard.targets.described.system import minimal_system

TAG = "the tag"


class CatalogueImage(NamedTuple):
    name: str
    """As the user wrote it."""
    repository: str
    """Without a registry or mirror: `library/python`."""
    tag: str
    digest: str | None
    arch: str
    facts: Mapping[str, Any]
    """Its entry under `repository` in data/images.toml."""

    def match_tag(self, pattern: str) -> re.Match[str]:
        if match := re.fullmatch(pattern, self.tag, re.ASCII):
            return match
        repository = self.repository.removeprefix("library/")
        raise UncoveredError(
            f"{self.tag!r} does not read as a tag of {repository}, such as {self.facts['example']}"
        )

    def system(self, distro: str, origin: str = TAG) -> Target:
        return minimal_system(self.name, parse_release(distro), self.arch, origin)

    def note_floating(self, target: Target, meaning: str, instead: str) -> Target:
        if self.digest:
            note = f"the tag floats, so this digest may be of an older image than {meaning}"
        else:
            note = f"the tag floats, and is taken to mean {meaning}"
        return add_note(target, f"{note}; write {instead} to settle it")
