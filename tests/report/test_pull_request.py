import pytest
from packaging.version import Version

from pinguard.model.report import Move, Pin
from pinguard.report.pull_request import LONGEST_TITLE, body, title
from tests.kit import reports
from tests.kit.reports import finding

COMMAND = "pinguard pin . --target train"
CAP = Pin("onnxruntime-gpu", "<1.27.0", "the image now has CUDA 13")


def pinned(**fields):
    return reports.pinned(**fields).targets[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "Skip transformer-engine-cu12 2.6.0: needs CUDA 13, the image has 12.9"),
        (
            {
                "added": (reports.PIN, Pin("b", "!=1", "")),
                "avoided": (finding(), finding(package="b")),
            },
            "Skip transformer-engine-cu12 2.6.0 and 1 other package: "
            "needs CUDA 13, the image has 12.9",
        ),
        (
            {"added": (), "lifted": (CAP,)},
            "Lift onnxruntime-gpu<1.27.0: the image now has CUDA 13",
        ),
        (
            {"added": (Pin("b", "!=1", "needs libz.so.2"),)},
            "Pin b!=1: needs libz.so.2",
        ),
    ],
)
def test_the_title_says_what_this_change_does_and_why(fields, expected):
    assert title(pinned(**fields)) == expected


def test_a_title_fits_every_forge():
    assert len(title(pinned(avoided=(finding(summary="x" * 999),)))) == LONGEST_TITLE


def test_the_body_gives_all_that_a_reviewer_needs():
    moves = (reports.MOVE, Move("transformer-engine-torch", Version("2.6.0"), Version("2.5.0")))
    text = body(pinned(moves=moves), command=COMMAND, notes=["Run `pip-compile a.in` next."])
    for expected in (
        "  - required by: `Dockerfile:32` → `transformer-engine[pytorch]`",
        f"  - wheel: `{reports.FAILURE.wheel}`",
        f"  - file: `{reports.FAILURE.file}`",
        "- `transformer-engine-cu12!=2.6.0`: needs CUDA 13, the image has 12.9",
        "| transformer-engine-cu12 | 2.6.0 | 2.5.0 |",
        "| transformer-engine-torch | 2.6.0 | 2.5.0 |",
        "- Read and checked, with nothing missing: `transformer-engine-cu12 2.5.0`.",
        "- Moved without being fully checked: `transformer-engine-torch 2.5.0`.",
        "- **`transformer-engine-torch 2.5.0`**: built from source",
        "- Run `pip-compile a.in` next.",
        f"    {COMMAND}",
    ):
        assert expected in text.splitlines()


@pytest.mark.parametrize("limit", [2000, 5000, 65_536])
def test_a_body_past_the_limit_keeps_every_section_and_the_command(limit):
    moves = tuple(Move(f"größe-{n}", Version("1"), Version("2")) for n in range(4000))
    avoided = tuple(finding(package=f"p{n}") for n in range(400))
    text = body(pinned(moves=moves, avoided=avoided), command=COMMAND, limit=limit)
    assert limit * 0.7 < len(text.encode()) <= limit
    assert "Some lines were left out" in text
    assert text.endswith(f"    {COMMAND}\n")
    for heading in ("Why", "Pins added", "What moves", "What was checked", "Not checked"):
        assert f"### {heading}\n" in text


@pytest.mark.parametrize("limit", [1, 50, 300])
def test_even_a_tiny_limit_holds(limit):
    assert len(body(pinned(), command=COMMAND * 20, limit=limit).encode()) <= limit
