"""The wheels on top of a conda environment, with channels on loopback."""

import asyncio
import random
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import pinguard
from pinguard.api.init import init
from pinguard.cli.main import main
from pinguard.inputs.arguments import read_inputs
from pinguard.wiring.requirement_text import RequirementText
from tests.kit.conda import SITE, dist_info, libraries
from tests.kit.files import write
from tests.kit.loopback import Said
from tests.kit.world import CUDA_12_BASE, SLIM, failures, module, verdicts, versions

pytest.importorskip("rattler", reason="it needs the `conda` extra")

MINIFORGE = (
    f"FROM {CUDA_12_BASE}\nCOPY . .\n"
    "RUN curl -o m.sh https://files.invalid/Miniforge3.sh && bash m.sh -b -p /c\n"
    "ENV PATH=/c/envs/e/bin:/c/bin:$PATH\n"
)


def environment(conda, pip, channels="conda-forge", more=""):
    text = f"name: e\nchannels: [{channels}]\ndependencies: [{conda}, {{pip: [{pip}]}}]\n{more}"
    write({"environment.yml": text})
    return "environment.yml"


def dockerfile(*runs):
    write({"Dockerfile": MINIFORGE + "".join(f"RUN {run}\n" for run in runs)})
    return "Dockerfile"


def gaps(report):
    return [each.message for each in report.findings if each.package is None]


@pytest.fixture
def torch(channels, world):
    """conda has 2.4.1, for CUDA where the solver sees a driver. PyPI's cannot load."""
    channels.add("cudnn", "9.1.0", libraries("libcudnn.so.9"))
    files = dist_info("torch", "2.4.1") | {f"{SITE}/torch/lib/libtorch.so": b""}
    files |= {f"{SITE}/torch/__init__.py": b""}
    channels.add("pytorch", "2.4.1", files, "python", build="cpu")
    files |= {f"{SITE}/torch/lib/libtorch_cuda.so": b""}
    channels.add(
        "pytorch", "2.4.1", files, "python", "cudnn", "__cuda", build="gpu", build_number=1
    )
    world.native("torch", "2.9.0", "libcudart.so.13")
    world.add("trainer", requires=["torch>=2"])


@pytest.mark.usefixtures("torch")
class TestTorch:
    def test_pip_keeps_condas(self, world):
        report = world.check(environment("pytorch", "trainer"))
        assert versions(report) == {"torch": "2.4.1", "trainer": "1.0"}
        assert verdicts(report) == {"torch": "unchecked", "trainer": "ok"}
        assert str(report.target.python.version) == "3.12.4"

    def test_its_modules_are_there_for_a_wheel_that_does_not_require_it(self, world):
        world.add("lax", files={"lax.py": "import torch"})
        assert verdicts(world.check(environment("pytorch", "lax"))) == {"lax": "ok"}

    def test_a_bound_that_it_does_not_meet_replaces_it(self, world):
        report = world.check(environment("pytorch", "'torch>=2.5'"))
        assert (versions(report), verdicts(report)) == ({"torch": "2.9.0"}, {"torch": "fail"})

    def test_it_is_kept_without_the_extra_too(self, world, monkeypatch):
        monkeypatch.setitem(sys.modules, "rattler", None)
        report = world.check(environment("python=3.12, pytorch=2.4.1", "trainer"))
        assert (versions(report)["torch"], failures(report)) == ("2.4.1", [])
        assert gaps(report) == [
            "conda's packages (pytorch) are not known: "
            "pinguard is installed without its `conda` extra"
        ]

    @pytest.mark.parametrize(("override", "verdict"), [("", "fail"), ("12.4", "ok")])
    def test_a_docker_build_sees_no_driver_unless_it_is_told(self, world, override, verdict):
        world.native("kernels", "1.0", "libtorch_cuda.so", requires=["torch"])
        create = f"CONDA_OVERRIDE_CUDA={override} conda create -n e pytorch"
        report = world.check(dockerfile(create, "pip install kernels"), image=None)
        assert verdicts(report)["kernels"] == verdict

    def test_a_library_that_it_has_loaded_serves_a_wheel_with_a_runpath(self, world):
        files = {"kernels/core.so": module("core", "libcudnn.so.9", runpath="/nowhere")}
        world.add("kernels", files=files, requires=["torch"])
        report = world.check(environment("pytorch", "kernels"), image=CUDA_12_BASE)
        assert verdicts(report)["kernels"] == "ok"

    def test_it_does_not_excuse_a_library_that_nothing_has(self, world):
        world.native("viewer", "1.0", "libGL.so.1", requires=["torch"])
        [failure] = failures(world.check(environment("pytorch", "viewer"), image=SLIM))
        assert (failure.missing, str(failure.source)) == (("libGL.so.1",), "environment.yml:3")

    def test_pin_moves_only_the_wheel(self, world):
        world.native("kernels", "1.0", "libcudnn.so.9", requires=["torch"])
        world.native("kernels", "1.1", "libcudnn.so.10", requires=["torch"])
        assert world.pins(environment("pytorch", "kernels"), image=CUDA_12_BASE) == ["kernels!=1.1"]

    def test_a_venv_does_not_see_it(self, world):
        runs = "conda create -n e pytorch", "python -m venv /v && /v/bin/pip install trainer"
        reports = pinguard.check(dockerfile(*runs), world.options(image=None)).targets
        assert [versions(each)["torch"] for each in reports] == ["2.9.0"]


