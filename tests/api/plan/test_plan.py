"""`plan` on small wheels. Each Dockerfile that it gives is checked again as a user would."""

import json
import socket
from pathlib import Path

import pytest

import pinguard
from pinguard import Options, PinguardError, Verdict
from pinguard.cli.main import main
from pinguard.data import table
from pinguard.model.plan import Rename
from tests.kit.fatbins import kernels
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.world import module, versions

V100, H100, RTX = "V100@535.104.05", "H100@570.133.20", "RTX 5090@580.65.06"
PLAIN = "python:3.12-slim-trixie"


def planned(world, *inputs, machines=(), **options):
    given = world.options(machines=machines, **{"image": None, **options})
    result = pinguard.plan(inputs, given)
    for plan in result.plans:
        Path("Planned.dockerfile").write_text(plan.dockerfile)
        report = pinguard.check("Planned.dockerfile", Options(machines=plan.machines))
        assert not report.failed
        assert (report.targets[0].target.name, versions(report.targets[0])) == (
            plan.image,
            versions(plan),
        )
    return result


def one(world, *inputs, **options):
    result = planned(world, *inputs, **options)
    assert not result.failed
    (plan,) = result.plans
    return plan


@pytest.fixture
def engine(world):
    world.add("engine", "1.0", kernels("engine", 12, 70, 90))
    world.add("engine", "1.1", kernels("engine", 12, 90, 120))
    world.add("engine", "2.0", kernels("engine", 13, 90, 120))
    return world


@pytest.fixture
def arrays(world):
    world.native("arrays-cuda12x", "1.0", "libcublas.so.12")
    world.native("arrays-cuda12x", "2.0", "libcublas.so.12")
    world.native("arrays-cuda13x", "2.0", "libcublas.so.13")
    world.native("arrays-cuda13x", "3.0", "libcublas.so.13")
    return world


@pytest.mark.parametrize(
    ("machine", "version"), [(V100, "1.0"), (H100, "1.1"), (RTX, "2.0"), ("V100@580", "1.0")]
)
def test_the_newest_release_that_runs_is_taken_on_the_smallest_image(engine, machine, version):
    plan = one(engine, "engine", machines=[machine])
    assert (plan.image, versions(plan), plan.machines) == (PLAIN, {"engine": version}, (machine,))


def test_it_says_why_the_newest_release_was_not_taken(engine):
    (held,) = one(engine, "engine", machines=[H100]).held_back
    assert (held.name, str(held.version), str(held.newest)) == ("engine", "1.1", "2.0")
    assert held.reason == f"2.0: needs driver 580 for CUDA 13, the driver is 570.133.20 ({H100})"
    write({"requirements.txt": "engine<2\n"})
    (held,) = one(engine, "requirements.txt", machines=[RTX]).held_back
    assert held.reason == "2.0 is outside engine<2 at requirements.txt:1"


def test_a_package_that_would_fall_back_to_the_cpu_moves_if_it_can(world):
    for version, cuda in (("1.0", 12), ("2.0", 13)):
        files = {"booster/cpu.so": module("cpu"), **kernels("booster/backend", cuda, 90)}
        world.add("booster", version, files)
    assert world.check("booster", image=PLAIN, machines=[H100]).verdict is Verdict.WARN
    assert versions(one(world, "booster", machines=[H100])) == {"booster": "1.0"}
    assert one(world, "booster>1", machines=[H100]).report.verdict is Verdict.WARN


def test_a_fleet_is_split_only_if_no_build_covers_it(engine):
    first, second = planned(engine, "engine", machines=[RTX, V100, H100]).plans
    assert (first.machines, second.machines) == ((V100, H100), (RTX,))
    assert (first.split, second.split.machine) == (None, RTX)
    assert [each.missing for each in second.split.findings] == [("sm_120",)]
    engine.add("engine", "0.9", kernels("engine", 12, 70, 90, 120))
    assert versions(one(engine, "engine", machines=[RTX, V100, H100])) == {"engine": "0.9"}


def test_a_machine_with_no_plan_leaves_the_others_together(engine):
    result = planned(engine, "engine", machines=[H100, "RTX 5090@535", "P100@535", RTX])
    assert [plan.machines for plan in result.plans] == [(H100, RTX)]
    assert [each.machine for each in result.unserved] == ["P100@535", "RTX 5090@535"]
    assert "needs driver 570" in result.unserved[1].findings[0].message


@pytest.mark.parametrize(
    ("needs", "machine", "image"),
    [
        ("libcublas.so.12", V100, "nvidia/cuda:12.9.1-runtime-ubuntu24.04"),
        ("libcublas.so.12", RTX, "nvidia/cuda:12.9.1-runtime-ubuntu24.04"),
        ("libcublas.so.12", "RTX 5090@570", "nvidia/cuda:12.8.1-runtime-ubuntu24.04"),
        ("libcublas.so.12", "RTX 4090@550", "nvidia/cuda:12.4.1-runtime-ubuntu22.04"),
        ("libcublas.so.13", RTX, "nvidia/cuda:13.0.2-runtime-ubuntu24.04"),
        ("libcublas.so.11", V100, "nvidia/cuda:11.8.0-runtime-ubuntu22.04"),
        ("libcudnn.so.9", H100, "nvidia/cuda:12.9.1-cudnn-runtime-ubuntu24.04"),
        ("libcudnn.so.8", V100, "nvidia/cuda:12.2.2-cudnn8-runtime-ubuntu22.04"),
        ("libamdhip64.so.6", "MI300X", "rocm/dev-ubuntu-24.04:6.4.4-complete"),
    ],
)
def test_the_image_has_what_the_wheels_do_not_bring(world, needs, machine, image):
    world.native("solver", "1.0", needs)
    plan = one(world, "solver", machines=[machine])
    assert (plan.image, plan.python, plan.report.verdict) == (image, "3.12", Verdict.OK)


def test_a_missing_library_becomes_an_os_package(world):
    world.add("viewer", "0.9")
    world.native("viewer", "1.0", "libGL.so.1")
    plan = one(world, "viewer")
    assert (plan.os_packages, versions(plan)) == (("libgl1",), {"viewer": "1.0"})


@pytest.mark.parametrize(
    ("asked", "machine", "taken"),
    [
        ("arrays-cuda12x", RTX, {"arrays-cuda12x": "2.0"}),
        ("arrays-cuda13x", H100, {"arrays-cuda12x": "2.0"}),
        ("arrays-cuda13x==3.0", "V100@580", {"arrays-cuda12x": "2.0"}),
    ],
)
def test_a_name_for_a_cuda_major_changes_only_if_it_must(arrays, asked, machine, taken):
    plan = one(arrays, asked, machines=[machine])
    assert versions(plan) == taken
    assert plan.renames == (Rename("arrays-cuda13x", "arrays-cuda12x"),) * ("13" in asked)


def test_a_bare_name_splits_a_fleet_that_has_no_cuda_in_common(world):
    world.add("jax", extras=["cuda11", "cuda12", "cuda13"])
    result = planned(world, "jax", machines=["K80@470.82.01", RTX])
    assert [plan.renames[0].after for plan in result.plans] == ["jax[cuda11]", "jax[cuda13]"]
    assert result.plans[1].split.machine == RTX


def test_a_bound_that_the_plan_adds_is_the_reason(world):
    world.add("legacy", "1.0", {"legacy.py": "import pkg_resources"})
    world.add("setuptools", "80.0", {"pkg_resources/__init__.py": ""})
    world.add("setuptools", "84.0", {"setuptools.py": ""})
    (held,) = one(world, "legacy").held_back
    assert held.reason == "84.0 is outside setuptools<82"


def test_a_vendors_wheel_that_a_driver_cannot_run_is_noted(world):
    world.add("booster", requires=["nvidia-nccl-cu13"])
    world.add("nvidia-nccl-cu13")
    assert one(world, "booster", machines=[V100, RTX]).report.notes == (
        f"nvidia-nccl-cu13 is for CUDA 13, which the driver of {V100} cannot run",
    )


def test_another_python_is_taken_for_a_wheel(world):
    world.sdist("old", "1.0")
    world.add("old", "1.0", tag="cp310-cp310-manylinux_2_17_x86_64")
    assert one(world, "old").image == "python:3.10-slim-trixie"
    world.add("plain")
    plan = one(world, "old", "plain", python="3.13")
    assert (plan.python, plan.os_packages) == ("3.13", ("build-essential",))
    assert plan.report.verdict is Verdict.UNCHECKED


@pytest.mark.parametrize(
    ("requires", "chosen", "python"),
    [
        (">=3.13", "", "3.13"),
        (">=3.10.2,<3.12", "", "3.11"),
        (">=3.9", "# ours\r\n3.10.4\r\n", "3.10"),
    ],
)
def test_the_projects_python_is_kept(world, requires, chosen, python):
    world.add("plain")
    project = (
        f'name = "app"\nversion = "1"\nrequires-python = "{requires}"\ndependencies = ["plain"]'
    )
    write({"app/pyproject.toml": f"[project]\n{project}\n", "app/.python-version": chosen})
    assert one(world, "app").python == python


def test_the_configuration_names_the_fleet_and_its_image_is_not_kept(engine):
    settings = f'image = "ubuntu:22.04"\nmachines = ["{H100}", "{V100}"]\ninputs = ["engine"]'
    write({"pinguard.toml": settings})
    (plan,) = pinguard.plan((), engine.options(image=None)).plans
    assert (plan.image, plan.machines) == (PLAIN, (H100, V100))


def test_a_named_image_is_kept(arrays):
    image = "nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04"
    plan = one(arrays, "arrays-cuda12x", machines=[RTX], image=image)
    assert (plan.image, versions(plan)) == (image, {"arrays-cuda13x": "3.0"})


def test_constraints_markers_and_local_wheels_reach_the_dockerfile(world):
    world.add("base", "1.0")
    world.add("base", "2.0")
    file = world.add("tool", requires=["base"])
    write({"limits.txt": "base<2\n", "wanted.txt": f"{file}\npywin32; os_name == 'nt'\n"})
    plan = one(world, "wanted.txt", constraint_files=["limits.txt"])
    assert versions(plan) == {"base": "1.0", "tool": "1.0"}
    assert "pywin32" not in plan.dockerfile


def test_credentials_stay_out_of_the_dockerfile(world):
    with Index(world.add("tool")) as index:
        url = index.url.replace("://", "://me:hunter2@")
        (plan,) = pinguard.plan("tool", Options(index_url=url)).plans
    assert f"--index-url {index.url}" in plan.dockerfile
    assert "hunter2" not in plan.dockerfile + repr(plan.indexes)


def test_every_image_of_the_table_is_what_its_row_says():
    def describe(image):
        return pinguard.info(options=Options(image=image)).targets[0].target

    for python, image in table("plan")["plain"].items():
        assert describe(image).python.minor == python
    for row in table("plan")["toolkits"]:
        for target in map(describe, row["images"]):
            toolkit = target.cuda if row["vendor"] == "CUDA" else target.rocm
            assert f"{toolkit.major}.{toolkit.minor}" == row["version"]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (["absent"], {}, "absent was not found"),
        (["engine"], {"python": "3.5"}, "no image is known for Python 3.5"),
        (["engine"], {"image": "rockylinux:9"}, "for Debian and Ubuntu"),
        (["empty.txt"], {}, "name no package"),
    ],
)
def test_what_cannot_be_planned_is_refused(engine, inputs, options, message):
    write({"empty.txt": "# nothing\n"})
    with pytest.raises(PinguardError, match=message):
        planned(engine, *inputs, **options)


