"""A run goes on past an index that does not answer, and never guesses what is on it."""

import json
import socket
from pathlib import Path

import pytest

import pinguard
from pinguard import Kind, Options, PinguardError, Verdict
from pinguard.cli.main import main
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.loopback import Said, Server
from tests.kit.world import CUDA_12, SLIM, failures, module, verdicts, versions

TORCH_ON_PYPI = "2.11.0"


@pytest.fixture
def dead():
    """A port that refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def pypi(world, monkeypatch):
    world.add("plain")
    world.add("numpy", "2.0")
    world.native("viewer", "1.0", "libGL.so.1", requires=["numpy"])
    world.add("trainer", requires=["torch"])
    extension = {"kernels/core.so": module("core", "libtorch.so", "libcudart.so.12")}
    world.add("kernels", files=extension, requires=["torch"])
    world.add("torch", "2.5.1")
    world.add("torch", TORCH_ON_PYPI)
    world.add("xformers", "0.0.28", requires=["torch==2.4.1"])
    for name in ("filelock", "networkx", "jinja2", "fsspec", "setuptools"):
        world.add(name, "70")
    for release in ("typing-extensions 4.15", "sympy 1.13.1", "triton 3.1.0", "triton 3.0.0"):
        world.add(*release.split())
    with Index(*world.wheels.iterdir()) as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


def built(*commands, image=SLIM, **options):
    write({"Dockerfile": "".join([f"FROM {image}\n", *(f"RUN {each}\n" for each in commands)])})
    return pinguard.check("Dockerfile", Options(offline_ok=True, **options)).targets[0]


def left_out(report):
    return {f.package for f in report.findings if f.severity is Verdict.UNCHECKED} - {None}


def run(capsys, *arguments):
    code = main(["check", *arguments, "--image", SLIM, "--format", "json"])
    output = capsys.readouterr()
    return code, json.loads(output.out)["targets"][0], output.err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("plain", 2), ("plain --offline-ok", 0), ("viewer", 1), ("house", 2), ("house viewer", 1)],
)
def test_the_report_is_printed_whatever_the_exit_code(pypi, dead, capsys, arguments, expected):
    code, target, errors = run(capsys, *arguments.split(), "--extra-index-url", dead)
    assert (code, target["complete"]) == (expected, False)
    assert any(dead in each["message"] and each["hint"] for each in target["findings"])
    assert (dead in errors) == (expected == 2)


@pytest.mark.parametrize("status", [401, 403])
def test_a_private_index_that_wants_a_login_leaves_its_packages_unchecked(pypi, capsys, status):
    with Server(lambda asked: Said(status)) as private:
        code, target, _ = run(capsys, "house", "plain", "--extra-index-url", private.origin)
    assert code == 2
    assert [(each["name"], each["verdict"]) for each in target["packages"]] == [("plain", "ok")]
    assert "house" in {each["package"] for each in target["findings"]}
    assert "netrc" in json.dumps(target["findings"])


def test_the_function_still_raises_if_nothing_was_reached(world, dead):
    with pytest.raises(PinguardError, match="cannot reach"):
        pinguard.check("plain", Options(image=SLIM, index_url=dead))


def test_a_dead_url_leaves_the_rest_judged(pypi, dead, capsys):
    code, target, _ = run(capsys, f"{dead}/house-1.0-py3-none-any.whl", "plain")
    found = {each["name"]: each["verdict"] for each in target["packages"]}
    assert (code, found) == (2, {"house": "unchecked", "plain": "ok"})


def test_a_release_that_only_the_dead_index_can_have_is_no_conflict(pypi, dead):
    report = built(f"pip install plain==1.0+house viewer --extra-index-url {dead}")
    assert left_out(report) == {"plain"}
    assert [each.package for each in failures(report)] == ["viewer"]


def test_a_local_folder_does_not_stand_in_for_a_dead_index(world, dead):
    world.add("plain")
    given = Options(image=SLIM, index_url=dead, find_links=[str(world.wheels)], offline_ok=True)
    assert versions(pinguard.check("plain", given).targets[0]) == {}


@pytest.mark.parametrize("path", ["simple", "pytorch/whl/nightly/cu128", "pytorch/whl/xpu"])
@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url"])
def test_a_later_step_keeps_what_is_unknown(pypi, dead, option, path):
    report = built(f"pip install torch {option} {dead}/{path}", "pip install trainer torch==2.5.1")
    assert (verdicts(report), left_out(report)) == ({"trainer": "ok"}, {"torch"})


@pytest.mark.parametrize(
    "again", ["pip uninstall -y torch && pip install", "pip install --force-reinstall"]
)
def test_what_is_installed_anew_is_known_again(pypi, dead, again):
    report = built(f"pip install torch -i {dead}", f"{again} torch")
    assert (versions(report), left_out(report)) == ({"torch": TORCH_ON_PYPI}, set())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pip install torch -i {0}/cu124", "2.6.0+cu124"),
        ("pip install torch==2.4.1 -i {0}/cpu/", "2.4.1+cpu"),
        ("pip install torch==2.5.1 torchvision -i {0}/rocm6.2", "2.5.1+rocm6.2"),
        ("pip install torchvision==0.19.0 -i {0}/cu121", "2.4.0+cu121"),
        ("pip install torch==2.5.1 --extra-index-url {0}/cu118", "2.5.1+cu118"),
        ("pip install torch==2.5.1+cu121 -f {0}/torch_stable.html", "2.5.1+cu121"),
        ("pip install torch==2.5.1 -f {0}/cu118/torch_stable.html", "2.5.1+cu118"),
        ("pip install {0}/cu118/torch-2.5.1%2Bcu118-cp312-cp312-linux_x86_64.whl", "2.5.1+cu118"),
        ("pip install torch xformers --extra-index-url {0}/cu118", "2.4.1+cu118"),
        ("uv pip install --system torch==2.5.1 --index {0}/cu121", "2.5.1+cu121"),
        (
            "uv pip install --system torch --index {0}/cu124 --exclude-newer 2024-12-01",
            "2.5.1+cu124",
        ),
        # pip takes the newest of all indexes, and this one ended long before.
        ("pip install torch --extra-index-url {0}/cu118", TORCH_ON_PYPI),
    ],
)
def test_the_table_says_which_torch_is_installed(pypi, dead, command, expected):
    report = built(command.format(f"{dead}/pytorch/whl"), "pip install trainer")
    assert versions(report)["torch"] == expected
    assert verdicts(report)["trainer"] == "ok"
    assert not report.complete


def test_a_page_of_every_build_does_not_say_which_is_taken(pypi, dead):
    report = built(f"pip install torch==2.5.1 -f {dead}/pytorch/whl/torch_stable.html")
    assert ("torch" in versions(report), left_out(report)) == (False, {"torch"})


def test_the_table_is_for_x86_64_only(pypi, dead):
    report = built(
        f"pip install torch plain --extra-index-url {dead}/pytorch/whl/cu118", arch="aarch64"
    )
    assert (versions(report), left_out(report)) == ({"plain": "1.0"}, {"torch"})


@pytest.mark.parametrize(
    ("build", "hardware", "expected"),
    [
        ("2.5.1+cu124", {"gpus": ["H100"], "driver": "550.54.15"}, []),
        ("2.5.1+cu124", {"gpus": ["RTX5090"]}, [Kind.NO_GPU_CODE]),
        ("2.7.1+cu128", {"gpus": ["RTX5090"]}, []),
        ("2.7.1+cu128", {"gpus": ["V100"]}, [Kind.NO_GPU_CODE]),
        ("2.9.0+cu130", {"driver": "550.54.15"}, [Kind.DRIVER_TOO_OLD]),
        ("2.5.1+rocm6.2", {"gpus": ["H100"]}, [Kind.NO_GPU_CODE]),
    ],
)
def test_the_driver_and_the_gpu_are_judged(pypi, dead, build, hardware, expected):
    index = f"{dead}/pytorch/whl/{build.partition('+')[2]}"
    report = built(f"pip install torch=={build} -i {index}", **hardware)
    assert [each.kind for each in failures(report)] == expected


@pytest.mark.parametrize(("label", "loads"), [("cu124", True), ("cu118", False), ("cpu", False)])
def test_an_extension_is_judged_beside_that_build(pypi, dead, label, loads):
    report = built(f"pip install torch==2.5.1 -i {dead}/pytorch/whl/{label}", "pip install kernels")
    assert [f.missing for f in failures(report)] == ([] if loads else [("libcudart.so.12",)])


def test_common_packages_from_that_index_hide_no_failure(pypi, dead):
    report = built(f"pip install torchvision -i {dead}/pytorch/whl/cu124", "pip install viewer")
    assert [each.missing for each in failures(report)] == [("libGL.so.1",)]
    assert "numpy" not in versions(report)
    assert any("numpy" in each.message for each in report.findings)


def test_a_lock_names_the_build(pypi, dead):
    lock = f"""version = 1
