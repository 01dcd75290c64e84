"""The examples of docs/api.md, docs/rules.md and docs/constraints.md."""

from pinguard.model.source import Source
from pinguard.solve.constraint_file import read_pins, with_pins
from tests.kit.manual import examples
from tests.kit.world import CUDA_13, library, module


def test_the_api_example_checks_and_pins(world, monkeypatch, capsys):
    world.native("engine", "1.0", "libcublas.so.12")
    world.native("engine", "1.1", "libcublas.so.13")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(world.wheels))
    exec(examples("api.md", "python")[0], {})
    assert capsys.readouterr().out == "fail engine 1.1 libcublas.so.13\nengine!=1.1\n"


def test_the_example_rules_apply(world):
    files = {
        "engine/core.so": module("core"),
        "engine/libgpu.so": library("libgpu.so", "libcudart.so.13"),
        "engine/build.py": 'cuda = "13.0"',
    }
    world.add("engine", files=files)
    (world.folder / "pinguard.toml").write_text(examples("rules.md", "toml")[0])
    (finding,) = world.check("engine").findings
    assert finding.missing == ("libcublas.so.13", "libcudart.so.13")
    assert not world.check("engine", image=CUDA_13).findings


def test_the_example_constraint_file_is_what_pinguard_would_write():
    (text,) = examples("constraints.md", "text")
    assert with_pins(None, read_pins(text, Source("example"))) == text
