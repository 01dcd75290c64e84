"""The real micromamba makes the environment from conda-forge, and its Python imports each wheel."""

import json
import shutil
import subprocess

import pytest

import pinguard
from tests.kit.files import write
from tests.kit.native import shared_object
from tests.kit.world import verdicts, versions

pytest.importorskip("rattler", reason="it needs the `conda` extra")

pytestmark = [
    pytest.mark.index,
    pytest.mark.system,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="it needs micromamba"),
]

MODULE = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "core"};
PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&module); }
"""
# No system has this library, and conda-forge's libcudnn would be a download of 500 MB.
LIBRARY = "libsleef.so.3"
WHEELS = {
    "plain": (LIBRARY, ()),
    "rpath": (LIBRARY, ("-Wl,-rpath,/nowhere,--disable-new-dtags",)),
    "runpath": (LIBRARY, ("-Wl,-rpath,/nowhere,--enable-new-dtags",)),
    "relative": (LIBRARY, ("-Wl,-rpath,$ORIGIN/../../..,--enable-new-dtags",)),
    "absent": ("libsleef.so.99", ()),
}


def run(*command, check=True):
    return subprocess.run(list(map(str, command)), check=check, capture_output=True, text=True)


def test_the_verdicts_and_the_releases_are_those_of_the_real_environment(
    world, tmp_path, monkeypatch
):
    monkeypatch.delenv("CONDARC")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    conda = "channels: [conda-forge]\ndependencies:\n- python=3.12\n- sleef\n- pyyaml\n- pip\n"
    write({"conda.yml": conda, "core.c": MODULE})
    prefix = tmp_path / "env"
    run("micromamba", "create", "-qy", "--no-rc", "-r", "root", "-p", prefix, "-f", "conda.yml")
    for name, (needed, flags) in WHEELS.items():
        (tmp_path / needed).write_bytes(shared_object(needed))
        include = f"-I{prefix}/include/python3.12"
        run(
            "gcc",
            "-shared",
            "-fPIC",
            include,
            "core.c",
            "-ocore",
            "-Wl,--no-as-needed",
            needed,
            *flags,
        )
        files = {
            f"{name}/__init__.py": "from . import core",
            f"{name}/core.so": (tmp_path / "core").read_bytes(),
        }
        world.add(name, files=files, requires=["pyyaml"])
    world.add("pyyaml", "99")
    pip = (prefix / "bin/python", "-m", "pip")
    run(*pip, "install", "--no-index", "-f", world.wheels, *WHEELS)
    installed = json.loads(run(*pip, "list", "--format=json").stdout)
    imports = {n: run(prefix / "bin/python", "-c", f"import {n}", check=False) for n in WHEELS}
    real = {name: "fail" if result.returncode else "ok" for name, result in imports.items()}
    assert [name for name in real if real[name] == "fail"] == ["runpath", "absent"]

    write({"environment.yml": f"{conda}- pip: [{', '.join(WHEELS)}]\n"})
    [report] = pinguard.check("environment.yml", world.options(image=None)).targets
    assert verdicts(report) == real | {"pyyaml": "unchecked"}
    assert {"name": "PyYAML", "version": versions(report)["pyyaml"]} in installed
    assert run(prefix / "bin/python", "-V").stdout.split()[1] == str(report.target.python.version)
