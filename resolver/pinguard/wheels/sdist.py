"""What an sdist says about its dependencies, without building it."""

import re
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import tomli
from packaging.utils import canonicalize_name

from pinguard.facts.metadata import RawMetadata, egg_requirements, read_fields, with_marker
from pinguard.model.artifact import Artifact, Stub
from pinguard.model.text import one_line
from pinguard.net.urls import without_secrets
from pinguard.wheels.metadata import MAX_METADATA, contradiction
from pinguard.wheels.ranges import RangeFile
from pinguard.wheels.tar_stream import GrowingRanges, tar_members
from pinguard.wheels.zip.archive import Archive

MAX_FURTHER_BYTES = 16 << 20
"""How much more is fetched in search of requires.txt, once PKG-INFO has been read."""
LARGEST_STUB = 256 << 10
"""A smaller sdist is always searched for its pyproject.toml, which shows whether it is a stub."""

_WANTED = re.compile(
    r"(?:\./)?[^/]+/(?:(?P<top>PKG-INFO|pyproject\.toml)"
    r"|(?:[^/]+/){0,2}(?P<egg>[^/]+)\.egg-info/requires\.txt)"
)


def read_sdist(file: RangeFile, artifact: Artifact, check_hash: Callable[[], None]) -> RawMetadata:
    search = _search_zip if artifact.filename.lower().endswith(".zip") else _search_tar
    found = search(file, artifact)
    if contradiction(RawMetadata.of(read_fields(found.get("PKG-INFO", b""))), artifact):
        check_hash()
    # Only a build would confirm the name inside, so take the file's.
    stub = _stub(found.get("pyproject.toml", b""))
    return _conclude(found)._replace(name=artifact.name, version=str(artifact.version), stub=stub)


def _stub(pyproject: bytes) -> Stub | None:
    try:
        document = tomli.loads(pyproject.decode())
        if document["build-system"]["build-backend"] != "wheel_stub.buildapi":
            return None
        settings = document["tool"]["wheel_stub"]
        settings = settings | settings.get("extra", {})
        return Stub(
            one_line(without_secrets(settings["index_url"])), bool(settings.get("stub_only"))
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _role(path: str, artifact: Artifact) -> str | None:
    match = _WANTED.fullmatch(path)
    if match and match["egg"]:
        return "requires.txt" if canonicalize_name(match["egg"]) == artifact.name else None
    return match["top"] if match else None


def _search_zip(file: RangeFile, artifact: Artifact) -> dict[str, bytes]:
    archive = Archive(file)
    paths = {_role(path, artifact): path for path in archive.names}
    return {role: archive.read(path, MAX_METADATA) for role, path in paths.items() if role}


def _search_tar(file: RangeFile, artifact: Artifact) -> dict[str, bytes]:
    def is_wanted(path: str) -> bool:
        return _role(path, artifact) not in (None, *found)

    found: dict[str, bytes] = {}
    source, give_up_at = GrowingRanges(file), file.size
    with closing(tar_members(source, is_wanted, MAX_METADATA)) as members:
        for path, content in members:
            if content is not None and (role := _role(path, artifact)):
                found[role] = content
                so_far = _conclude(found)
                is_known = not so_far.guessed or (so_far.requires and source.is_partial)
                if is_known and ("pyproject.toml" in found or file.size > LARGEST_STUB):
                    break
                if role == "PKG-INFO":
                    give_up_at = source.fetched + MAX_FURTHER_BYTES
            if source.fetched > give_up_at:
                break
    return found


def _conclude(found: Mapping[str, bytes]) -> RawMetadata:
    fields = read_fields(found.get("PKG-INFO", b""))
    declared = RawMetadata.of(fields)
    if _is_static(fields):
        return declared
    if project := _static_project(found.get("pyproject.toml", b"")):
        return project
    if not declared.requires and "requires.txt" in found:
        requires, extras = egg_requirements(
            found["requires.txt"].decode(errors="replace").splitlines()
        )
        declared = declared._replace(requires=requires, extras=[*declared.extras, *extras])
    return declared._replace(guessed=True)


def _is_static(fields: Mapping[str, list[str]]) -> bool:
    """From metadata 2.2 on, a field that is not marked dynamic holds for every build (PEP 643)."""
    version = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", fields.get("metadata-version", [""])[0])
    dynamic = {name.lower() for name in fields.get("dynamic", ())}
    modern = version is not None and (int(version[1]), int(version[2])) >= (2, 2)
    return modern and "requires-dist" not in dynamic


def _static_project(data: bytes) -> RawMetadata | None:
    try:
        document = tomli.loads(data.decode())
        project = document["project"]
        if {"dependencies", "optional-dependencies"} & set(project.get("dynamic", ())):
            return None
        # Some back ends take dependencies from elsewhere when the table does not list them.
        requires = _texts(project["dependencies"])
        extras = project.get("optional-dependencies", {})
        for extra, texts in extras.items():
            requires += [with_marker(text, f'extra == "{extra}"') for text in _texts(texts)]
        python = project.get("requires-python")
        return RawMetadata(None, None, requires, list(extras), python and str(python))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _texts(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise TypeError
    return list(value)