@pytest.mark.parametrize(
    ("search", "more", "verdict"),
    [
        ({}, "", "ok"),
        ({"rpath": "/nowhere"}, "", "ok"),
        ({"runpath": "/nowhere"}, "", "fail"),
        ({"runpath": "/nowhere"}, "variables: {LD_LIBRARY_PATH: $CONDA_PREFIX/lib}", "ok"),
    ],
)
def test_a_wheel_finds_cudnn_only_where_the_loader_would(channels, world, search, more, verdict):
    channels.add("cudnn", "9.1.0", libraries("libcudnn.so.9"))
    world.add("kernels", files={"kernels/core.so": module("core", "libcudnn.so.9", **search)})
    report = world.check(environment("cudnn", "kernels", more=more), image=CUDA_12_BASE)
    assert verdicts(report) == {"kernels": verdict}


@pytest.mark.parametrize(("own", "verdict"), [(29, "fail"), (33, "ok")])
def test_condas_libstdcxx_comes_before_the_images(channels, world, own, verdict):
    channels.add("libstdcxx", "1", libraries("libstdc++.so.6", f"libstdc++.so.6.0.{own}"))
    core = module("core", "libstdc++.so.6", uses=("f@GLIBCXX_3.4.32@libstdc++.so.6",))
    world.add("fast", files={"fast/core.so": core})
    assert verdicts(world.check(environment("libstdcxx", "fast"))) == {"fast": verdict}


def test_an_installers_base_environment_may_hold_more(channels, world):
    world.native("viewer", "1.0", "libGL.so.1")
    runs = "conda install python=3.12", "pip install viewer"
    assert verdicts(world.check(dockerfile(*runs), image=None)) == {"viewer": "unchecked"}


def test_a_later_step_keeps_what_an_earlier_one_chose(channels, world):
    channels.add("base", "1.0", dist_info("base", "1.0"), channel="old")
    channels.add("top", "1.0", {}, "base", channel="old")
    channels.add("base", "2.0", dist_info("base", "2.0"))
    channels.add("other", "1.0", {}, "base")
    world.add("app", requires=["base"])
    runs = "conda create -n e -c old python top", "conda install -n e -c conda-forge -c old other"
    report = world.check(dockerfile(*runs, "pip install app"), image=None)
    assert versions(report)["base"] == "1.0"


@pytest.mark.parametrize(
    ("spec", "order", "version"),
    [
        ("base", "old, conda-forge", "1.0"),
        ("base", "conda-forge, old", "2.0"),
        ("old::base", "conda-forge", "1.0"),
    ],
)
def test_the_order_of_the_channels_counts(channels, world, spec, order, version):
    channels.add("base", "1.0", dist_info("base", "1.0"), channel="old")
    channels.add("base", "2.0", dist_info("base", "2.0"))
    world.add("app", requires=["base"])
    assert versions(world.check(environment(f"'{spec}'", "app", order)))["base"] == version


