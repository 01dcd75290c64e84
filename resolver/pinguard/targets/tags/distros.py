"""The distributions' own images."""

import re

from pinguard.model.target import Target
from pinguard.targets.described.notes import mark_incomplete
from pinguard.targets.os_packages.debian import add_base
from pinguard.targets.tags.grammar import CatalogueImage


def plain_distro(image: CatalogueImage) -> Target:
    release = image.match_tag(r"([a-z]+|\d+(?:\.\d+)*)(?:-\d{8}(?:\.\d)?)?(?:-slim|-minimal)?")[1]
    floating = image.facts.get("floating", {}).get(release)
    name, number = image.repository.partition("/")[2], floating or release
    target = image.system(image.facts["distro"] + number if number[0].isdigit() else number)
    return (
        image.note_floating(target, f"{name} {number}", f"{name}:{number}") if floating else target
    )


def red_hat_base(image: CatalogueImage) -> Target:
    """The release is in the repository's name."""
    return image.system(re.findall(r"ubi\d+", image.repository)[0])


def buildpack_deps(image: CatalogueImage) -> Target:
    suite, part = image.match_tag(r"([a-z]+|\d\d\.\d\d)(-curl|-scm)?").groups()
    target = mark_incomplete(image.system(f"ubuntu{suite}" if suite[0].isdigit() else suite))
    return target if part else add_base(target, "buildpack-deps")