class TestTorch:
    """PyPI's builds pin their CUDA, and PyTorch's index is a mirror on loopback."""

    @pytest.fixture(autouse=True)
    def _pypi(self, world, monkeypatch):
        for version, cuda, code in [("2.7.1", "12.6", (60, 70)), ("2.10.0", "12.8", (70, 120))]:
            needs = [f"nvidia-cuda-runtime-cu12=={cuda}.1"]
            world.add("torch", version, kernels("torch", 12, *code), requires=needs)
            world.add("nvidia-cuda-runtime-cu12", f"{cuda}.1")
        world.add("torch", "2.11.0", kernels("torch", 13, 120), requires=["cuda-toolkit==13.0.2"])
        world.add("cuda-toolkit", "13.0.2")
        for name in ("filelock", "networkx", "jinja2", "fsspec", "setuptools", "sympy"):
            world.add(name, "70")
        world.add("typing-extensions", "4.15")
        world.add("triton", "3.6.0")
        with Index(*world.wheels.iterdir()) as index:
            monkeypatch.setenv("PIP_INDEX_URL", index.url)
            yield

    @pytest.fixture
    def mirror(self, monkeypatch):
        return lambda url: monkeypatch.setitem(table("plan")["torch"], "index", url)

    @pytest.fixture
    def dead(self, mirror):
        with socket.socket() as bound:
            bound.bind(("127.0.0.1", 0))
            mirror(f"http://127.0.0.1:{bound.getsockname()[1]}/pytorch/whl/{{label}}")
            yield

    def test_a_newer_build_is_taken_from_an_index_that_answers(self, world, mirror):
        with Index(world.add("torch", "2.11.0+cu126", kernels("torch", 12, 70))) as index:
            mirror(index.url)
            (plan,) = pinguard.plan("torch", Options(machines=[V100])).plans
        assert (versions(plan), plan.indexes) == ({"torch": "2.11.0+cu126"}, (index.url,))
        assert plan.report.complete

    @pytest.mark.usefixtures("dead")
    def test_a_build_that_was_read_comes_before_one_from_the_table(self):
        (plan,) = pinguard.plan("torch", Options(machines=[V100])).plans
        assert (versions(plan)["torch"], plan.indexes, plan.report.complete) == ("2.10.0", (), True)
        assert "torch 2.11.0+cu126 would run too" in plan.report.notes[-1]

    @pytest.mark.usefixtures("dead")
    @pytest.mark.parametrize(
        ("asked", "machine", "build"),
        [("torch", "MI300X", "2.11.0+rocm7.1"), ("torch>=2.11", V100, "2.11.0+cu126")],
    )
    def test_a_build_from_the_table_is_said_to_be_unchecked(self, asked, machine, build):
        result = pinguard.plan(asked, Options(machines=[machine]))
        (plan,) = result.plans
        assert (versions(plan)["torch"], plan.report.complete, result.clean) == (
            build,
            False,
            False,
        )
        assert f"/whl/{build.partition('+')[2]} " in plan.dockerfile

    @pytest.mark.usefixtures("dead")
    def test_two_gpus_that_no_build_covers_get_two_plans(self):
        plans = pinguard.plan("torch", Options(machines=["P100@535", RTX])).plans
        assert [versions(plan)["torch"] for plan in plans] == ["2.7.1", "2.11.0"]


def run(capsys, *words):
    code = main(["plan", "engine", "--no-index", "-f", "wheels", *words])
    return code, capsys.readouterr().out


def test_the_json_keeps_its_contract(engine, capsys):
    code, printed = run(capsys, "--machine", V100, "--machine", "P100@535", "--format", "json")
    document = json.loads(printed)
    (plan,) = document["plans"]
    assert (code, document["schema"], document["unserved"][0]["machine"]) == (1, 1, "P100@535")
    assert [plan[key] for key in ("image", "machines", "python", "os_packages", "complete")] == [
        PLAIN,
        [V100],
        "3.12",
        [],
        True,
    ]
    assert [(each["name"], each["version"]) for each in plan["packages"]] == [("engine", "1.0")]
    assert run(capsys, "--machine", V100, "--format", "dockerfile") == (0, plan["dockerfile"])


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_report_has_each_dockerfile_and_the_cause_of_the_split(engine, capsys, form):
    code, printed = run(capsys, "--machine", V100, "--machine", RTX, "--format", form)
    assert (code, printed.count(f"\nFROM {PLAIN}\n")) == (0, 2)
    assert f"{RTX} cannot join plan 1" in printed.replace("`", "")
    assert run(capsys, "--machine", V100, "--machine", RTX, "--format", "dockerfile") == (2, "")


def test_progress_names_the_machines(engine):
    said = []
    planned(engine, "engine", machines=[V100], progress=lambda activity, *_: said.append(activity))
    assert f"planning for {V100}" in said