def test_the_solver_knows_the_targets_glibc_and_the_cutoff(channels, world):
    channels.add("base", "1.0", dist_info("base", "1.0"))
    channels.add("base", "2.0", dist_info("base", "2.0"), timestamp=1_750_000_000_000)
    channels.add("base", "3.0", dist_info("base", "3.0"), "__glibc >=2.39")
    world.add("app", requires=["base"])
    file = environment("base", "app")
    asked = ({}, {"image": SLIM}, {"image": SLIM, "exclude_newer": "2025-01-01"})
    assert [versions(world.check(file, **each))["base"] for each in asked] == ["3.0", "2.0", "1.0"]


@pytest.mark.parametrize(
    ("package", "verdict"), [("ffmpeg", "fail"), ("cuda-toolkit", "unchecked")]
)
def test_an_unknown_solve_excuses_a_gpu_library_only_if_it_names_one(world, package, verdict):
    world.native("kernels", "1.0", "libcudnn.so.9")
    report = world.check(environment(package, "kernels"), image=CUDA_12_BASE, offline_ok=True)
    assert verdicts(report) == {"kernels": verdict}


def test_an_environment_without_wheels_is_never_ok(channels, world):
    write({"environment.yml": "dependencies: [python]"})
    with pytest.raises(pinguard.PinguardError, match="only wheels are judged"):
        world.check(".")
    world.add("app")
    write({"requirements.txt": "app"})
    assert "conda environments passed over: environment.yml" in world.check(".").notes[-1]
    assert channels.requests == []


def test_a_solve_that_fails_is_unchecked_with_its_cause(channels, world):
    world.add("app")
    [gap] = gaps(world.check(environment("absent", "app")))
    assert "found no solution" in gap
    assert "absent" in gap.partition("no solution")[2]


@pytest.mark.parametrize("said", [Said(404), Said(401), Said(wire="drop")], ids=range(3))
def test_a_channel_that_does_not_answer_is_an_unknown(channels, world, capsys, said):
    channels.answer = lambda _: said
    world.add("app")
    command = [
        "check",
        environment("cudnn", "app"),
        "--image",
        SLIM,
        "-f",
        str(world.wheels),
        "--no-index",
    ]
    assert (main(command), main([*command, "--strict"])) == (0, 1)
    assert f"{channels.origin}/conda-forge did not answer" in " ".join(
        capsys.readouterr().out.split()
    )
    assert len(channels.requests) <= 6


def test_a_second_run_needs_no_channel(channels, world):
    channels.add("cudnn", "9.1.0", libraries("libcudnn.so.9"))
    world.native("kernels", "1.0", "libcudnn.so.9")
    first = world.check(environment("cudnn", "kernels"), image=SLIM)
    channels.requests.clear()
    second = world.check("environment.yml", image=SLIM, offline=True)
    assert verdicts(first) == verdicts(second) == {"kernels": "ok"}
    assert channels.requests == []


