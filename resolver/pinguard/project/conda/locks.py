"""conda-lock.yml and pixi.lock: for each platform, the files of conda's packages and of wheels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.markers import Marker

from pinguard.model.build import Step
from pinguard.model.conda import SUBDIRS, CondaSpec, CondaStep
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.project.archives import read_link
from pinguard.project.reading import Reading, choose, merge, unchecked
from pinguard.project.spec_syntax import DirectUrl, leading_name, local_path
from pinguard.project.view import View
from pinguard.project.yaml_document import YamlNode

NEWEST_PIXI_LOCK = 7

ON_SUBDIR = {subdir: Marker(f"platform_machine == '{arch}'") for arch, subdir in SUBDIRS.items()}


def read_conda_lock(root: YamlNode, view: View, groups: Sequence[str]) -> tuple[CondaStep, Reading]:
    if root["version"].text() not in ("", "1"):
        raise root["version"].error("only the format 1 of conda-lock is read", "upgrade pinguard")
    packages = [(each["category"].text() or "main", each) for each in root["package"]]
    # `conda-lock install` takes `dev` as well, unless it is told not to.
    known = {category for category, _ in packages}
    chosen = {"main", *(choose("category", groups, known, root.source) if groups else ["dev"])}
    entries = (
        (each["platform"].text(), each["manager"].text() == "conda", each["url"], each["name"])
        for category, each in packages
        if category.lower().replace("_", "-") in chosen
    )
    return _locked(entries, root, view)


def read_pixi_lock(root: YamlNode, view: View, environment: str) -> tuple[CondaStep, Reading]:
    version = root["version"].text()
    if not version:
        raise root.error("it has no `version`, so it is not a lock of pixi's", "run `pixi lock`")
    if version not in map(str, range(4, NEWEST_PIXI_LOCK + 1)):
        problem = f"only the formats 4 to {NEWEST_PIXI_LOCK} of pixi.lock are read"
        raise root["version"].error(problem, "run `pixi lock`, or upgrade pinguard")
    if not root["environments"][environment]:
        raise root["environments"].error(
            f"it has no environment {environment!r}", "run `pixi lock`"
        )
    return _locked(_pixi_entries(root, environment), root, view)


Entry = tuple[str, bool, YamlNode, YamlNode]
"""The platform, whether it is conda's, its URL or path, and its name."""


def _pixi_entries(root: YamlNode, environment: str) -> Iterator[Entry]:
    places = ((p["pypi"] or p["url"] or p["path"], p["name"]) for p in root["packages"])
    names = {place.text(): name for place, name in places}
    subdirs = {each["name"].text(): each["subdir"].text() for each in root["platforms"]}
    seen = set()
    for platform, packages in root["environments"][environment]["packages"].fields.items():
        # Several platforms may share a subdir, and differ in their virtual packages.
        if (subdir := subdirs.get(platform) or platform) in ON_SUBDIR and subdir not in seen:
            seen.add(subdir)
            for each in packages:
                place = each["pypi"] or each["conda"] or each["conda_source"]
                yield subdir, not each["pypi"], place, names.get(place.text(), each["name"])


def _locked(entries: Iterable[Entry], root: YamlNode, view: View) -> tuple[CondaStep, Reading]:
    specs, wheels = [], []
    for subdir, is_conda, place, name in entries:
        if not place.text():
            raise place.error("a package has no URL")
        if is_conda:
            spec = CondaSpec(place.text(), place.source, subdir)
            if spec.is_file:
                specs.append(spec)
            else:
                reason = f"{place.text()} is built from source"
                wheels.append(unchecked(reason, place.source))
        elif subdir in ON_SUBDIR:
            wheels.append(_wheel(place, name.text(), subdir, view))
    source = Source(root.source.path)
    if not any(spec.subdir in ON_SUBDIR for spec in specs):
        raise PinguardError("it locks no conda package for Linux", source=source)
    first = Reading(Step(source=source, no_deps=True))
    return CondaStep(tuple(specs), source), merge(first, *wheels)


def _wheel(place: YamlNode, name: str, subdir: str, view: View) -> Reading:
    location = local_path(place.text().removeprefix("direct+"))
    link = DirectUrl(location, leading_name(name), marker=ON_SUBDIR[subdir])
    if link.is_folder:
        return Reading(Step(projects=tuple(filter(None, [leading_name(name)]))))
    reading = read_link(link, place.source, view)
    lines = tuple(replace(line, locked=True) for line in reading.step.demands)
    return replace(reading, step=Step(demands=lines))
