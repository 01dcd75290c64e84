"""A YAML file whose values know their line. It is composed, not loaded: that expands no alias."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import yaml

from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line
from pinguard.project.reading import unique
from pinguard.project.view import Lines

_NULL = "tag:yaml.org,2002:null"


class _Composer(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml's parser, for locks of megabytes. Its own composer can overflow the C stack."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)


@dataclass(frozen=True)
class YamlNode:
    """A missing or null one is falsy and reads as empty."""

    node: yaml.Node | None
    lines: Lines
    line: int = 0

    def __bool__(self) -> bool:
        return self.node is not None and self.node.tag != _NULL

    def __getitem__(self, key: str) -> "YamlNode":
        return self.fields.get(key) or YamlNode(None, self.lines, self.line)

    def __iter__(self) -> Iterator["YamlNode"]:
        """Without repeats, so that aliases cannot multiply the work."""
        if self and not isinstance(self.node, yaml.SequenceNode):
            raise self.error("expected a list")
        items = unique(self.node.value) if self and self.node else ()
        return filter(None, map(self._child, items))

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @cached_property
    def fields(self) -> dict[str, "YamlNode"]:
        if self and not self.is_mapping:
            raise self.error("expected a mapping")
        pairs = self.node.value if self and self.node else ()
        found = {self._child(key).text(): self._child(value) for key, value in pairs}
        if "<<" in found:
            raise found["<<"].error("merge keys are not followed")
        return found

    def text(self) -> str:
        if self and not isinstance(self.node, yaml.ScalarNode):
            raise self.error("expected a string")
        return str(self.node.value).strip() if self and self.node else ""

    def texts(self) -> tuple[str, ...]:
        return tuple(each.text() for each in self)

    @property
    def source(self) -> Source:
        return self.lines[min(self.line, len(self.lines) - 1)][1]

    def error(self, problem: str, hint: str | None = None) -> PinguardError:
        return PinguardError(one_line(problem), hint=hint, source=self.source)

    def _child(self, node: yaml.Node) -> "YamlNode":
        return YamlNode(node, self.lines, node.start_mark.line)


def read_yaml(lines: Lines) -> YamlNode:
    # A byte that is not UTF-8, as in an old editor's comment, becomes a question mark.
    text = "\n".join(line for line, _ in lines).encode(errors="replace").decode()
    try:
        return YamlNode(_Composer(text).get_single_node(), lines)
    except yaml.MarkedYAMLError as error:
        line, problem = error.problem_mark.line if error.problem_mark else 0, error.problem
    except (yaml.YAMLError, ValueError):
        line, problem = 0, "it has a character that YAML does not allow"
    except RecursionError:
        line, problem = 0, "it nests too deeply"
    raise YamlNode(None, lines, line).error(f"not valid YAML: {problem}")
