"""A root folder, its snapshot and the bundle give one answer about installed packages."""

import json
import subprocess
import sys

import pytest

import pinguard
from pinguard.cli.main import main
from tests.kit.extensions import IMPORT_ARRAY, with_strings
from tests.kit.roots import base, installed, write_root
from tests.kit.world import library, module

OLD_CODE = "_descriptor = None\n_POINT = _descriptor.Descriptor(\n  name='Point')\n"
SWITCH = "import os\nos.environ['PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION'] = 'python'\n"
BUILD_INFO = "build_info = [('is_cuda_build', False), ('is_rocm_build', False)]"
CUDNN = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 3\n"
TKINTER = "/usr/local/lib/python3.12/lib-dynload/_tkinter.cpython-312-x86_64-linux-gnu.so"


def demo(source, files=None, **more):
    return installed("demo", "1.0", {"demo/__init__.py": source, **(files or {})}, **more)


def generated(source):
    files = {"demo/api.py": f"{source}from . import a_pb2", "demo/a_pb2.py": OLD_CODE}
    runtime = installed("protobuf", "4.21.0", {"google/_upb/_message.so": module("_message")})
    return demo("from . import api", files, requires=["protobuf"]) | runtime


ROOTS = {
    "numpy": (
        lambda: (
            demo(
                "import demo.a", {"demo/a.so": with_strings("a", *IMPORT_ARRAY)}, requires=["numpy"]
            )
            | installed("numpy", "2.0", {"numpy/__init__.py": ""})
        ),
        ["fail abi-mismatch demo"],
    ),
    "protobuf": (lambda: generated(""), ["fail abi-mismatch demo"]),
    "protobuf in Python": (lambda: generated(SWITCH), []),
    "ctypes": (
        lambda: demo("import ctypes\nctypes.CDLL('libabsent.so.1')"),
        ["fail missing-library demo"],
    ),
    "bound": (
        lambda: demo("", requires=["hub>=2"]) | installed("hub", "1.0", {"hub.py": ""}),
        ["warn broken-requirement demo"],
    ),
    "CPU build": (
        lambda: installed(
            "tensorflow", "2.0", {"tensorflow/python/platform/build_info.py": BUILD_INFO}
        ),
        ["warn no-gpu-code tensorflow"],
    ),
    "cuDNN": (
        lambda: (
            installed("tensorflow", "2.0", {"tensorflow/include/a/cudnn_version.h": CUDNN})
            | installed("nvidia-cudnn-cu12", "9.1", {"a/libcudnn.so.9": library("libcudnn.so.9")})
        ),
        ["fail missing-version tensorflow"],
    ),
    "compiler": (
        lambda: installed("triton", "3.0", {"triton/__init__.py": ""}),
        ["warn build-mismatch triton"],
    ),
    "no Tk": (
        lambda: demo("import tkinter") | {TKINTER: module("_tkinter", "libtk8.6.so")},
        ["fail missing-module demo"],
    ),
    "Tk": (
        lambda: (
            demo("import tkinter")
            | {TKINTER: module("_tkinter", "libtk8.6.so")}
            | {"/usr/lib/libtk8.6.so": library("libtk8.6.so")}
        ),
        [],
    ),
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "pinguard.pyz"
    assert main(["bundle", "-o", str(path)]) == 0
    return path


def told(output):
    (target,) = json.loads(output)["targets"]
    return [f"{each['severity']} {each['kind']} {each['package']}" for each in target["findings"]]


@pytest.mark.parametrize(("files", "expected"), ROOTS.values(), ids=ROOTS)
def test_each_way_in_finds_the_same(bundle, tmp_path, capsys, files, expected):
    root, snapshot = write_root(tmp_path / "root", base() | files()), tmp_path / "snapshot"
    pinguard.snapshot(root, snapshot)
    check = ["check", "--gpu", "H100", "--format", "json"]
    command = [sys.executable, "-S", bundle, *check, "--root", root]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    answers = {"bundle": told(done.stdout)}
    for flag, path in (("--root", root), ("--snapshot", snapshot)):
        capsys.readouterr()
        main([*check, flag, str(path)])
        answers[flag] = told(capsys.readouterr().out)
    assert answers == dict.fromkeys(answers, expected)
