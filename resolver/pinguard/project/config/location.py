"""Find the configuration: pinguard.toml, or `[tool.pinguard]` in pyproject.toml."""

import os
import re
from pathlib import Path

from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.model.text import physical_lines
from pinguard.project.names import CONFIG_NAME
from pinguard.project.text import read_text, shown, source_of
from pinguard.project.view import no_such_path

_OWN_TABLE = re.compile(r"""[\[ \t"']*(tool["' .]+)?pinguard["' ]*[.\]=]""")
_TOOL_HEADER = re.compile(r"\s*\[+tools?\.([\w-]+)")


def load_config(folder: Path, path: Path | str | None = None) -> Config:
    """The file at `path`, or else the one in `folder`, or else the defaults."""
    if path:
        if not os.path.exists(path := Path(path)):
            raise no_such_path(path, str(path))
        if config := _read(path):
            return config
        raise PinguardError("has no [tool.pinguard] table", source=source_of(path))
    own, shared = folder / CONFIG_NAME, folder / "pyproject.toml"
    found = [config for each in (own, shared) if os.path.isfile(each) if (config := _read(each))]
    if len(found) > 1:
        raise PinguardError(
            f"[tool.pinguard] stands beside {shown(own)}",
            hint="keep one of the two, or choose with --config",
            source=source_of(shared, _own_line(read_text(shared))),
        )
    return found[0] if found else Config()


def _read(path: Path) -> Config | None:
    text = read_text(path)
    if path.name == "pyproject.toml" and _own_line(text) is None:
        _refuse_mistyped_table(path, text)
        return None  # A syntax error elsewhere in that file must not stop the run.
    # Here, so that a project without a configuration does not pay for the import.
    from pinguard.project.config.tables import read_config

    return read_config(path, text)


def _own_line(text: str) -> int | None:
    """The first line that may open `[tool.pinguard]`, in any of TOML's spellings."""
    lines = enumerate(physical_lines(text), 1)
    return next((number for number, line in lines if _OWN_TABLE.match(line)), None)


def _refuse_mistyped_table(path: Path, text: str) -> None:
    for number, line in enumerate(physical_lines(text), 1):
        header = _TOOL_HEADER.match(line)
        if header and sorted(re.sub("[-_]", "", header[1].lower())) == sorted("pinguard"):
            problem = f"nothing reads {header[0].strip()}]"
            hint = "did you mean [tool.pinguard]?"
            raise PinguardError(problem, hint=hint, source=source_of(path, number))
