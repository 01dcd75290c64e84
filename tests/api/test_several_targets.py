"""A target that cannot be run is a result beside the others."""

import pytest

import pinguard
from tests.kit.world import CUDA_12

BROKEN = {
    "no such release": 'inputs = ["absent"]',
    "no such stage": 'inputs = ["engine"]\nstage = "gone"',
    "no such root": 'inputs = ["engine"]\nroot = "gone"',
}


def configure(world, *tables):
    world.native("engine", "1", "libcublas.so.12")
    text = "".join(f"[targets.t{number}]\n{table}\n" for number, table in enumerate(tables))
    (world.folder / "pinguard.toml").write_text(f'image = "{CUDA_12}"\n{text}')
    return pinguard.Options(no_index=True, find_links=[str(world.wheels)])


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
@pytest.mark.parametrize("command", [pinguard.check, pinguard.pin])
def test_the_other_targets_are_checked(world, command, broken):
    report = command(".", configure(world, broken, 'inputs = ["engine"]'))
    assert [(each.label, each.verdict) for each in report.targets] == [("t1", "ok")]
    (error,) = report.errors
    assert error.message.startswith("t0 was not checked: ")
    assert (report.skipped, report.clean) == ((error,), False)


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
@pytest.mark.parametrize("count", [1, 2])
def test_it_raises_if_no_target_can_be_run(world, broken, count):
    with pytest.raises(pinguard.PinguardError, match=r"absent|gone|stage"):
        pinguard.check(".", configure(world, *[broken] * count))


def test_one_output_is_refused_although_only_one_target_could_be_run(world):
    options = configure(world, BROKEN["no such root"], 'inputs = ["engine"]')
    with pytest.raises(pinguard.PinguardError, match="2 targets would share"):
        pinguard.pin(".", options, output=world.output)


def test_a_named_image_settles_the_from_line_and_nothing_else(world):
    world.native("engine", "1", "libcublas.so.12")
    lines = "ARG BASE\nFROM $BASE\nENV LD_LIBRARY_PATH=${TOOLS%/*}/lib\nRUN pip install engine\n"
    (world.folder / "Dockerfile").write_text(lines)
    options = pinguard.Options(image=CUDA_12, no_index=True, find_links=[str(world.wheels)])
    (target,) = pinguard.check("Dockerfile", options).targets
    assert [each.message for each in target.findings] == [
        "only the build knows a folder in LD_LIBRARY_PATH"
    ]
