"""The GPU code in a library."""

from pinguard.elf.fatbin import read_gpu_code
from pinguard.facts.interface import DistributionFiles
from pinguard.model.gpu import GpuCode


def read_all(files: DistributionFiles, path: str) -> GpuCode:
    return files.parse(path, lambda file: read_gpu_code(file, complete=True))


def read_sample(files: DistributionFiles, path: str) -> GpuCode:
    return files.parse(path, lambda file: read_gpu_code(file, complete=False))
