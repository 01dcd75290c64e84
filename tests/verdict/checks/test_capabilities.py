import pytest

from pinguard.model.gpu import Gpu, Hardware
from pinguard.model.mpi import Mpi
from pinguard.model.target import UnknownLibraries
from tests.kit.hardware import CUDA_12, ROCM, Package, framework, lib, run_checks, target, told

FAILS = ["fail missing-capability target"]
UNCHECKED = ["unchecked not-checked target"]
WARNS = ["warn missing-capability binding"]
BINDING = Package("binding", {"MPI.openmpi.so": lib("libmpi.so.40", module=True)})


def open_mpi(**facts):
    return Mpi("Open MPI", "openmpi", "libmpi.so.40", "/lib/libmpi.so.40", **facts)


def mpich(**facts):
    return Mpi("MPICH", "mpich", "libmpi.so.12", "/lib/libmpi.so.12", **facts)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"gpus": ["H100", "MI300X", "RTX 4090"]}, []),
        ({"gpus": ["H100", "A100"]}, FAILS),
        ({"gpus": ["MI250X"]}, FAILS),
        ({}, UNCHECKED),
        ({"hardware": Hardware(detected=True)}, FAILS),
        ({"hardware": Hardware(gpus=(Gpu("sm_90"), Gpu("gfx1103")), detected=True)}, []),
        ({"hardware": Hardware(detected=True, doubt="an unknown model")}, UNCHECKED),
    ],
)
def test_fp8_must_be_on_every_gpu(where, expected):
    findings = run_checks([], target(**where), required=("fp8",))
    assert told(findings) == expected
    assert all(finding.missing == ("fp8",) for finding in findings)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"mpi": (open_mpi(cuda=True),)}, []),
        ({"mpi": (open_mpi(cuda=False, rocm=False),)}, FAILS),
        ({"mpi": (open_mpi(cuda=True, rocm=False),), "gpus": ["MI300X"]}, FAILS),
        ({"mpi": (open_mpi(cuda=True, rocm=False),), "image": ROCM}, FAILS),
        ({"mpi": (open_mpi(cuda=True, switch="A=1"),)}, ["warn missing-capability target"]),
        ({"mpi": (open_mpi(),)}, UNCHECKED),
        ({"mpi": (open_mpi(cuda=False, rocm=False), mpich(cuda=True, on_path=False))}, FAILS),
        ({}, FAILS),
        ({"doubts": (UnknownLibraries("a script ran"),)}, UNCHECKED),
        ({"image": CUDA_12, "apt": ["libopenmpi-dev"]}, FAILS),
        ({"image": "nvcr.io/nvidia/pytorch:25.06-py3"}, []),
    ],
)
def test_a_gpu_aware_mpi_must_take_the_buffers_in_question(where, expected):
    assert told(run_checks([], target(**where), required=("gpu-aware-mpi",))) == expected


def test_a_binding_beside_a_framework_warns_over_an_mpi_that_is_known_not_to_serve_it():
    (finding,) = run_checks([BINDING, *framework(12)], target(apt=["libopenmpi3"]))
    assert told([finding]) == WARNS
    assert finding.message == (
        "Open MPI is not CUDA-aware, so it cannot send the GPU buffers of framework"
    )


@pytest.mark.parametrize("mpi", [(), (open_mpi(),), (open_mpi(cuda=True),)])
def test_an_mpi_that_is_absent_unknown_or_able_gives_no_warning(mpi):
    assert run_checks([BINDING, *framework(12)], target(mpi=mpi)) == []


def test_the_warning_takes_both_a_binding_and_a_framework():
    where = target(mpi=(open_mpi(cuda=False),))
    plug_in = Package("shmem", {"bootstrap_mpi.so": lib("libmpi.so.40")})
    assert run_checks([BINDING], where) == []
    assert run_checks([plug_in, *framework(12)], where) == []
    from_source = Package("mpi4py", unread="built from source")
    assert told(run_checks([from_source, *framework(12)], where)) == [
        "warn missing-capability mpi4py"
    ]


def test_only_the_mpi_that_the_binding_links_counts():
    where = target(mpi=(mpich(cuda=True), open_mpi(cuda=False)))
    assert told(run_checks([BINDING, *framework(12)], where)) == WARNS
    assert told(run_checks([BINDING, *framework(12)], where, required=("gpu-aware-mpi",))) == FAILS
