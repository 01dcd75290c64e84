"""conda's environment.yml. It is composed, not loaded: that keeps lines and expands no alias."""

import yaml

from pinguard.dockerfile.text import Text
from pinguard.model.errors import PinguardError

# YAML allows no NUL, which marks an unknown value, so a private-use character stands in for it.
_NUL = "\ue000"


def read_environment(text: Text) -> tuple[str | None, list[Text], list[Text]]:
    """Its name, its conda packages and its pip lines."""

    def invalid(problem: str, index: int = 0) -> PinguardError:
        return PinguardError(problem, source=text.sources[min(index, len(text) - 1)])

    def scalar(node: yaml.Node) -> Text:
        if not isinstance(node, yaml.ScalarNode):
            raise invalid(f"expected a string, found a {node.id}", node.start_mark.index)
        place = text[node.start_mark.index : node.end_mark.index]
        return place.rewritten(node.value.replace(_NUL, "\0").strip())

    def items(node: yaml.Node | None) -> list[yaml.Node]:
        """Without repeats, so that aliases cannot multiply the work."""
        if isinstance(node, yaml.SequenceNode):
            return list(dict.fromkeys(node.value))
        if node and node.value:
            raise invalid("expected a list", node.start_mark.index)
        return []

    try:
        root = yaml.compose(text.value.replace("\0", _NUL), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.index if error.problem_mark else 0
        raise invalid(error.problem or "this is not YAML", index) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise invalid("it has a character that YAML does not allow") from None
    except RecursionError:
        raise invalid("it nests too deeply") from None
    if not isinstance(root, yaml.MappingNode):
        raise invalid("expected a mapping with `dependencies`")
    fields = {key.value: value for key, value in root.value if isinstance(key, yaml.ScalarNode)}
    if "<<" in fields:
        raise invalid("merge keys are not followed", fields["<<"].start_mark.index)
    specs, pip_lists = [], []
    for entry in items(fields.get("dependencies")):
        if not isinstance(entry, yaml.MappingNode) or len(entry.value) != 1:
            specs.append(scalar(entry))
        elif entry.value[0][0].value == "pip":
            pip_lists.append(entry.value[0][1])
        else:  # One of micromamba's selectors, such as `sel(linux): name`.
            specs.append(text[entry.start_mark.index : entry.end_mark.index])
    pips = dict.fromkeys(line for node in dict.fromkeys(pip_lists) for line in items(node))
    name = scalar(fields["name"]).value if "name" in fields else None
    return name, list(filter(None, specs)), list(map(scalar, pips))
