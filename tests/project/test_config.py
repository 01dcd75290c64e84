from pathlib import Path

import pytest

from pinguard.model.config import Config, Ignore
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.project.config.location import load_config
from tests.kit.files import write


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content):
    write({"pinguard.toml": content})
    return load_config(Path())


def test_a_project_without_a_table_has_the_defaults_even_if_its_file_is_broken():
    write({"pyproject.toml": "[project\ndependencies = ['pinguard']"})
    assert load_config(Path()) == Config()


def test_targets_inherit_from_the_top_and_paths_start_at_the_file():
    content = """
        [tool.pinguard]
        inputs = ["Dockerfile", "torch>=2", "jax"]
        image = "python:3.12"
        gpus = "H100"
        build-args = { CUDA = "12.9", JOBS = 4 }
        [tool.pinguard.targets.old]
        build-args.CUDA = "11.8"
        output = "pins/old.txt"
        [tool.pinguard.targets.host]
        root = "../roots/host"
        requirements = ["gpu.txt"]
        """
    write({"app/pyproject.toml": content, "app/Dockerfile": ""})
    old, host = load_config(Path("app")).targets
    assert old.inputs == (str(Path("app/Dockerfile")), "torch>=2", "jax")
    assert (old.name, old.gpus, old.output) == ("old", ("H100",), Path("app/pins/old.txt"))
    assert old.build_args == {"CUDA": "11.8", "JOBS": "4"}
    assert (host.image, host.root) == (None, Path("roots/host"))
    assert (host.inputs, host.requirement_files) == ((), (Path("app/gpu.txt"),))


def test_images_ignores_and_rules_keep_their_lines():
    config = load("""
        version = 1
        [images."registry.example.org/base:*"]
        like = "ubuntu:24.04"
        os-packages = ["libgl1"]
        [[ignore]]
        package = "OpenCV_Python"
        library = "libGL.so.*"
        reason = "mounted at run time"
        [[rules]]
        package = "mine"
        """)
    [image] = config.images
    assert (image.pattern, image.like) == ("registry.example.org/base:*", "ubuntu:24.04")
    assert (image.os_packages, image.source.line) == (("libgl1",), 2)
    place = Source("pinguard.toml", 5)
    assert config.ignores == (Ignore("opencv-python", "mounted at run time", "libGL.so.*", place),)
    assert config.rules == (({"package": "mine"}, Source("pinguard.toml", 9)),)


@pytest.mark.parametrize(
    ("content", "line", "words", "hint"),
    [
        ("\n\nimgae = 'x'", 2, "`imgae` is not a known key", "`image`"),
        ("[targets.a]\nbuild_args = {}", 2, "targets.a.build_args", "`build-args`"),
        ("[targets.a]\ndockerfile = 'x'", 2, "not a known key", "`inputs`"),
        ("[targets.a]\nversion = 1", 2, "not a known key", "at the top"),
        ("[target.a]", 1, "not a known key", "`targets`"),
        ("[[targets]]", 1, "named targets", "[targets.NAME]"),
        ("[targets.'../up']", 1, "cannot name a file", "letters"),
        ("python = 3.10", 1, "must be a string, not a number", '"3.10"'),
        ("build-args.CUDA = 12.10", 1, "must be a string", '"12.10"'),
        ("gpus = [\n'H100',\n90]", 3, "must be a string", '"90"'),
        ("image = ''", 1, "is empty", ""),
        ("image = 'a'\nroot = 'b'", 2, "both name the target", "keep one"),
        ("inputs = ['docker/Dockerfile']", 1, "no file or folder", ""),
        ("output = 'a'\n[targets.a]\n[targets.b]", 3, "same output", "own"),
        ("[images.x]\ncdua = '12'", 2, "not a known key", "`cuda`"),
        ("[[ignore]]\npackage = 'a'", 1, "needs a reason", "reason ="),
        ("[[ignore]]\nreason = 'a'", 1, "package` is missing", ""),
        ("[[ignore]]\npackage = '*'\nreason = 'a'", 2, "one package", ""),
        ("ignore = ['torch']", 1, "must be a table", ""),
        ("future = 1\nversion = 2", 2, "format up to 1", "upgrade"),
        ("image = python", 1, "not valid TOML", ""),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_hint(content, line, words, hint):
    with pytest.raises(PinguardError) as refusal:
        load(content)
    assert words in refusal.value.message
    assert refusal.value.source == Source("pinguard.toml", line)
    assert hint in (refusal.value.hint or "")


def test_two_configurations_need_a_choice():
    write({"pyproject.toml": "[tool.pinguard]\narch = 'aarch64'"})
    with pytest.raises(PinguardError, match="stands beside"):
        load("arch = 'x86_64'")
    assert load_config(Path(), "pyproject.toml").defaults.arch == "aarch64"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(encoding):
    assert load('arch = "aarch64"\r\n'.encode(encoding)).defaults.arch == "aarch64"


@pytest.mark.parametrize("table", ["tool.pingaurd", "tool.pin-guard", "tools.pinguard"])
def test_a_mistyped_table_is_not_passed_over(table):
    write({"pyproject.toml": f"[tool.ruff]\n[{table}]"})
    with pytest.raises(PinguardError, match=f"pyproject.toml:2: nothing reads .{table}"):
        load_config(Path())
