"""A folder of wheels, and the public functions pointed at it."""

import io
import tarfile
from pathlib import Path

import pinguard
from pinguard import Verdict
from tests.kit.native import shared_object, wheel

CUDA_12 = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
CUDA_13 = "nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04"
CUDA_12_BASE = "nvidia/cuda:12.9.0-base-ubuntu24.04"
SLIM = "python:3.12-slim-bookworm"


def module(name, *needs, **more):
    return shared_object(module=name, needs=needs, **more)


def library(soname, *needs, **more):
    return shared_object(soname, needs=needs, **more)


class World:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.wheels = self.folder / "wheels"
        self.wheels.mkdir(exist_ok=True)
        self.output = self.folder / "pins.txt"

    def add(self, name, version="1.0", files=None, **more):
        return wheel(self.wheels, name, version, files, **more)

    def native(self, name, version, *needs, **more):
        """A release whose one module needs these libraries."""
        package = name.replace("-", "_")
        return self.add(name, version, {f"{package}/core.so": module("core", *needs)}, **more)

    def sdist(self, name, version, *requires, dynamic=False):
        lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requires]
        lines += ["Dynamic: Requires-Dist"] if dynamic else []
        content = ("\n".join(lines) + "\n").encode()
        stem = f"{name.replace('-', '_')}-{version}"
        with tarfile.open(self.wheels / f"{stem}.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo(f"{stem}/PKG-INFO")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))

    def options(self, **given):
        if not given.keys() & {"root", "snapshot"}:
            given.setdefault("image", CUDA_12)
        return pinguard.Options(no_index=True, find_links=[str(self.wheels)], **given)

    def check(self, *inputs, **options):
        return pinguard.check(inputs, self.options(**options)).targets[0]

    def pin(self, *inputs, **options):
        return pinguard.pin(inputs, self.options(**options), output=self.output).targets[0]

    def pins(self, *inputs, **options):
        return [str(pin) for pin in self.pin(*inputs, **options).constraints]


def verdicts(report):
    return {package.name: package.verdict.value for package in report.packages}


def versions(report):
    return {package.name: str(package.version) for package in report.packages}


def failures(report):
    return [finding for finding in report.findings if finding.severity is Verdict.FAIL]
