"""The distributions' own images, the official `python` images, and uv's, which build on them."""

import re
from collections.abc import Iterable

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Target
from pinguard.targets.described.files import add_libraries, add_unsure
from pinguard.targets.described.notes import mark_incomplete, set_env
from pinguard.targets.described.pythons import install_python
from pinguard.targets.described.releases import UncoveredError
from pinguard.targets.os_packages.debian import add_base
from pinguard.targets.tags.grammar import TAG, CatalogueImage

_RELEASE = r"3(?:\.\d{1,2}(?:\.\d{1,2}(?:(?:a|b|rc)\d)?)?)?"
_SYSTEM = r"alpine(?:3\.\d+)?|[a-z]+"


def plain_distro(image: CatalogueImage) -> Target:
    release = image.match_tag(r"([a-z]+|\d+(?:\.\d+)*)(?:-\d{8}(?:\.\d)?)?(?:-slim|-minimal)?")[1]
    floating = image.facts.get("floating", {}).get(release)
    name, number = image.repository.partition("/")[2], floating or release
    target = image.system(image.facts["distro"] + number if number[0].isdigit() else number)
    if floating:
        return image.note_floating(target, f"{name} {number}", f"{name}:{number}")
    return target


def red_hat_base(image: CatalogueImage) -> Target:
    """The release is in the repository's name."""
    return image.system(re.findall(r"ubi\d+", image.repository)[0])


def buildpack_deps(image: CatalogueImage) -> Target:
    suite, part = image.match_tag(r"([a-z]+|\d\d\.\d\d)(-curl|-scm)?").groups()
    target = mark_incomplete(image.system(f"ubuntu{suite}" if suite[0].isdigit() else suite))
    return target if part else add_base(target, "buildpack-deps")


def official_python(image: CatalogueImage) -> Target:
    pattern = rf"(?:latest|({_RELEASE})(?:-rc)?)?(?:(?:^|-)(slim))?(?:(?:^|-)({_SYSTEM}))?"
    release, slim, system = image.match_tag(pattern).groups()
    return _python_image(image, release, system, slim=bool(slim))


def uv_python(image: CatalogueImage) -> Target:
    pattern = rf"(?:\d+\.\d+(?:\.\d+)?-)?python({_RELEASE})(?:-rc)?-({_SYSTEM})(-slim)?"
    release, system, slim = image.match_tag(pattern).groups()
    return _python_image(image, release, system, slim=bool(slim))


def _python_image(
    image: CatalogueImage, release: str | None, system: str | None, *, slim: bool
) -> Target:
    facts = table("images")["python"]
    version = Version(release if release and "." in release else facts["latest"])
    distro = facts["alpine"] if system == "alpine" else system or _default_suite(version)
    target = image.system(distro, TAG if distro == system else "the catalogue")
    if target.libc.family == "musl":
        target = add_libraries(target, table("os-packages")["python-alpine"].split())
    elif target.distro is None or target.distro.name != "debian":
        raise UncoveredError(f"the python images are built on Debian and Alpine, not on {distro}")
    elif slim:
        target = _add_expat(add_base(target, "python-slim"), image, version, distro)
    else:
        target = mark_incomplete(add_base(add_base(target, "python-slim"), "buildpack-deps"))
    target = install_python(target, version, "docker", TAG)
    target = set_env(target, {"PYTHON_VERSION": str(version)})

    rebuilt = len(version.release) < 3 and version >= Version(facts["maintained"])
    if rebuilt and (distro != system or str(version) != release):
        fixed = f"{version}{'-slim' if slim else ''}-{distro}"
        return image.note_floating(target, f"Python {version} on {distro}", f"python:{fixed}")
    return target


def _default_suite(version: Version) -> str:
    suites = table("images")["python"]["suites"]
    reached = [suite for suite, firsts in suites.items() if _has_reached(version, firsts)]
    if not reached:
        raise UncoveredError(f"the catalogue does not know what Python {version} was built on")
    # Prefer a suite that lists this minor: a newer minor was never built on an old suite.
    own = [s for s in reached if any(Version(first).minor == version.minor for first in suites[s])]
    return str((own or reached)[-1])


def _has_reached(version: Version, firsts: Iterable[str]) -> bool:
    """`firsts` holds, for each minor, the first release that had some change. Has this one?"""
    patches = {first.minor: first.micro for first in map(Version, firsts)}
    if version.minor not in patches:
        return version.minor > max(patches)
    return len(version.release) < 3 or version.micro >= patches[version.minor]


def _add_expat(target: Target, image: CatalogueImage, version: Version, suite: str) -> Target:
    expat = table("images")["python"]["expat"]
    if suite in expat["suites-with"] or not _has_reached(version, expat["first-without"]):
        return add_libraries(target, [expat["soname"]])
    if image.digest:
        return add_unsure(target, [expat["soname"]], "older builds of this tag have it")
    return target
