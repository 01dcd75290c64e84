"""Extensions for NumPy 1, protobuf's generated code, and libraries that Python code opens."""

import pytest

from pinguard.elf.source import MemoryBytes
from pinguard.facts import extensions
from pinguard.model.finding import FixKind
from tests.kit.extensions import IMPORT_ARRAY, with_strings
from tests.kit.world import CUDA_12_BASE, SLIM, library, module, verdicts

CYTHON = ("size changed, may indicate binary", "flatiter", "numpy.core.multiarray failed to import")
PYBIND = ("pybind11 numpy support requires numpy >= 1.7.0", "numpy.core.multiarray")
OLD_CODE = "_descriptor = None\n_POINT = _descriptor.Descriptor(\n  name='Point')\n"
NEW_CODE = (
    "_runtime_version.ValidateProtobufRuntimeVersion(\n  Domain.PUBLIC,\n  5,\n  28,\n  1,\n)"
)


def with_numpy(world, files, *wanted):
    world.add("numpy", "1.26")
    world.add("numpy", "2.0")
    world.add("demo", files=files, requires=["numpy"])
    return world.check("demo", *wanted, image=SLIM)


@pytest.mark.parametrize(
    ("strings", "expected"),
    [
        (IMPORT_ARRAY, "fail"),
        (CYTHON, "fail"),
        (PYBIND, "warn"),
        ((*IMPORT_ARRAY, "numpy._core._multiarray_umath"), "ok"),
        (("numpy.core.multiarray",), "ok"),
    ],
)
def test_the_strings_of_a_reached_extension_tell_its_numpy(world, strings, expected):
    files = {
        "demo/__init__.py": "from . import core",
        "demo/core.so": with_strings("core", *strings),
    }
    assert verdicts(with_numpy(world, files))["demo"] == expected
    assert verdicts(with_numpy(world, files, "numpy<2"))["demo"] == "ok"


def test_the_pin_goes_on_numpy(world):
    files = {"demo/__init__.py": "import demo.a", "demo/a.so": with_strings("a", *IMPORT_ARRAY)}
    (finding,) = with_numpy(world, files).findings
    assert (finding.kind, finding.missing) == ("abi-mismatch", ("numpy",))
    assert (finding.partner, finding.mend) == ("numpy", FixKind.PARTNER)
    assert finding.detail == "import demo runs demo/__init__.py:1"
    assert world.pins("demo", image=SLIM) == ["numpy<2"]


@pytest.mark.parametrize(
    ("source", "others", "expected"),
    [
        ("", {}, "fail"),
        ("", {"demo/other.so": module("other")}, "warn"),
        ("try:\n import demo.a\nexcept ImportError:\n pass", {}, "warn"),
    ],
)
def test_an_unreached_extension_warns_unless_it_is_all(world, source, others, expected):
    files = {"demo/__init__.py": source, "demo/a.so": with_strings("a", *IMPORT_ARRAY), **others}
    assert verdicts(with_numpy(world, files))["demo"] == expected


def test_a_string_is_found_across_two_reads(monkeypatch):
    monkeypatch.setattr(extensions, "_CHUNK", 16)
    assert extensions._numpy_abi(MemoryBytes(with_strings("a", *IMPORT_ARRAY, padding=99))) == "1"


def protobuf(world, version, files, *lines):
    world.add("protobuf", version, {"google/_upb/_message.so": module("_message")})
    world.add("demo", files=files, requires=["protobuf"])
    steps = [f"FROM {SLIM}", *lines, f"RUN pip install demo protobuf=={version}"]
    (world.folder / "Dockerfile").write_text("\n".join(steps))
    return verdicts(world.check("Dockerfile", image=SLIM))["demo"]


@pytest.mark.parametrize(
    ("code", "version", "expected"),
    [
        (OLD_CODE, "3.20.3", "ok"),
        (OLD_CODE, "4.21.0", "fail"),
        (NEW_CODE, "5.28.0", "fail"),
        (NEW_CODE, "5.28.1", "ok"),
        (NEW_CODE, "6.30.0", "ok"),
    ],
)
def test_generated_code_is_held_against_the_runtime(world, code, version, expected):
    files = {"demo/__init__.py": "from . import a_pb2", "demo/a_pb2.py": code}
    assert protobuf(world, version, files) == expected


def test_the_pure_python_runtime_accepts_old_code_whoever_chooses_it(world):
    variable = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
    files = {"demo/__init__.py": "from . import a_pb2", "demo/a_pb2.py": OLD_CODE}
    assert protobuf(world, "4.21.0", files, f"ENV {variable}=python") == "ok"
    files["demo/__init__.py"] = f"import os\nos.environ['{variable}'] = 'python'\nimport demo.a_pb2"
    assert protobuf(world, "4.21.0", files) == "ok"


def test_unreached_generated_code_counts_only_in_a_package_that_is_mostly_that(world):
    files = {"demo/__init__.py": "", "demo/a_pb2.py": OLD_CODE}
    assert protobuf(world, "4.21.0", files) == "fail"
    assert protobuf(world, "4.21.0", {**files, "demo/b_pb2.py": ""}) == "ok"
    assert protobuf(world, "4.21.0", {**files, "demo/b.py": "", "demo/c.py": ""}) == "ok"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("ctypes.CDLL('libabsent.so.1')", "fail"),
        ("ctypes.cdll.LoadLibrary(ctypes.util.find_library('absent'))", "fail"),
        ("ctypes.CDLL(ctypes.util.find_library('z'))", "ok"),
        ("ctypes.CDLL('libc.so.6'); ctypes.CDLL('libcuda.so.1'); ctypes.CDLL(None)", "ok"),
        ("path = ctypes.util.find_library('absent')", "ok"),
        ("try:\n ctypes.CDLL('libabsent.so.1')\nexcept OSError:\n pass", "ok"),
        ("def later():\n ctypes.CDLL('libabsent.so.1')", "ok"),
    ],
)
def test_a_literal_library_that_the_import_opens_is_needed(world, source, expected):
    world.add("demo", files={"demo/__init__.py": f"import ctypes.util\n{source}"})
    assert verdicts(world.check("demo", image=SLIM))["demo"] == expected


def test_a_blocked_extension_fails_however_deep_the_import_reaches_it(world):
    files = {f"demo/good{n}.so": module(f"good{n}") for n in range(2)}
    files |= {"demo/__init__.py": "from . import a", "demo/a.py": "from . import bad"}
    world.add("demo", files={**files, "demo/bad.so": module("bad", "libabsent.so.1")})
    assert verdicts(world.check("demo", image=SLIM))["demo"] == "fail"


@pytest.mark.parametrize(
    ("source", "expected"),
    [("import engine\nimport demo.core", "ok"), ("import demo.core\nimport engine", "warn")],
)
def test_a_package_that_sets_the_import_order_is_not_warned_of_it(world, source, expected):
    world.add("blas", files={"blas/libcublas.so.12": library("libcublas.so.12")})
    core = module("core", "libcublas.so.12")
    files = {"engine/__init__.py": "from . import core", "engine/core.so": core}
    world.add("engine", files=files, requires=["blas"])
    world.add("demo", files={"demo/__init__.py": source, "demo/core.so": core})
    assert verdicts(world.check("demo", "engine", image=CUDA_12_BASE))["demo"] == expected
