"""A wheel or an sdist that is given by its path or URL."""

import os
import re
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from pinguard.model.build import GitRequirement, RequirementLine, Step
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line
from pinguard.project.conditions import condition
from pinguard.project.reading import Reading, unchecked
from pinguard.project.spec_syntax import DirectUrl, is_url, plain_requirement, validated
from pinguard.project.view import View

_DOWNLOAD = re.compile(r"https?://", re.IGNORECASE)


def read_link(link: DirectUrl, source: Source | None, view: View) -> Reading:
    """A wheel or an sdist becomes a requirement; any other source is left unchecked."""
    if not condition(link.marker):
        return Reading()
    name = _distribution_in(link, source)
    url = link.location
    if not is_url(url):
        path = view.find(url)
        if path is None:
            return view.missing(url, source, name or link.name)
        url = Path(os.path.abspath(path)).as_uri()
        url += f"#sha256={link.sha256}" if link.sha256 else ""
    elif not _DOWNLOAD.match(url):
        reading = unchecked(f"built from version control: {url}", source, link.name)
        wanted = GitRequirement(url, link.extras, link.marker, reading.gaps[0])
        is_git = url.lower().startswith("git+")
        return replace(reading, step=Step(git_requirements=(wanted,))) if is_git else reading
    url = url.replace(" ", "%20")
    if name is None:
        return unchecked(f"built from a source archive: {link.location}", source, link.name)
    requirement = plain_requirement(name, source)
    requirement.url, requirement.extras, requirement.marker = url, set(link.extras), link.marker
    hashes = frozenset(re.findall(r"[#&]sha256=(\w+)", url.lower()))
    return Reading.of(RequirementLine(validated(requirement, source), source, hashes=hashes))


def _distribution_in(link: DirectUrl, source: Source | None) -> str | None:
    is_wheel = link.filename.endswith(".whl")
    try:
        name = (parse_wheel_filename if is_wheel else parse_sdist_filename)(link.filename)[0]
    except ValueError as error:
        if is_wheel and is_url(link.location):
            raise PinguardError(one_line(str(error)), source=source) from error
        return None
    if link.name is None or canonicalize_name(link.name) == name:
        return name
    if is_wheel:
        raise PinguardError(one_line(f"{link.filename} is no wheel of {link.name}"), source=source)
    return None
