import os
import subprocess
import sys

import pytest

from pinguard.api.host import Host, host
from pinguard.model.gpu import Gpu
from pinguard.model.mpi import Mpi
from tests.kit.native import shared_object


@pytest.fixture(autouse=True)
def _unremembered():
    host.cache_clear()
    yield
    host.cache_clear()


def test_the_host_is_described_without_a_heavy_import(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU-1, 9.0, 570.133.20, NVIDIA H100'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "libmpi.so.12").write_bytes(shared_object(needs=("libcudart.so.12",)))
    script = (
        "import sys, pinguard; h = pinguard.host();"
        "print(h.vendor, *h.architectures, h.driver, h.fp8, h.mpi, h.gpu_aware_mpi,"
        " *{'torch', 'httpx', 'rich', 'typer'} & set(sys.modules))"
    )
    env = {**os.environ, "PATH": str(tmp_path), "LD_LIBRARY_PATH": str(tmp_path)}
    env.pop("CUDA_VISIBLE_DEVICES", None)
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output == "nvidia sm_90 570.133.20 True MPICH True\n"


def test_another_os_without_a_gpu_has_nothing(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    found = host()
    assert (found.vendor, found.architectures, found.cuda, found.mpi) == (None, (), None, None)
    assert (found.fp8, found.gpu_aware_mpi) == (False, False)


def test_fp8_takes_every_gpu_of_the_first_vendor():
    assert Host((Gpu("sm_90"), Gpu("gfx1103"))).fp8
    assert not Host((Gpu("sm_90"), Gpu("sm_80"))).fp8


def test_an_mpi_is_gpu_aware_only_for_the_gpus_vendor():
    mpi = Mpi("MPICH", "mpich", "libmpi.so.12", "/lib/libmpi.so.12", cuda=True, rocm=False)
    assert not Host((Gpu("gfx942"),), mpi=mpi).gpu_aware_mpi
    assert Host(mpi=mpi).gpu_aware_mpi
