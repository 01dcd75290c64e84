import shutil
from pathlib import Path

import pytest

from pinguard.targets.exact.files import TreeFiles
from pinguard.targets.hardware.facts import hardware_facts
from pinguard.targets.mpi import find_mpi
from pinguard.targets.tree.disk import DiskTree
from tests.kit.hardware import target
from tests.kit.native import shared_object
from tests.kit.needs import need_root_folder

FALSE_SIGNS = ("MPIX_Query_cuda_support", "MPIX_Query_rocm_support", "MPIX_Query_hip_support")


def found(root, **env):
    return find_mpi(target(files=TreeFiles(DiskTree(Path(root))), ld_cache={}, env=env))


def real(name):
    return Path(need_root_folder("mpi"), name)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def short(mpi):
    return mpi.family, mpi.abi, mpi.cuda, mpi.rocm


REAL = [
    ("debian-openmpi", "4.1.4", ("Open MPI", "openmpi", False, False)),
    ("debian-mpich", "4.0.2", ("MPICH", "mpich", False, False)),
    ("conda-openmpi-4", "4.1.6", ("Open MPI", "openmpi", True, False)),
    ("conda-openmpi-5", "5.0.11", ("Open MPI", "openmpi", True, False)),
    ("conda-mpich", "5.0.2", ("MPICH", "mpich", False, False)),
    ("conda-mvapich-cuda", "4.1", ("MVAPICH", "mpich", True, False)),
]


@pytest.mark.system
@pytest.mark.parametrize(("name", "version", "expected"), REAL)
def test_real_installations_are_told_with_and_without_their_headers(
    tmp_path, name, version, expected
):
    first = found(real(name))[0]
    assert (first.version, short(first)) == (version, expected)

    without = shutil.ignore_patterns("include", "share", "bin", "*.a")
    runtime_only = shutil.copytree(real(name), tmp_path / "root", symlinks=True, ignore=without)
    first = found(runtime_only)[0]
    assert (first.version, short(first)) == (None, expected)


@pytest.mark.system
def test_the_standard_abi_is_a_library_of_its_own():
    assert [(m.soname, m.family, m.abi) for m in found(real("conda-mpich"))] == [
        ("libmpi.so.12", "MPICH", "mpich"),
        ("libmpi_abi.so.1", "MPICH", "standard"),
    ]


@pytest.mark.system
def test_conda_forge_switches_its_cuda_support_off_and_a_variable_turns_it_on():
    root = real("conda-openmpi-5")
    assert found(root)[0].switch == "OMPI_MCA_opal_cuda_support=1"
    assert found(root, OMPI_MCA_opal_cuda_support="true")[0].switch is None


@pytest.mark.parametrize(
    ("library", "beside", "expected"),
    [
        ({"defines": FALSE_SIGNS}, {}, ("MPICH", "mpich", False, False)),
        ({"needs": ("libamdhip64.so.6",)}, {}, ("MPICH", "mpich", False, True)),
        ({"defines": ("ompi_mpi_comm_self",)}, {}, ("Open MPI", "openmpi", False, False)),
        (
            {"defines": ("ompi_mpi_comm_self",)},
            {"lib/ucx/libuct_rocm.so.0": None},
            ("Open MPI", "openmpi", False, True),
        ),
        ({"needs": ("libopen-pal.so.80",)}, {}, ("Open MPI", "openmpi", None, None)),
        ({"needs": ("libpscom.so.2",)}, {}, ("ParaStation MPI", "mpich", None, None)),
        (
            {"needs": ("libpscom.so.2",)},
            {"include/mpi-ext.h": "#define MPIX_CUDA_AWARE_SUPPORT 1\n"},
            ("ParaStation MPI", "mpich", True, None),
        ),
    ],
)
def test_one_soname_can_be_several_families(tmp_path, library, beside, expected):
    files = {"lib/libmpi.so.12": shared_object("libmpi.so.12", **library)}
    files |= {name: text or shared_object() for name, text in beside.items()}
    write(tmp_path / "usr/local", files)
    assert [short(mpi) for mpi in found(tmp_path)] == [expected]


def test_cray_takes_gpu_buffers_through_a_library_that_must_be_switched_on(tmp_path):
    home = "opt/cray/pe/mpich/8.1.28"
    folder = f"{home}/ofi/gnu/12.3/lib"
    files = [f"{folder}/libmpi_gnu_123.so.12", f"{home}/gtl/lib/libmpi_gtl_hsa.so"]
    write(tmp_path, dict.fromkeys(files, shared_object()))
    (mpi,) = found(tmp_path, LD_LIBRARY_PATH=f"/{folder}")
    assert short(mpi) == ("Cray MPICH", "mpich", None, True)
    assert mpi.switch == "MPICH_GPU_SUPPORT_ENABLED=1"


def test_the_loaders_first_choice_comes_first_and_the_rest_is_off_the_path(tmp_path):
    folders = ["/mine", "/usr/lib/x86_64-linux-gnu", "/usr/lib64/mpich/lib"]
    write(tmp_path, {f"{folder[1:]}/libmpi.so.12": shared_object() for folder in folders})
    write(tmp_path, {"mine/libmpi.so.40": "INPUT(libmpi.so.40.1)"})
    assert [(mpi.path, mpi.on_path) for mpi in found(tmp_path, LD_LIBRARY_PATH="/mine/:")] == [
        (f"{folder}/libmpi.so.12", folder == "/mine") for folder in folders
    ]


def test_described_images_are_told_by_the_place_of_their_mpi():
    assert target().mpi == ()
    assert [short(m) for m in target(apt=["libmpich12"]).mpi] == [("MPICH", "mpich", False, None)]
    hpcx = target("nvcr.io/nvidia/pytorch:25.06-py3").mpi[0]
    assert short(hpcx) == ("Open MPI", "openmpi", True, False)


def test_the_rows_for_a_bug_report_name_each_fact():
    described = target(driver="570.133.20", gpus=["H100", "gfx90a"], apt=["libopenmpi3"])
    assert [row[:2] for row in hardware_facts(described)] == [
        ("driver", "570.133.20 (CUDA 12.8)"),
        ("GPU", "H100 (sm_90)"),
        ("FP8", "yes, OCP encoding"),
        ("GPU", "gfx90a"),
        ("FP8", "no"),
        ("MPI", "Open MPI, openmpi ABI (libmpi.so.40)"),
        ("GPU-aware MPI", "CUDA no, ROCm unknown"),
    ]
    assert [row.value for row in hardware_facts(target())] == [
        "not named",
        "not named",
        "none found",
    ]
