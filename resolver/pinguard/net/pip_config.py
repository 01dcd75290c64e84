"""pip's settings, layered as pip layers them. Importing pip to ask would double a warm run."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pinguard.model.errors import PinguardError

_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = {"y", "yes", "t", "true", "on", "1"}
_FALSE = {"n", "no", "f", "false", "off", "0"}
_LONGEST_NUMBER = 1e6


class PipConfig:
    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self.values = values or {}

    def text(self, name: str) -> str | None:
        return self.values.get(name)

    def words(self, name: str) -> tuple[str, ...]:
        return tuple(self.values.get(name, "").split())

    def flag(self, name: str) -> bool:
        value = self.values.get(name, "no").lower()
        if value not in _TRUE | _FALSE:
            raise self._invalid(name, "true or false")
        return value in _TRUE

    def number(self, name: str, default: float) -> float:
        try:
            value = float(self.values.get(name, default))
        except ValueError:
            raise self._invalid(name, "a number") from None
        if not value >= 0:
            raise self._invalid(name, "zero or more")
        return min(value, _LONGEST_NUMBER)

    def _invalid(self, name: str, wanted: str) -> PinguardError:
        return PinguardError(
            f"pip's setting {name} is {self.values[name]!r}, and must be {wanted}",
            hint="`pip config debug` shows where it is set",
        )


def read_pip_config() -> PipConfig:
    """What `pip install` would use: [global], then [install], then the PIP_ variables."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files():
        if os.path.isfile(path):
            _read(path, sections)
    variables = {_key(n[4:]): value for n, value in os.environ.items() if n.startswith("PIP_")}
    layers = [*sections.values(), variables]
    return PipConfig({k: v.strip() for layer in layers for k, v in layer.items() if v.strip()})


def _key(name: str) -> str:
    name = name.lower().replace("_", "-").removeprefix("--")
    return _ALIASES.get(name, name)


def _read(path: Path, sections: dict[str, dict[str, str]]) -> None:
    import configparser  # Many runs have no such file.

    parser = configparser.RawConfigParser()
    try:
        parser.read(path)
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's own message quotes the line, which may hold a password.
        raise PinguardError(
            f"cannot read pip's configuration file {path} ({type(error).__name__})",
            hint="`pip config list` shows the faulty line",
        ) from None
    for section, values in sections.items():
        if parser.has_section(section):
            values.update((_key(name), value) for name, value in parser.items(section))


def _files() -> Iterator[Path]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    basename = "pip.ini" if os.name == "nt" else "pip.conf"
    system, user = _folders()
    if named and os.path.exists(named):
        user = []
    yield from (Path(folder, basename) for folder in (*system, *user, sys.prefix))
    if named:
        yield Path(named)


def _folders() -> tuple[list[str], list[str]]:
    """The system's and the user's, each from weakest to strongest."""
    import platformdirs

    home = os.path.expanduser("~")
    user = platformdirs.user_config_dir("pip", appauthor=False, roaming=True)
    system = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    if sys.platform == "win32":
        return system, [os.path.join(home, "pip"), user]
    if sys.platform != "darwin":
        system.append("/etc")
    elif not os.path.isdir(user):
        user = os.path.join(home, ".config", "pip")
    return system, [os.path.join(home, ".pip"), user]
