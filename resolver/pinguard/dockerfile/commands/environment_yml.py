"""conda's environment.yml. It is composed, not loaded: that keeps lines and expands no alias."""

import yaml

from pinguard.dockerfile.text import Text
from pinguard.model.errors import PinguardError
from pinguard.project.reading import unique

# YAML allows no NUL, which marks an unknown value, so a private-use character stands in for it.
_NUL = "\ue000"


def read_environment(text: Text) -> tuple[str | None, list[Text], list[Text]]:
    """Its name, its conda packages and its pip lines."""
    fields = _top_level(text)
    specs, pip_lists = [], []
    for entry in _items(text, fields.get("dependencies")):
        if not isinstance(entry, yaml.MappingNode) or len(entry.value) != 1:
            specs.append(_string(text, entry))
        elif entry.value[0][0].value == "pip":
            pip_lists.append(entry.value[0][1])
        else:  # One of micromamba's selectors, such as `sel(linux): name`.
            specs.append(text[entry.start_mark.index : entry.end_mark.index])
    pips = unique(line for node in unique(pip_lists) for line in _items(text, node))
    name = _string(text, fields["name"]).value if "name" in fields else None
    return name, list(filter(None, specs)), [_string(text, line) for line in pips]


def _top_level(text: Text) -> dict[str, yaml.Node]:
    try:
        root = yaml.compose(text.value.replace("\0", _NUL), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.index if error.problem_mark else 0
        raise _invalid(text, error.problem or "this is not YAML", index) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise _invalid(text, "it has a character that YAML does not allow") from None
    except RecursionError:
        raise _invalid(text, "it nests too deeply") from None
    if not isinstance(root, yaml.MappingNode):
        raise _invalid(text, "expected a mapping with `dependencies`")
    fields = {key.value: value for key, value in root.value if isinstance(key, yaml.ScalarNode)}
    if "<<" in fields:
        raise _invalid(text, "merge keys are not followed", fields["<<"].start_mark.index)
    return fields


def _items(text: Text, node: yaml.Node | None) -> tuple[yaml.Node, ...]:
    """Without repeats, so that aliases cannot multiply the work."""
    if node and node.value and not isinstance(node, yaml.SequenceNode):
        raise _invalid(text, "expected a list", node.start_mark.index)
    return unique(node.value) if node else ()


def _string(text: Text, node: yaml.Node) -> Text:
    if not isinstance(node, yaml.ScalarNode):
        raise _invalid(text, "expected a string", node.start_mark.index)
    place = text[node.start_mark.index : node.end_mark.index]
    return place.rewritten(node.value.replace(_NUL, "\0").strip())


def _invalid(text: Text, problem: str, index: int = 0) -> PinguardError:
    return PinguardError(problem, source=text.sources[min(index, len(text) - 1)])
