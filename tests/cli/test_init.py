import io
import json
from pathlib import Path

import pytest

from pinguard.api.init import init
from pinguard.cli.main import main
from pinguard.model.errors import PinguardError
from pinguard.project.config.location import load_config
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.native import shared_object, wheel

IMAGE = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
DOCKERFILE = f"FROM {IMAGE}\nRUN pip install engine\n"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """The newer release needs another CUDA than the image has."""
    folder = tmp_path_factory.mktemp("wheels")
    with Index() as index:
        for version, cuda in (("1.0", 12), ("1.1", 13)):
            library = shared_object("libengine.so", needs=(f"libcublas.so.{cuda}",))
            index.add(wheel(folder, "engine", version, {"engine/libengine.so": library}))
        yield index


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("project", "arguments"),
    [
        ({"Dockerfile": DOCKERFILE, ".dockerignore": "*"}, []),
        ({"a/Dockerfile": DOCKERFILE, "b/Dockerfile": DOCKERFILE}, []),
        ({"gpu.txt": "engine"}, ["-r", "gpu.txt", "--image", IMAGE]),
        (
            {"pyproject.toml": "[project]\nname = 'app'\ndependencies = ['engine']\n[tool.uv]\n"},
            ["--image", IMAGE],
        ),
    ],
    ids=["dockerfile", "two dockerfiles", "requirements", "uv project"],
)
def test_a_project_that_fails_passes_after_init_and_pin(index, capsys, project, arguments):
    write(project)
    assert main(["init", *arguments]) == 0
    assert main(["check", ".", "-i", index.url]) == 1
    assert main(["pin", ".", "-i", index.url]) == 0
    assert main(["check", ".", "-i", index.url, "--strict"]) == 0
    before = files()
    capsys.readouterr()
    assert main(["init"]) == 0
    assert capsys.readouterr().out.endswith("Already set up.\n")
    assert files() == before


def test_pins_that_are_not_wired_in_are_reported_until_init_has_run(index, capsys):
    write({"Dockerfile": DOCKERFILE})
    main(["pin", ".", "-i", index.url])
    capsys.readouterr()
    assert main(["check", ".", "-i", index.url]) == 1
    assert "not wired in at Dockerfile:2" in capsys.readouterr().out
    main(["init"])
    assert main(["check", ".", "-i", index.url, "--strict"]) == 0


def test_a_dry_run_shows_the_diff_and_writes_nothing(capsys):
    write({"Dockerfile": DOCKERFILE})
    assert main(["init", "--dry-run"]) == 0
    assert "\n+ENV PIP_CONSTRAINT=/etc/pinguard/constraints.txt\n RUN" in capsys.readouterr().out
    assert files() == {Path("Dockerfile"): DOCKERFILE.encode()}


@pytest.mark.parametrize(
    ("arguments", "answer", "written"),
    [([], "\n", True), ([], "n\n", False), ([], "", False), (["--yes"], "n\n", True)],
)
def test_on_a_terminal_it_asks_first(monkeypatch, arguments, answer, written):
    write({"Dockerfile": DOCKERFILE})
    monkeypatch.setattr("pinguard.cli.console.is_terminal", lambda stream: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert main(["init", *arguments]) == 0
    assert Path("pinguard.toml").exists() == written


def test_options_are_stored_relative_to_the_project_and_secrets_are_not(capsys):
    write({"app/Dockerfile": DOCKERFILE})
    arguments = ["--build-arg", "HF_TOKEN=hush", "--build-arg", "MODE=a b", "--gpu", "H100"]
    assert main(["init", "app", "--context", "app", *arguments]) == 0
    stored = load_config(Path("app")).defaults
    assert (stored.inputs, stored.context) == (("app",), Path("app"))
    assert (stored.build_args, stored.gpus) == ({"MODE": "a b"}, ("H100",))
    out = capsys.readouterr().out
    assert "HF_TOKEN may be a secret" in out
    assert "hush" not in out


def test_a_configuration_that_exists_names_the_file_and_stays():
    config = "[tool.pinguard]\noutput = 'pins.txt'  # mine\n"
    write({"Dockerfile": DOCKERFILE, "pyproject.toml": config})
    assert [edit.path.name for edit in init().edits] == ["pins.txt", "Dockerfile"]
    assert "COPY pins.txt " in Path("Dockerfile").read_text()


def test_a_file_that_changed_since_the_diff_is_not_overwritten():
    write({"Dockerfile": DOCKERFILE})
    setup = init(write=False)
    write({"Dockerfile": "FROM scratch"})
    with pytest.raises(PinguardError, match="has changed"):
        setup.apply()
    assert files() == {Path("Dockerfile"): b"FROM scratch"}


@pytest.mark.index
def test_transformer_engine_on_a_triton_image_fails_at_its_line_and_is_mended(capsys):
    dockerfile = """
        FROM nvcr.io/nvidia/tritonserver:25.04-vllm-python-py3
        COPY serving.txt /requirements.txt
        RUN pip install -r /requirements.txt && \\
            pip install einops && \\
            pip install --no-build-isolation "transformer-engine[pytorch]" && \\
            pip install six && pip install idna && pip install iniconfig
        """
    write({"Dockerfile": dockerfile, "serving.txt": "tabulate", "requirements.txt": "cowsay"})

    def run(command):
        code = main([command, ".", "--exclude-newer", "2025-08-08", "--format", "json"])
        [target] = json.loads(capsys.readouterr().out)["targets"]
        return code, target, {each["name"]: each["version"] for each in target["packages"]}

    code, target, versions = run("check")
    [failure] = [finding for finding in target["findings"] if finding["severity"] == "fail"]
    assert (code, failure["package"]) == (1, "transformer-engine-cu12")
    assert failure["source"] == {"path": "Dockerfile", "line": 5}
    assert versions.keys() & {"tabulate", "cowsay"} == {"tabulate"}

    init()
    assert 'ENV PIP_CONSTRAINT="${PIP_CONSTRAINT} ' in Path("Dockerfile").read_text()
    assert run("pin")[0] == 0
    code, _, versions = run("check")
    assert (code, versions["transformer-engine-cu12"]) == (0, "2.5.0")