[[package]]
name = "app"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "torch" }}]
[[package]]
name = "torch"
version = "2.9.0+cu130"
source = {{ registry = "{dead}/pytorch/whl/cu130" }}
"""
    project = '[project]\nname = "app"\nversion = "1"\ndependencies = ["torch"]\n'
    write({"uv.lock": lock, "pyproject.toml": project})
    report = pinguard.check("uv.lock", Options(image=SLIM, driver="550.54.15")).targets[0]
    assert [(f.package, f.kind) for f in failures(report)] == [("torch", Kind.DRIVER_TOO_OLD)]


def test_pin_adds_what_is_proved_and_lifts_nothing(world, dead):
    world.native("engine", "1.0", "libcublas.so.12")
    world.native("engine", "1.1", "libcublas.so.13")
    world.add("plain")
    with Index(*world.wheels.iterdir()) as index:
        given = {"image": CUDA_12, "index_url": index.url}
        pinguard.pin("engine", Options(**given), output="pins.txt")
        before = Path("pins.txt").read_text()
        doubtful = Options(**given, extra_index_urls=[dead])
        assert pinguard.pin("plain", doubtful, output="pins.txt").errors
        pinguard.pin("engine", doubtful, output="new.txt")
    assert "engine!=1.1" in before
    assert Path("pins.txt").read_text() == Path("new.txt").read_text() == before


def test_a_hash_that_rules_out_every_file_is_named(pypi):
    write({"requirements.txt": f"plain==1.0 --hash=sha256:{'0' * 64}\n"})
    with pytest.raises(PinguardError, match="has an allowed hash") as caught:
        pinguard.check("requirements.txt", Options(image=SLIM))
    assert pypi.files["plain-1.0-py3-none-any.whl"].sha256 in caught.value.hint


def test_an_import_of_what_the_dead_index_has_is_no_finding_of_its_own(world, dead, monkeypatch):
    world.add("painter", requires=["pillow"], files={"painter/__init__.py": b"import PIL, house"})
    with Index(*world.wheels.iterdir()) as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        first = f"pip install pillow -i {dead}/pytorch/whl/cu124"
        report = built(first, f"pip install house -i {dead}", "pip install painter")
    assert verdicts(report) == {"painter": "ok"}


def test_what_the_table_gives_is_not_taken_for_the_images_own(pypi, dead):
    image = "pytorch/pytorch:2.0.1-cuda11.7-cudnn8-runtime"
    wanted = f"torch==2.3.1 torchaudio==2.3.1 -i {dead}/pytorch/whl/cu121"
    report = built(f"pip install {wanted}", image=image)
    (finding,) = (each for each in report.findings if each.kind is Kind.BUILD_MISMATCH)
    assert finding.severity is Verdict.WARN
    assert finding.detail == "the image's torchvision was compiled against that one"


def test_the_packages_of_one_dead_index_are_one_cause(pypi, dead, capsys):
    main(["check", "house", "garden", "--image", SLIM, "--index-url", dead, "--offline-ok"])
    assert capsys.readouterr().out.count("\n      it could not be looked up") == 1
