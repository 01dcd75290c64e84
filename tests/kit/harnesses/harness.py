"""What a harness is, and the changes that get past a format's syntax and checksums."""

import ast
import json
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pinguard

_ODD_VALUES = (None, True, False, 0, -1, 1 << 70, 1.5, "", " ", "..", "/", "\0", "é", "²", [], {})


class Harness(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    sources: str
    """The parser's files, as globs under the package. Their strings are its vocabulary."""
    syntax: ModuleType | None = None
    """With `loads` and `dumps`, for a format whose values can be changed one at a time."""

    @property
    def files(self):
        package = Path(pinguard.__file__).parent
        return sorted(path for glob in self.sources.split() for path in package.glob(glob))

    @cache  # noqa: B019 (a harness lives as long as the process)
    def words(self):
        """A fuzzer sees comparisons, but not the keys of a table."""
        nodes = (node for path in self.files for node in ast.walk(ast.parse(path.read_bytes())))
        values = {node.value for node in nodes if isinstance(node, ast.Constant)}
        texts = (v.decode("latin-1") if isinstance(v, bytes) else v for v in values)
        return sorted({t for t in texts if isinstance(t, str) and 1 < len(t) < 40 and " " not in t})

    def with_one_value_changed(self, data, chance):
        """None where `data` is not of the syntax, or the result could not be."""
        if self.syntax is None:
            return None
        try:
            document = json.loads(json.dumps(self.syntax.loads(data.decode()), default=str))
            places = list(_places(document))
            holder, key = chance.choice(places)
            donor, its_key = chance.choice(places)
            word = chance.choice(self.words())
            value = deepcopy(chance.choice([chance.choice(_ODD_VALUES), donor[its_key], word]))
            match chance.randrange(5):
                case 0:
                    del holder[key]
                case 1 if isinstance(holder, dict):
                    holder[word] = value
                case 2:
                    holder[key] = [holder[key], value]
                case _:
                    holder[key] = value
            return self.syntax.dumps(document).encode()
        except Exception:  # tomlkit has many ways to refuse a document.
            return None


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def with_tar_checksums(data):
    """Otherwise no changed header would get past its checksum."""
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        b"%b%06o\0 %b" % (block[:148], sum(block[:148] + block[156:]) + 256, block[156:])
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )
