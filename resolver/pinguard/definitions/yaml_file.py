"""YAML in which each scalar stays text, so that `3.10` and `on` keep their spelling.

Unlike `project/yaml_document.py` it follows merge keys, and takes a value of a wrong type as empty.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pinguard.model.errors import LimitError, PinguardError
from pinguard.project.text import read_text, source_of

MAX_CHARACTERS = 1 << 20


class YamlMapping(dict[str, Any]):
    line: int | None = None

    def mapping(self, key: str) -> "YamlMapping":
        """Empty if the key holds anything else."""
        value = self.get(key)
        return value if isinstance(value, YamlMapping) else YamlMapping()

    def text(self, key: str) -> str:
        value = self.get(key)
        return value if isinstance(value, str) else ""

    def sequence(self, key: str) -> list[Any]:
        value = self.get(key)
        return value if isinstance(value, list) else []


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [each for each in resolvers if each[0].endswith((":merge", ":null"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Drop repeated keys: nested merges would double the entries at each level.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())

    def mapping(self, node: yaml.MappingNode) -> Iterator[YamlMapping]:
        mapping = YamlMapping()
        mapping.line = node.start_mark.line + 1
        yield mapping
        mapping.update((str(key), value) for key, value in self.construct_mapping(node).items())

    def tagged(self, tag: str, node: yaml.Node) -> Any:
        """Compose's `!reset` and `!override`."""
        if isinstance(node, yaml.MappingNode) and tag != "reset":
            return self.mapping(node)
        if isinstance(node, yaml.SequenceNode) and tag != "reset":
            return self.construct_sequence(node)
        return None if tag == "reset" else node.value


_TextLoader.add_constructor(_TextLoader.DEFAULT_MAPPING_TAG, _TextLoader.mapping)
_TextLoader.add_multi_constructor("!", _TextLoader.tagged)


def load_yaml(path: Path) -> YamlMapping:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"is larger than {MAX_CHARACTERS >> 20} MB", source=source_of(path))
    try:
        # Editors that are not set to UTF-8 leave such bytes in comments.
        document = yaml.load(text.encode(errors="replace"), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise PinguardError(f"is not YAML: {error.problem}", source=source_of(path, line)) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise PinguardError("is not YAML", source=source_of(path)) from None
    if not isinstance(document, YamlMapping):
        raise PinguardError("is not a YAML mapping", source=source_of(path))
    return document
