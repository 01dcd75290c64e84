"""The settings of conda and mamba that say where the channels are."""

from collections.abc import Iterable, Mapping

from pinguard.model.conda import CondaSettings
from pinguard.project.view import Lines


def condarc_paths(root: str, env: Mapping[str, str]) -> list[str]:
    """Where conda and mamba look. A later file overrides an earlier one."""
    folders = ("/etc/conda", root, "~/.config/conda", "~/.conda", "~")
    names = (".condarc", "condarc", ".mambarc")
    named = filter(None, map(env.get, ("CONDARC", "MAMBARC")))
    return [*(f"{folder}/{name}" for folder in folders if folder for name in names), *named]


def read_settings(files: Iterable[Lines], env: Mapping[str, str]) -> CondaSettings:
    settings = CondaSettings()
    for lines in filter(None, files):
        settings |= _read_condarc(lines)

    def variable(name: str) -> str:
        return env.get(f"MAMBA_{name}") or env.get(f"CONDA_{name}", "")

    def listed(name: str) -> tuple[str, ...] | None:
        return tuple(variable(name).replace(",", " ").split()) or None

    return settings | CondaSettings(
        listed("CHANNELS"),
        is_strict(variable("CHANNEL_PRIORITY")),
        variable("CHANNEL_ALIAS") or None,
        listed("DEFAULT_CHANNELS"),
    )


def is_strict(priority: str | None) -> bool | None:
    return priority.lower() == "strict" if priority else None


def _read_condarc(lines: Lines) -> CondaSettings:
    # Imported here because PyYAML is slow to import and few machines have such a file.
    from pinguard.project.yaml_document import read_yaml

    root = read_yaml(lines)
    custom = root["custom_channels"].fields.items()
    mirrored = root["mirrored_channels"].fields.items()
    return CondaSettings(
        root["channels"].texts() or None,
        is_strict(root["channel_priority"].text()),
        root["channel_alias"].text() or None,
        root["default_channels"].texts() or None,
        (
            *((name, f"{url.text().rstrip('/')}/{name}") for name, url in custom),
            *((name, url) for name, urls in mirrored for url in urls.texts()[:1]),
        ),
    )