@pytest.mark.parametrize(
    "form", ["http://user:s3cret@{}/conda-forge", "http://{}/t/s3cret/conda-forge"]
)
def test_a_secret_reaches_its_channel_and_nothing_else(
    channels, world, form, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("PINGUARD_CACHE_DIR", str(cache := tmp_path_factory.mktemp("own")))
    answer = channels.answer
    channels.answer = lambda asked: (
        answer(asked) if "s3cret" in asked.path or "authorization" in asked.headers else Said(401)
    )
    world.add("app")
    url = form.format(f"127.0.0.1:{channels.port}")
    assert gaps(world.check(environment("python", "app", f"'{url}'"))) == []
    assert str(world.check("environment.yml").target.python.version) == "3.12.4"
    for spec, channel in (("absent", url), ("absent", f"{url}-not"), (f"'{url}::absent'", url)):
        [gap] = gaps(world.check(environment(spec, "app", f"'{channel}'")))
        assert "s3cret" not in gap
    assert [p for p in cache.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()] == []


@pytest.mark.parametrize("channel", ["file:///srv/channel", "/srv/channel", "./channel"])
def test_a_channel_on_disk_is_not_read(channels, world, channel):
    world.add("app")
    [gap] = gaps(world.check(environment("cudnn", "app", f"'{channel}'")))
    assert gap.endswith(f"{channel} is not on an http or https channel")


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_a_lock_needs_no_extra_and_only_the_lists_of_files(channels, world, monkeypatch, suffix):
    monkeypatch.setitem(sys.modules, "rattler", None)
    files = libraries("libcudnn.so.9") | {"share/large": random.Random(0).randbytes(3 << 20)}
    cudnn = channels.add("cudnn", "9.1.0", files, channel="nvidia", suffix=suffix)
    world.native("kernels", "1.0", "libcudnn.so.9")
    write({"spec.txt": f"@EXPLICIT\n{channels.python}\n{cudnn}#0123\n"})
    file = dockerfile("conda create -n e --file spec.txt", "pip install kernels")
    report = pinguard.check(file, world.options(image=None))
    assert (verdicts(report.targets[0]), gaps(report.targets[0])) == ({"kernels": "ok"}, [])
    assert report.bytes_downloaded < 2 << 20


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_a_damaged_package_is_unchecked(channels, world, suffix):
    url = channels.add("cudnn", "9.1.0", suffix=suffix)
    channels.files[url.removeprefix("https://conda.anaconda.org")] = b"<html>"
    world.add("app")
    [gap] = gaps(world.check(environment("cudnn", "app")))
    assert f"cudnn-9.1.0-0{suffix}" in gap


def test_pixi_in_a_dockerfile(channels, world):
    channels.add("cudnn", "9.1.0", libraries("libcudnn.so.9"))
    world.native("kernels", "1.0", "libcudnn.so.9")
    manifest = """
        [workspace]
        channels = ["conda-forge"]
        [dependencies]
        python = "3.12.*"
        [pypi-dependencies]
        kernels = "*"
        [feature.gpu.dependencies]
        cudnn = "*"
        [environments]
        gpu = ["gpu"]
    """
    write({"pixi.toml": manifest})
    files = (dockerfile(run) for run in ("pixi install", "pixi install -e gpu"))
    assert [verdicts(world.check(f, image=None))["kernels"] for f in files] == ["fail", "ok"]
    Path("Dockerfile").unlink()
    reports = pinguard.check(".", world.options(image=SLIM)).targets
    assert {each.label: verdicts(each)["kernels"] for each in reports} == {
        "pixi.toml": "fail",
        "pixi.toml (gpu)": "ok",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("environment.yml", "dependencies:\n  - python\n  - pip:\n    - 'kernels==1.1'  # why\n"),
        (
            "pixi.toml",
            '[workspace]\n[dependencies]\npython = "*"\n[pypi-dependencies]\nkernels = "==1.1"\n',
        ),
    ],
)
def test_fix_moves_a_wheel_in_its_file_and_init_leaves_the_file_alone(channels, world, name, text):
    world.native("kernels", "1.0", "libcudart.so.12")
    world.native("kernels", "1.1", "libcudart.so.13")
    write({name: text})
    init(name, world.options())
    assert Path(name).read_text() == text
    pinguard.fix(name, world.options())
    assert Path(name).read_text() == text.replace("1.1", "1.0")


def test_a_requirement_is_added_as_an_item_of_the_pip_list(world):
    write({"environment.yml": "dependencies:\n- pip:\n  - a\n- python\n"})
    [line] = read_inputs(["environment.yml"])[0].steps[0].demands
    edit = RequirementText(line).with_sibling(Requirement("b<2"))
    assert edit.after == "dependencies:\n- pip:\n  - a\n  - b<2\n- python\n"


def test_it_solves_inside_a_running_event_loop(channels, world):
    async def in_a_notebook():
        return world.check(environment("python", "app"))

    world.add("app")
    assert str(asyncio.run(in_a_notebook()).target.python.version) == "3.12.4"
