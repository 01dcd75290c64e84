"""`--machine`, `--machines` and their configuration keys."""

import json
from pathlib import Path

import pytest

from pinguard import Options, PinguardError
from pinguard.api.hardware import named_hardware
from pinguard.cli.main import main
from tests.kit.fatbins import kernels
from tests.kit.world import SLIM, failures

V100, H100, RTX = "V100@535.104.05", "H100@570.133.20", "RTX 5090@580.65.06"
SMI = "name, driver_version\nTesla V100-SXM2-16GB, 535.104.05\nNVIDIA H100 80GB HBM3, 570.133.20\n"
FLEET = [
    ("Tesla V100-SXM2-16GB@535.104.05", "sm_70"),
    ("NVIDIA H100 80GB HBM3@570.133.20", "sm_90"),
]


@pytest.fixture
def engine(world):
    world.add("engine", "1.0", kernels("engine", 12, 70, 90))
    world.add("engine", "1.1", kernels("engine", 12, 90, 120))
    world.add("engine", "1.2", kernels("engine", 13, 90, 120))
    return world


def told(report):
    return {(f.kind.value, f.package): f.machines for f in failures(report)}


def fleet(**options):
    machines = named_hardware(Options(**options)).machines
    return [(name, hardware.gpus[0].architecture) for name, hardware in machines]


def test_each_finding_names_its_machines(engine):
    report = engine.check("engine==1.1", image=SLIM, machines=[V100, H100, "P100@535", RTX])
    assert {f.missing: f.machines for f in failures(report)} == {
        ("sm_70",): (V100,),
        ("sm_60",): ("P100@535",),
    }


def test_a_driver_counts_only_for_its_own_gpu(engine):
    assert not engine.check("engine==1.1", image=SLIM, machines=["H100@535", RTX]).findings
    report = engine.check("engine==1.1", image=SLIM, machines=["H100@580", "RTX 5090@535"])
    assert told(report) == {("driver-too-old", None): ("RTX 5090@535",)}


def test_one_constraint_file_holds_for_all(engine):
    assert engine.pins("engine", image=SLIM, machines=[RTX]) == []
    report = engine.pin("engine", image=SLIM, machines=[V100, H100])
    assert [str(each.version) for each in report.packages] == ["1.0"]
    for machine in (V100, H100):
        assert not engine.check(
            "engine", image=SLIM, machines=[machine], constraint_files=[engine.output]
        ).findings


def test_an_amd_machine_is_judged_beside_the_others(engine):
    report = engine.check("engine==1.1", image=SLIM, machines=[H100, "AMD Instinct MI300X@6.10.5"])
    assert told(report) == {("no-gpu-code", "engine"): ("AMD Instinct MI300X@6.10.5",)}


@pytest.mark.parametrize("form", ["text", "markdown", "github", "sarif", "json"])
def test_every_format_names_the_machine(engine, capsys, form):
    line = f"check engine==1.1 --no-index -f wheels --image {SLIM} --format {form}"
    assert main([*line.split(), "--machine", V100, "--machine", H100]) == 1
    printed = capsys.readouterr().out
    if form == "json":
        (target,) = json.loads(printed)["targets"]
        assert (target["machines"], target["findings"][0]["machines"]) == ([V100, H100], [V100])
    else:
        assert f"on {V100}" in printed.replace(": `", " ")


def test_options_replace_the_configured_hardware(engine):
    Path("fleet.csv").write_text(SMI)
    Path("pinguard.toml").write_text(f'machines = ["{RTX}"]\nmachines-file = "fleet.csv"')

    def hardware(**options):
        found = engine.check("engine==1.1", image=SLIM, **options).target.hardware
        return [gpu.architecture for gpu in found.gpus]

    assert hardware() == ["sm_120", "sm_70", "sm_90"]
    assert hardware(gpus=["T4"]) == hardware(machines=["T4@570"]) == ["sm_75"]
    Path("pinguard.toml").write_text('driver = "570"\n[targets.a]\nmachines = "T4@535"')
    assert hardware(targets=["a"]) == ["sm_75"]


@pytest.mark.parametrize(
    ("text", "architecture", "driver"),
    [
        ("H100:570", "sm_90", "570"),
        ("H100 570.133.20", "sm_90", "570.133.20"),
        ("NVIDIA H100 80GB HBM3, 570.133.20", "sm_90", "570.133.20"),
        ("8xH100@570", "sm_90", "570"),
        ("GeForce 4090 @ 550", "sm_89", "550"),
        ("GTX 750", "sm_50", None),
    ],
)
def test_a_machine_is_read_as_people_write_it(text, architecture, driver):
    hardware = named_hardware(Options(machines=[text]))
    assert ([gpu.architecture for gpu in hardware.gpus], hardware.driver) == (
        [architecture],
        driver,
    )


def test_gpu_and_driver_join_a_fleet():
    assert fleet(machines=["V100", "T4@535", "MI300X"], gpus=["H100"], driver="570") == [
        ("V100@570", "sm_70"),
        ("T4@535", "sm_75"),
        ("MI300X", "gfx942"),
        ("H100@570", "sm_90"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        SMI.encode(),
        SMI.partition("\n")[2].encode(),
        (SMI + "\n\n" + SMI).replace("\n", "\r\n").encode(),
        SMI.encode("utf-16"),
        SMI.encode("utf-8-sig") * 2,
        SMI.replace(", ", ";").encode(),
        "".join(f"node-1: {line}\n" for line in SMI.splitlines()).encode(),
        b"index, driver_version, name\n0, 535.104.05, Tesla V100-SXM2-16GB\n"
        b'# new\n1, 570.133.20, "NVIDIA H100 80GB HBM3"',
    ],
)
def test_a_fleet_is_read_as_it_was_saved(tmp_path, content):
    (tmp_path / "fleet.csv").write_bytes(content)
    assert fleet(machines_file=tmp_path / "fleet.csv") == FLEET


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name, driver_version\n", r"fleet.csv: names no machine"),
        (SMI + "Failed to initialize NVML\n", r"fleet.csv:4: unknown GPU 'Failed to"),
        (SMI + "Tesla T4, [N/A]\n", r"fleet.csv:4: unknown driver '\[N/A\]'"),
        ("0, Tesla T4, 535.104.05\n", r"fleet.csv:1: has 3 columns"),
        ("".join(f"T4, 535.{n}\n" for n in range(201)), "more than 200 kinds"),
    ],
)
def test_a_bad_fleet_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "fleet.csv").write_text(content)
    with pytest.raises(PinguardError, match=message):
        fleet(machines_file=tmp_path / "fleet.csv")


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ("H1000@570", "did you mean H100"),
        ("NVIDIA A1OO-SXM4-80GB@570", "unknown GPU"),
        ("RTX 590@580", "did you mean .*RTX 5090"),
        ("H100@57O", "nearest branches are 560, 570, 575"),
        ("H100@999", "nearest branches are"),
        ("H100@12.8", "a CUDA version, which came with driver 570"),
        ("H100@", "unknown driver"),
    ],
)
def test_an_unknown_name_gets_the_nearest(machine, message):
    with pytest.raises(PinguardError, match=message):
        fleet(machines=[machine])
