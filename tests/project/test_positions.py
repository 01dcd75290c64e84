from pathlib import Path

import pytest
import tomli

from pinguard.project.document import find_positions

AWKWARD = """\
# [not.a.table] and = no key
"a.b" . 'c=]' = "x # ] \\" , " # comment
when = 1979-05-27 07:32:00Z
long = '''
[[decoy]]
'''''
basic = \"\"\"a\\
  "b" ""c\"\"\"\"
empty = ["", [], {}, '']
[ table . "sub" ]
list = [ # why
  1,
  [2, { deep.er = true }],
]
[[many]]
[[many.inner]]
n = 1
[[many]]
[[many.inner]]
[[many.inner]]
n = 3
"""


def leaves(value, keys=()):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, (*keys, key))
    else:
        yield keys, value


@pytest.mark.parametrize(
    "text",
    [
        AWKWARD,
        AWKWARD.replace("\n", "\r\n"),
        'one = {\n  a = "\\e\\x41", # why\n  b = { c = 07:32, },\n}\n',
        (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"),
    ],
    ids=["awkward", "crlf", "TOML 1.1", "ordinary"],
)
def test_every_value_is_found_where_it_stands(text):
    positions = find_positions(text)
    for keys, value in leaves(tomli.loads(text)):
        position = positions[keys]
        assert tomli.loads(f"v = {text[position.start : position.end]}")["v"] == value
        assert position.line == text.count("\n", 0, position.start) + 1
