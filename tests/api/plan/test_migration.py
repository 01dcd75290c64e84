"""`plan Dockerfile --image NEW`. Each diff is applied with patch, and the result is checked."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

import pinguard
from pinguard import PinguardError
from pinguard.cli.main import main
from pinguard.model.plan import Rename
from tests.kit.fatbins import kernels
from tests.kit.files import write
from tests.kit.manual import examples
from tests.kit.world import CUDA_12, versions

NEW = "nvidia/cuda:13.0.2-cudnn-runtime-ubuntu24.04"
INSTALL = "COPY requirements.txt .\nRUN pip install -r requirements.txt\n"


@pytest.fixture
def project(world):
    world.native("arrays-cuda12x", "1.0", "libcublas.so.12")
    for version in ("2.0", "3.0"):
        world.native("arrays-cuda13x", version, "libcublas.so.13")
    for version, cuda in (("1.0", 12), ("1.1", 13), ("1.2", 12)):
        world.native("engine", version, f"libcublas.so.{cuda}")
    world.add("grad", extras=["cuda12", "cuda13"])
    write({"Dockerfile": f"FROM {CUDA_12}\n{INSTALL}"})
    return world


def migrated(world, requirements, **options):
    write({"requirements.txt": requirements})
    before = Path("Dockerfile").read_text()
    result = pinguard.plan("Dockerfile", world.options(image=NEW, **options))
    assert Path("Dockerfile").read_text() == before
    subprocess.run(["patch", "-sp0"], input=result.migration.diff, text=True, check=True)
    after = world.check("Dockerfile", image=None, **options)
    (plan,) = result.plans
    assert (plan.image, versions(plan), plan.report.verdict) == (
        NEW,
        versions(after),
        after.verdict,
    )
    assert plan.dockerfile == Path("Dockerfile").read_text()
    return result


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("arrays-cuda12x", "arrays-cuda13x"),
        ("Arrays_CUDA12x == 1.0  # why", "arrays-cuda13x == 2.0  # why"),
        ("arrays-cuda12x>=1", "arrays-cuda13x>=1"),
        ("grad[cuda12]==1.0", "grad[cuda13]==1.0"),
        ("engine==1.0", "engine==1.1"),
    ],
)
def test_a_line_is_renamed_or_moved(project, before, after):
    assert not migrated(project, f"{before}\n").failed
    assert Path("requirements.txt").read_text() == f"{after}\n"


def test_it_says_what_breaks_and_pins_a_free_requirement(project):
    result = migrated(project, "arrays-cuda12x\nengine\n")
    assert [each.package for each in result.migration.breaks] == ["arrays-cuda12x", "engine"]
    assert result.plans[0].renames == (Rename("arrays-cuda12x", "arrays-cuda13x"),)
    moves = {each.name: (str(each.before), str(each.after)) for each in result.migration.moves}
    assert (moves["engine"], result.failed) == (("1.2", "1.1"), False)


def test_a_machine_that_the_new_image_leaves_behind_is_named(project):
    result = migrated(project, "arrays-cuda12x\n", machines=["H100@580", "RTX 4090@550"])
    assert [each.machine for each in result.unserved] == ["RTX 4090@550"]


def test_a_gpu_that_the_new_cuda_has_dropped_is_named(project):
    (plan,) = migrated(project, "grad\n", machines=["V100@580", "T4@580"]).plans
    dropped = [note.partition(":")[0] for note in plan.report.notes if "dropped" in note]
    assert dropped == ["CUDA 13 has dropped V100 (sm_70)"]


@pytest.mark.parametrize("text", ["grad\r\nengine=={}\r\n", "grad\nengine=={}"])
def test_the_diff_has_the_line_endings_of_the_file(project, text):
    assert not migrated(project, text.format("1.0")).failed
    assert Path("requirements.txt").read_bytes().decode() == text.format("1.1")


def test_the_stage_that_installs_moves_along_and_an_arg_gives_way(project):
    builder = f"ARG V=12.9.1\nFROM {CUDA_12} AS b\nRUN python3 -m venv /v\nENV PATH=/v/bin:$PATH\n"
    final = (
        "FROM nvidia/cuda:${V}-runtime-ubuntu24.04\nCOPY --from=b /v /v\nENV PATH=/v/bin:$PATH\n"
    )
    write({"Dockerfile": builder + INSTALL + final})
    lines = migrated(project, "arrays-cuda12x\n").plans[0].dockerfile.splitlines()
    assert [line for line in lines if line.startswith("FROM")] == [
        f"FROM {NEW.replace('runtime', 'devel')} AS b",
        f"FROM {NEW}",
    ]


def test_a_mistyped_image_is_refused(project):
    write({"requirements.txt": "engine\n"})
    with pytest.raises(PinguardError):
        pinguard.plan("Dockerfile", project.options(image="nvidia/cuda:13.0", offline=True))


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_each_format_has_the_diff(project, capsys, form):
    write({"requirements.txt": "arrays-cuda12x\n"})
    command = shlex.split(examples("plan-a-fleet.md", "sh")[1])[1:]
    assert main([*command, "--no-index", "-f", "wheels", "--format", form]) == 0
    printed = capsys.readouterr().out
    diff = json.loads(printed)["migration"]["diff"] if form == "json" else printed
    assert "-arrays-cuda12x\n+arrays-cuda13x\n" in diff


def test_fix_takes_a_fleet(world):
    world.add("kernels", "1.0", kernels("kernels", 12, 70, 90))
    world.add("kernels", "1.1", kernels("kernels", 12, 90))
    write({"requirements.txt": "kernels==1.1\n"})
    line = "fix requirements.txt --image python:3.12-slim --no-index -f wheels --yes"
    assert main([*line.split(), "--machine", "H100@570", "--machine", "V100@535"]) == 0
    assert Path("requirements.txt").read_text() == "kernels==1.0\n"
