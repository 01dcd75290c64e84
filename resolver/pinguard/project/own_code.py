"""The project's own Python files, which say what it imports."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pinguard.project.text import shown

MAX_FILES = 2000
MAX_FILE_BYTES = 1 << 20

_NOT_RUN = re.compile(
    r"[._].*|tests?|testing|docs?|examples?|samples?|benchmarks?|scripts|tools|notebooks|build|dist"
    r"|node_modules|site-packages|vendor|third_party|migrations|ci"
)
_TOOLING = re.compile(
    r"(test_.*|.*_tests?|tests|conftest|setup|noxfile|fabfile|tasks|locustfile)\.py"
)
_ANOTHER_PROJECT = {"pyvenv.cfg", "conda-meta", "pyproject.toml", "setup.py", "Dockerfile"}


def read_own_code(root: Path) -> dict[str, bytes]:
    """The source of each path. That of tests and tools is left empty: they need other packages."""
    found: dict[str, bytes] = {}
    for folder, folders, names in os.walk(root):
        is_apart = Path(folder) != root and not _ANOTHER_PROJECT.isdisjoint([*folders, *names])
        folders[:] = [] if is_apart else sorted(folders)
        for name in [each for each in folders if _NOT_RUN.fullmatch(each)]:
            folders.remove(name)
            found[shown(Path(folder, name))] = b""
        for path in (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".so"))):
            found[shown(path)] = b""
            with suppress(OSError):
                is_run = path.suffix == ".py" and not (is_apart or _TOOLING.fullmatch(path.name))
                if is_run and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                    found[shown(path)] = path.read_bytes()
        if len(found) > MAX_FILES:
            return {}
    return found
