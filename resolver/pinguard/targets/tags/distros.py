"""The distributions' own images."""

import re

from pinguard.model.target import Target
from pinguard.targets.described.remarks import doubt_unlisted
from pinguard.targets.os_packages.debian import add_base
from pinguard.targets.tags.grammar import Image


def plain_distro(image: Image) -> Target:
    release = image.read(r"([a-z]+|\d+(?:\.\d+)*)(?:-\d{8}(?:\.\d)?)?(?:-slim|-minimal)?")[1]
    floating = image.facts.get("floating", {}).get(release)
    name, number = image.repository.partition("/")[2], floating or release
    target = image.system(image.facts["distro"] + number if number[0].isdigit() else number)
    return image.floats(target, f"{name} {number}", f"{name}:{number}") if floating else target


def red_hat_base(image: Image) -> Target:
    """Its release stands in the repository's name."""
    return image.system(re.findall(r"ubi\d+", image.repository)[0])


def buildpack_deps(image: Image) -> Target:
    suite, part = image.read(r"([a-z]+|\d\d\.\d\d)(-curl|-scm)?").groups()
    target = doubt_unlisted(image.system(f"ubuntu{suite}" if suite[0].isdigit() else suite))
    return target if part else add_base(target, "buildpack-deps")
