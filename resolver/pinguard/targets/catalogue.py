"""Describe an image from its name, from its configuration, or from facts that the user states."""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

from packaging.version import Version

from pinguard.data import table
from pinguard.model.build import PythonChoice
from pinguard.model.config import ImageFacts
from pinguard.model.errors import PinguardError
from pinguard.model.target import Target
from pinguard.model.text import closest
from pinguard.targets.described.notes import add_note, outdated
from pinguard.targets.described.packages import preinstall_like
from pinguard.targets.described.pythons import choose_python
from pinguard.targets.described.releases import UncoveredError, is_after
from pinguard.targets.linux import parse_arch
from pinguard.targets.reference import Reference, parse_reference
from pinguard.targets.tags import nvidia, official, rocm
from pinguard.targets.tags.grammar import CatalogueImage

_DEFAULT_ARCH = "x86_64"
_GRAMMARS: dict[str, Callable[[CatalogueImage], Target]] = {
    "buildpack-deps": official.buildpack_deps,
    "cuda": nvidia.cuda_image,
    "distro": official.plain_distro,
    "ngc": nvidia.ngc_image,
    "python": official.official_python,
    "pytorch": nvidia.pytorch_image,
    "rocm-dev": rocm.rocm_dev_image,
    "rocm-pytorch": rocm.rocm_pytorch_image,
    "ubi": official.red_hat_base,
    "uv": official.uv_python,
}


class UnknownImageError(PinguardError):
    def __init__(
        self, image: str, cause: str, *, suspect: bool = False, closest: Target | None = None
    ) -> None:
        self.reason = cause
        self.suspect = suspect
        """It is so like a known image that it may be misspelt."""
        self.closest = closest
        """What the catalogue takes it to mean, should its registry not answer."""
        super().__init__(
            f"unknown image {image}: {cause}",
            hint=f"read it with `pinguard snapshot {image} -o image.json` and pass `--snapshot "
            "image.json`, name a known image that is like it with `--image`, or state its facts "
            "under `images` in the configuration",
        )


def describe(
    image: str, *, arch: str | None, python: PythonChoice, facts: Sequence[ImageFacts] = ()
) -> Target:
    machine = parse_arch(arch) or _DEFAULT_ARCH
    stated = facts_for(image, facts)
    try:
        target = _from_facts(image, machine, stated) if stated else _from_name(image, machine)
    except UncoveredError as error:
        if stated:
            message = f"cannot use the facts for {stated.pattern}: {error}"
            raise PinguardError(message, source=stated.source) from None
        raise UnknownImageError(image, str(error), suspect=True) from None
    return choose_python(target, python)


def describe_config(
    name: str,
    env: Mapping[str, str],
    history: Sequence[str],
    labels: Mapping[str, str],
    *,
    arch: str | None,
    python: PythonChoice,
) -> Target:
    """`history` holds the `created_by` text of each of the image's steps, oldest first."""
    # Imported late: an image that the catalogue has does not need it.
    from pinguard.targets.described.unlisted import read_config_blob

    try:
        target = read_config_blob(name, env, history, labels, parse_arch(arch) or _DEFAULT_ARCH)
    except UncoveredError as error:
        raise UnknownImageError(name, str(error)) from None
    try:
        _from_name(name, target.arch)
    except UnknownImageError as unknown:
        # A configuration seldom names Python packages.
        target = preinstall_like(target, unknown.closest) if unknown.closest else target
    reference = parse_reference(name)
    if reference.tag in table("images")["floating"] and not reference.digest:
        target = add_note(target, "the tag floats, and is read as its registry has it today")
    return choose_python(target, python)


def assume(image: str, why: PinguardError, *, arch: str | None, python: PythonChoice) -> Target:
    """An image of which nothing is known."""
    from pinguard.targets.described.unlisted import describe_unseen

    return choose_python(describe_unseen(image, parse_arch(arch) or _DEFAULT_ARCH, why), python)


