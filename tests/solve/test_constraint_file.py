"""The file that `pin` keeps."""

import codecs

import pytest

from pinguard import PinguardError
from pinguard.model.report import Pin
from pinguard.model.source import Source
from pinguard.solve.constraint_file import read_pins, with_pins

OWN = "# pinguard: needs CUDA 13, the image has 12.9 [skips demo 1.1]\ndemo!=1.1\n"


@pytest.fixture
def slipped(world):
    world.native("demo", "1.0")
    world.native("demo", "1.1", "libcublas.so.13")
    return world


def test_a_new_file_is_written_once(slipped):
    header = "# Constraints kept by pinguard (format 1). Lines without its mark stay as they are.\n"
    assert slipped.pin("demo").file.after == header + OWN
    assert not slipped.pin("demo").file.changed


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
    ],
)
def test_the_users_lines_keep_every_byte(slipped, mark, encoding, newline):
    def saved(text):
        return mark + text.replace("\n", newline).encode(encoding)

    before, after = "# größe\nzlib<2  # mine\n", "# pinguard: edited\nabc>=1\n"
    slipped.output.write_bytes(saved(f"{before}# pinguard: old\ngone!=1\n{after}"))
    slipped.pin("demo")
    assert slipped.output.read_bytes() == saved(before + OWN + after)


def test_a_last_line_without_an_ending_is_not_joined_to_a_pin(slipped):
    slipped.output.write_text("zlib<2")
    assert slipped.pin("demo").file.after == "zlib<2\n" + OWN


def test_the_users_lines_constrain_the_search(slipped):
    slipped.output.write_text("demo<1.1\n")
    assert slipped.pins("demo") == []


def test_a_newer_format_is_left_alone(slipped):
    slipped.output.write_text(text := "# Constraints kept by pinguard (format 2).\n")
    with pytest.raises(PinguardError, match="format 2"):
        slipped.pin("demo")
    assert slipped.output.read_text() == text


def test_a_run_that_cannot_finish_leaves_the_file_as_it_was(slipped):
    slipped.output.write_text(OWN)
    with pytest.raises(PinguardError, match="nosuch was not found"):
        slipped.pin("nosuch")
    assert slipped.output.read_text() == OWN


@pytest.mark.parametrize(
    "reason", ["a\n--index-url x", "a\u2028b\x0cc\rd", "coding: utf-16", "a\\"]
)
def test_a_reason_cannot_add_a_line_or_change_how_pip_reads(reason):
    text = with_pins("x<1\n", [Pin("demo", "!=1", reason)])
    assert (len(text.splitlines()), text.isascii(), "coding:" in text) == (3, True, False)
    assert "\\\n" not in text
    assert [str(pin) for pin in read_pins(text, Source("pins.txt"))] == ["demo!=1"]


def test_a_marked_line_that_was_edited_by_hand_is_the_users(slipped):
    slipped.output.write_text(text := "# pinguard: mine now\ndemo<=1.0\n")
    assert slipped.pin("demo").file.after == text


@pytest.mark.parametrize(
    "text",
    [
        "# pinguard: needs libcublas.so.13\nsix<1.17\n",
        "# pinguard: from 2.0 on: needs libcublas.so.13\nsix<1.17\n",
        "# pinguard: from 2.0 on: needs libcublas.so.13\nsix!=1.17\n",
        "# pinguard: needs libcublas.so.13 [skips gone 1.17]\nsix!=1.17\n",
        "# pinguard: needs libcublas.so.13 [skips six 1.17]\nsix<1.17\n",
    ],
)
def test_a_left_over_comment_does_not_claim_the_users_line(slipped, text):
    slipped.output.write_text(text)
    assert slipped.pin("demo").file.after == text + OWN


def test_the_pins_of_the_first_release_are_read_and_left_as_they_are():
    text = "# pinguard: it fails\na!=1.1\n# pinguard: from 2.0+cu130 on: it fails\nb<2.0\n"
    pins = read_pins(text, Source("pins.txt"))
    assert list(map(str, pins)) == ["a!=1.1", "b<2.0"]
    assert with_pins(text, pins) == text


def test_a_cap_is_read_back_whatever_its_reason():
    pins = [Pin("werkzeug", "<3", "flask 2.0.0 needs url_quote [skips nothing]")]
    assert read_pins(with_pins(None, pins), Source("pins.txt")) == pins
