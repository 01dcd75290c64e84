import json
import zlib
from dataclasses import fields

import pytest

from pinguard.model import codec
from pinguard.model.elf import Elf, ElfKind, Import, Symbols, Unread, VersionNeed

FULL = Elf(
    machine="aarch64",
    kind=ElfKind.EXECUTABLE,
    soname="liba.so",
    needed=("libb.so",),
    rpath=("$ORIGIN",),
    runpath=("",),
    version_needs=(VersionNeed("libb.so", "B_1"), VersionNeed("libb.so", "B_2", weak=True)),
    version_defs=("A_1",),
    executable_stack=True,
    no_default_folders=True,
    modules=("a",),
    gpu_bytes=0,
    inferred=True,
)
SYMBOLS = Symbols(
    (Import("f"), Import("g", "B_1", "libb.so")),
    frozenset({"a", "a@", "b", "b@V", "é\n", "é\n@"}),
)


@pytest.mark.parametrize("facts", [FULL, Elf("x86_64"), Unread("it is encrypted")])
def test_facts_come_back_from_json(facts):
    text = json.dumps(codec.to_data(facts, codec.elf_to_data))
    assert codec.from_data(json.loads(text), codec.elf_from_data) == facts


def test_every_field_is_stored_unless_it_has_its_default():
    assert list(codec.elf_to_data(FULL)) == [field.name for field in fields(Elf)]
    assert codec.elf_to_data(Elf("x86_64")) == {"machine": "x86_64"}


@pytest.mark.parametrize("symbols", [SYMBOLS, Symbols((), frozenset())])
def test_symbols_come_back_from_bytes(symbols):
    assert codec.symbols_from_bytes(codec.symbols_to_bytes(symbols)) == symbols
    assert codec.symbols_from_parts(codec.symbols_to_parts(symbols).__getitem__) == symbols


def test_a_look_up_opens_only_the_part_that_could_hold_the_symbol():
    names = frozenset(f"symbol_{number:040}@" for number in range(10_000))
    parts, opened = codec.symbols_to_parts(Symbols((), names)), []
    symbols = codec.symbols_from_parts(lambda index: opened.append(index) or parts[index])
    opened.clear()
    assert f"symbol_{5000:040}" in symbols.exports
    assert len(opened) == 1 < len(parts) - 10


@pytest.mark.parametrize(
    "data",
    [
        None,
        [],
        {},
        {"unread": 1},
        {"machine": "x", "needed": "libc.so.6"},
        {"machine": "x", "kind": "novel"},
        {"machine": "x", "version_needs": [["a"]]},
        {"machine": "x", "unknown": "y"},
    ],
)
def test_other_data_is_not_taken_for_facts(data):
    with pytest.raises(ValueError, match=r"not the facts|not a valid"):
        codec.from_data(data, codec.elf_from_data)


@pytest.mark.parametrize(
    "data", [b"", b"junk", codec.symbols_to_bytes(SYMBOLS)[:-5], zlib.compress(b"[1]")]
)
def test_other_bytes_are_not_taken_for_symbols(data):
    with pytest.raises(ValueError, match="symbol table"):
        codec.symbols_from_bytes(data)
