import pytest

from pinguard.elf import symbols
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import MemoryBytes
from pinguard.model.elf import Import
from tests.kit.native import shared_object


def read(**options):
    return symbols.read_symbols(MemoryBytes(shared_object(**options)))


def test_imports_name_their_version_and_library_and_leave_out_the_weak():
    found = read(needs=("liba.so.1",), uses=("f@A_1@liba.so.1", "g", "h?"), defines=("own",))
    assert set(found.imports) == {Import("f", "A_1", "liba.so.1"), Import("g")}


def test_exports_are_listed_with_and_without_their_version():
    found = read(soname="liba.so.1", defines=("f@A_1", "g"))
    assert found.exports == {"f", "f@A_1", "g", "g@", "A_1", "A_1@A_1"}


def test_a_version_that_is_spelled_like_the_soname_counts():
    found = read(soname="liba.so.1", defines=("f@liba.so.1", "g"))
    assert {"f@liba.so.1", "g@"} <= found.exports


def test_imports_are_found_where_an_empty_gnu_hash_hides_their_number():
    found = read(uses=("a", "b", "c"), flags=("-Wl,--hash-style=gnu",))
    assert sorted(found.imports) == [Import("a"), Import("b"), Import("c")]
    assert not found.exports


def test_the_last_hash_chain_is_followed_to_its_end():
    names = tuple(f"f{number}" for number in range(300))
    assert read(defines=names, flags=("-Wl,--hash-style=gnu",)).exports >= set(names)


def test_what_is_not_elf_has_no_symbol_table():
    with pytest.raises(InvalidElfError, match="not an ELF file"):
        symbols.read_symbols(MemoryBytes(b"INPUT(libfoo.so.1)"))


def test_too_many_symbols_are_refused(monkeypatch):
    monkeypatch.setattr(symbols, "MAX_SYMBOLS", 3)
    with pytest.raises(InvalidElfError, match="limit of 3"):
        read(defines=("a", "b", "c", "d"))
