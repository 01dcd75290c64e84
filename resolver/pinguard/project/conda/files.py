"""What `conda --file` takes: environment.yml, a list of packages, and conda-lock.yml."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pinguard.model.conda import CondaSettings, CondaSpec, CondaStep
from pinguard.model.errors import PinguardError
from pinguard.project.conda.locks import read_conda_lock
from pinguard.project.names import YAML
from pinguard.project.reading import Reading, unique
from pinguard.project.view import Lines, View
from pinguard.project.yaml_document import YamlNode, read_yaml

_YAML_KEY = re.compile(r"""[{\s]*["']?(dependencies|package)["']?\s*:""")
_PLATFORM = re.compile(r"#\s*platform:\s*(\S+)")
_SUBDIR = re.compile(r"/((?:linux|osx|win)-\w+)/[^/]+$")


class CondaFile(NamedTuple):
    step: CondaStep
    name: str | None = None
    pip_lines: Lines = ()
    """conda gives them to pip as a requirements file in the same folder."""
    locked: Reading | None = None
    """The wheels of a lock."""


def read_conda_file(name: str, lines: Lines, view: View, groups: Sequence[str] = ()) -> CondaFile:
    """`groups` are the categories of a lock, beside `main`."""
    if not (name.lower().endswith(YAML) or any(_YAML_KEY.match(x) for x, _ in lines)):
        return CondaFile(_listed(lines))
    root = read_yaml(lines)
    if root.is_mapping and "package" in root.fields and root["metadata"]:
        step, wheels = read_conda_lock(root, view, groups)
        return CondaFile(step, locked=wheels)
    if not (root.is_mapping and root.fields.keys() & {"dependencies", "channels"}):
        raise root.error("expected a mapping with `dependencies`, as conda's environment.yml has")
    return _environment(root)


def _environment(root: YamlNode) -> CondaFile:
    specs, pip_lists = [], {}
    for entry in root["dependencies"]:
        for key, value in entry.fields.items() if entry.is_mapping else [("", entry)]:
            if key == "pip":
                pip_lists[value.node] = value
            elif key in ("", "sel(linux)", "sel(unix)"):  # micromamba's selectors
                specs.append(CondaSpec(value.text(), value.source))
            elif not key.startswith("sel("):
                raise entry.error(f"expected a package or `pip:`, not `{key}:`")
    pip_lines = unique((line.text(), line.source) for each in pip_lists.values() for line in each)
    if pip_lines and not any(spec.name == "pip" for spec in specs):
        specs.append(CondaSpec("pip", root.source))  # conda adds it, with a warning.
    step = CondaStep(
        tuple(spec for spec in specs if spec.text),
        root["dependencies"].source,
        CondaSettings(root["channels"].texts() or None),
        library_path=root["variables"]["LD_LIBRARY_PATH"].text() or None,
    )
    return CondaFile(step, root["name"].text() or None, pip_lines)


def _listed(lines: Lines) -> CondaStep:
    """One spec a line, or after `@EXPLICIT` one URL a line, with a hash behind `#`."""
    specs, explicit = [], False
    subdir = next((found[1] for line, _ in lines if (found := _PLATFORM.match(line))), None)
    for line, source in lines:
        text = line.partition("#")[0].strip()
        if text.upper() == "@EXPLICIT":
            explicit = True
        elif text:
            specs.append(CondaSpec(text, source))
            if explicit and not specs[-1].is_file:
                problem = "expected the URL of a .conda or .tar.bz2 file, since it is @EXPLICIT"
                raise PinguardError(problem, source=source)
    subdirs = (found[1] for spec in specs if (found := _SUBDIR.search(spec.text)))
    subdir = next(subdirs, subdir) if explicit else None
    limited = tuple(spec._replace(subdir=subdir) for spec in specs)
    return CondaStep(limited, lines[0][1] if lines else None)