def facts_for(image: str, facts: Sequence[ImageFacts]) -> ImageFacts | None:
    """The first entry that fits. A pattern without a tag or digest fits any."""
    tagged = image.partition("@")[0]
    folder, slash, last = tagged.rpartition("/")
    names = (image, tagged, folder + slash + last.partition(":")[0])
    return next((f for f in facts if any(fnmatchcase(name, f.pattern) for name in names)), None)


def _from_facts(image: str, arch: str, facts: ImageFacts) -> Target:
    from pinguard.targets.described.unlisted import describe_stated

    try:
        like = _from_name(facts.like, arch) if facts.like else None
    except UnknownImageError as error:
        if not (like := error.closest):
            raise UncoveredError(error.reason) from None
    return describe_stated(image, arch, facts, like)


def _from_name(name: str, arch: str) -> Target:
    reference = parse_reference(name)
    facts = table("images")
    *prefix, last = reference.host, *reference.repository.split("/")
    path = "/".join(prefix)
    is_hub = path in facts["hubs"] or any(fnmatchcase(path, each) for each in facts["proxies"])
    # A host stands for the first part where there is no other: registry.access.redhat.com/ubi9.
    repository, place = f"{prefix[-1]}/{last}", "/".join(prefix[:-1] or prefix)
    if is_hub:
        repository, place = f"library/{last}", path
    elif place in facts["hubs"] and prefix[-1] in facts["machines"]:
        repository, arch = f"library/{last}", facts["machines"][prefix[-1]]
    if reference.digest and ":" not in name.partition("@")[0].rpartition("/")[2]:
        raise UnknownImageError(name, "a digest alone does not say which release it is")
    target = _from_tag(name, repository, reference, arch)
    if place in (*facts["hubs"], *facts["registries"]):
        return target
    return add_note(target, f"it is taken to be a mirror of {repository}")


def _from_tag(name: str, repository: str, reference: Reference, arch: str) -> Target:
    facts, tag = table("images"), reference.tag
    known = facts["repository"]
    entry = next((entry for key, entry in known.items() if fnmatchcase(repository, key)), None)
    cause = age = None
    if entry:
        number = re.match(r"(?:rocm)?(\d{1,4}(?:\.\d{1,4})?)", tag, re.ASCII)
        if number and is_after(Version(number[1]), entry.get("through")):
            age = outdated(entry["through"])
        try:
            image = CatalogueImage(name, repository, tag, reference.digest, arch, entry)
            target = _GRAMMARS[entry["grammar"]](image)
            return add_note(target, age) if age else target
        except UncoveredError as error:
            cause = age or str(error)
    # Imported late: most images do not need it.
    from pinguard.targets.tags.families import describe_family, examples, find_family

    if family := find_family(repository, tag):
        target = describe_family(name, arch, family, _from_name)
        if family.needs_registry:
            raise UnknownImageError(name, "only its registry knows what it holds", closest=target)
        return target
    example = entry["example"] if entry else examples().get(repository)
    if example is None:
        meant = _did_you_mean(repository, known | examples())
        raise UnknownImageError(name, f"the catalogue does not have it{meant}", suspect=bool(meant))
    fixed = f"{repository.removeprefix('library/')}:{example}"
    if tag in facts["floating"]:
        raise UnknownImageError(name, f"the tag {tag} floats, and names no release as {fixed} does")
    # Only a grammar covers all the tags of its repository.
    suspect = bool(entry and not age)
    raise UnknownImageError(name, cause or f"its tag does not read like {fixed}", suspect=suspect)


def _did_you_mean(repository: str, known: Mapping[str, object]) -> str:
    plain = [key.removeprefix("library/") for key in known if "*" not in key]
    meant = closest(repository.removeprefix("library/"), plain, cutoff=0.85)
    return f" (did you mean {meant}?)" if meant else ""
