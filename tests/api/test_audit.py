"""`audit`, on wheels that gcc builds and on the release that it would have stopped."""

import json
import zipfile
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

import pinguard
from pinguard.cli.main import main
from pinguard.model.build import Indexes
from pinguard.verdict.audit.wheel import admits
from pinguard.wheels.repository import Repository
from tests.kit import fatbins
from tests.kit.index import Index
from tests.kit.native import shared_object, wheel
from tests.kit.world import library, module

MANYLINUX = "manylinux_2_28_x86_64"
NUMPY_1 = b"module compiled against ABI version 0x\0_ARRAY_API\0"


def found(*wheels, **options):
    report = pinguard.audit(wheels, pinguard.Options(**(options or {"offline": True})))
    return [(f.severity.value, f.kind.value, *f.missing) for f in report.targets[0].findings]


def built(*needs, name="engine", version="1.0", folder="dist", **more):
    return wheel(folder, name, version, {"engine/core.so": module("core", *needs)}, **more)


def for_aarch64(elf):
    return elf[:18] + b"\xb7\0" + elf[20:]


@pytest.fixture(autouse=True)
def _in_a_folder(world):
    pass


@pytest.mark.parametrize(
    ("claim", "right", "wrong"),
    [
        ({"name": "engine-cu12"}, "libcublas.so.12", "libcublas.so.13"),
        ({"name": "engine-cuda13x"}, "libcufft.so.12", "libcufft.so.11"),
        ({"name": "engine-cu12"}, "libcudart.so.12", "libamdhip64.so.6"),
        ({"name": "engine-cu14"}, "libcufft.so.12", "libcudart.so.13"),
        ({"name": "engine-rocm60"}, "libamdhip64.so.6", "libamdhip64.so.7"),
        ({"version": "1.0+cu118"}, "libcudart.so.11.0", "libcudart.so.12"),
        ({"version": "1.0+rocm10.0"}, "libamdhip64.so.7", "libamdhip64.so.6"),
        ({"requires": ["nvidia_cublas_cu12"]}, "libcublas.so.12", "libcublas.so.13"),
        ({"requires": ["cuda-toolkit[cublas]==13.0.2"]}, "libcublas.so.13", "libcublas.so.12"),
        ({"requires": ["torch==2.8.0+cu128"]}, "libcudart.so.12", "libcudart.so.13"),
    ],
)
def test_the_toolkit_that_it_links_is_the_one_that_it_claims(claim, right, wrong):
    assert found(built(right, **claim)) == []
    assert found(built(wrong, **claim)) == [("fail", "build-mismatch", wrong)]


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("nvidia-cublas-cu12; platform_machine == 'aarch64'", []),
        ("nvidia-cublas-cu12; sys_platform == 'win32'", []),
        ("cupy-cuda12x", []),
        ("nvidia-cublas>=12", []),
        ("nvidia-cublas-cu12; extra == 'gpu'", [("warn", "build-mismatch", "libcublas.so.13")]),
    ],
)
def test_a_dependency_that_does_not_bind_it_fails_nothing(requirement, expected):
    assert found(built("libcublas.so.13", requires=[requirement], extras=["gpu"])) == expected


@pytest.mark.parametrize("claim", [{"version": "1.0+cu130"}, {"requires": ["nvidia-nccl-cu13"]}])
def test_its_claims_agree_with_each_other(claim):
    assert found(built(name="engine-cu12", **claim)) == [("fail", "build-mismatch")]


@pytest.mark.parametrize(
    ("other", "expected"),
    [("cuda13", []), ("ops", [("fail", "build-mismatch", "libcudart.so.13")])],
)
def test_only_a_variant_may_link_another_major(other, expected):
    files = {"a/cuda12.so": module("cuda12", "libcudart.so.12")}
    files[f"a/{other}.so"] = module(other, "libcudart.so.13")
    assert found(wheel("dist", "engine-cu12", "1.0", files)) == expected


@pytest.mark.parametrize(
    ("platform", "provider", "version", "severity"),
    [
        (MANYLINUX, "libc.so.6", "GLIBC_2.28", None),
        (MANYLINUX, "libc.so.6", "GLIBC_2.3.4", None),
        (MANYLINUX, "libc.so.6", "GLIBC_2.34", "fail"),
        (MANYLINUX, "libc.so.6", "GLIBC_ABI_DT_RELR", "fail"),
        (f"manylinux2014_x86_64.{MANYLINUX}", "libm.so.6", "GLIBC_2.27", "fail"),
        ("manylinux1_x86_64", "libc.so.6", "GLIBC_2.18", "fail"),
        ("manylinux1_x86_64", "libc.so.6", "GLIBC_2.14", "warn"),
        ("linux_x86_64", "libc.so.6", "GLIBC_2.38", None),
        (MANYLINUX, "libstdc++.so.6", "GLIBCXX_3.4.25", None),
        (MANYLINUX, "libstdc++.so.6", "GLIBCXX_3.4.29", "warn"),
        ("manylinux_2_35_x86_64", "libstdc++.so.6", "GLIBCXX_3.4.30", None),
    ],
)
def test_the_platform_tag_bounds_the_symbol_versions(platform, provider, version, severity):
    core = module("core", provider, uses=(f"f@{version}@{provider}",))
    path = wheel("dist", "engine", "1.0", {"core.so": core}, tag=f"py3-none-{platform}")
    assert found(path) == ([(severity, "missing-version", version)] if severity else [])


def test_a_library_that_no_module_loads_only_warns():
    plugin = library("libplugin.so", "libc.so.6", uses=("f@GLIBC_2.34@libc.so.6",))
    path = wheel("dist", "engine", "1.0", {"core.so": module("core"), "libplugin.so": plugin})
    assert found(path) == [("warn", "missing-version", "GLIBC_2.34")]


@pytest.mark.parametrize(
    ("tag", "suffix", "needs", "severity"),
    [
        ("cp312-cp312-manylinux_2_28_aarch64", "", (), "fail"),
        (f"cp312-cp312-{MANYLINUX}", ".cpython-312-x86_64-linux-gnu", (), None),
        (f"cp312-cp312-{MANYLINUX}", ".cpython-311-x86_64-linux-gnu", (), "fail"),
        (f"cp310-abi3-{MANYLINUX}", ".cpython-310-x86_64-linux-gnu", (), "fail"),
        (f"cp310-abi3-{MANYLINUX}", ".abi3", (), None),
        (f"py3-none-{MANYLINUX}", "", ("libc.musl-x86_64.so.1",), "fail"),
        ("py3-none-musllinux_1_2_x86_64", "", ("libc.musl-x86_64.so.1",), None),
        ("py3-none-musllinux_1_2_x86_64", "", ("libc.so.6",), "warn"),
        ("py3-none-any", "", (), "warn"),
    ],
)
def test_the_tags_name_its_machine_python_and_c_library(tag, suffix, needs, severity):
    path = wheel("dist", "engine", "1.0", {f"core{suffix}.so": module("core", *needs)}, tag=tag)
    assert found(path) == ([(severity, "build-mismatch")] if severity else [])


def test_a_manylinux_wheel_asks_for_no_executable_stack():
    core = module("core", flags=("-Wl,-z,execstack",))
    assert found(wheel("dist", "a", "1", {"core.so": core})) == [("fail", "executable-stack")]


@pytest.mark.parametrize(
    ("python", "requires", "strings", "fails"),
    [
        ("cp312-cp312", ["numpy>=1.21"], NUMPY_1, True),
        ("cp312-cp312", ["numpy>=1.21"], NUMPY_1 + b"numpy._core", False),
        ("cp312-cp312", ["numpy>=1.21", "NumPy<2"], NUMPY_1, False),
        ("cp312-cp312", ["numpy<2; python_version < '3.12'", "numpy"], NUMPY_1, True),
        ("cp38-cp38", ["numpy"], NUMPY_1, False),
        ("cp38-abi3", ["numpy"], NUMPY_1, True),
    ],
)
def test_a_numpy_1_build_does_not_admit_numpy_2(python, requires, strings, fails, tmp_path):
    source = tmp_path / "strings.c"
    source.write_text(f"const char strings[] = {{{','.join(map(str, strings))}}};")
    files = {"core.so": module("core", flags=(str(source),))}
    path = wheel("dist", "engine", "1.0", files, requires=requires, tag=f"{python}-{MANYLINUX}")
    assert found(path) == [("fail", "abi-mismatch", "numpy")] * fails


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        *((each, True) for each in ("", "<3", "==2.1.*", ">2.1,<2.2", "~=2.3.1", "!=2.0.0,<2.1")),
        *((each, False) for each in ("<2", "<2.0.0a0", "~=1.26", "==1.*", ">=3", "!=2.*")),
    ],
)
def test_whether_bounds_admit_a_major(bounds, expected):
    assert admits(SpecifierSet(bounds), 2) is expected


@pytest.mark.parametrize("entry", ["rpath", "runpath"])
def test_a_search_path_on_the_build_machine_warns(entry):
    folders = "$ORIGIN/../engine.libs:/usr/local/cuda-12.8/lib64:/opt/ucx/lib:/project:/opt/rh/lib"
    path = wheel("dist", "engine", "1.0", {"core.so": module("core", **{entry: folders})})
    assert found(path) == [("warn", "build-mismatch", "/project", "/opt/rh/lib")]


def test_a_library_that_is_needed_by_its_path_on_the_build_machine_fails():
    assert found(built("/tmp/b/libx.so")) == [("fail", "missing-library", "/tmp/b/libx.so")]


def test_the_odd_one_among_its_siblings_is_named():
    for minor, cuda in ((10, 12), (11, 13), (12, 13)):
        built(f"libcudart.so.{cuda}", tag=f"cp3{minor}-cp3{minor}-{MANYLINUX}")
    [target] = pinguard.audit("dist", pinguard.Options(offline=True)).targets
    assert [package.verdict.value for package in target.packages] == ["fail", "ok", "ok"]
    [finding] = target.findings
    assert (finding.missing, finding.wheel) == (("libcudart.so.12",), target.packages[0].wheel)


def test_siblings_for_another_machine_warn_only_of_another_toolkit():
    built("libcudart.so.13", "libssl.so.3")
    files = {"core.so": for_aarch64(module("core", "libcudart.so.12", "libssl.so.1.1"))}
    wheel("dist", "engine", "1.0", files, tag="py3-none-manylinux_2_28_aarch64")
    assert found("dist") == [("warn", "build-mismatch", "libcudart.so.13")]


def test_builds_with_other_local_versions_are_no_siblings():
    built("libssl.so.3", version="1.0+new")
    built("libssl.so.1.1", version="1.0+old")
    assert found("dist/*.whl") == []


def test_a_new_or_changed_soname_since_the_release_before_warns():
    with Index() as index:
        index.add(built("libssl.so.1.1", "libz.so.1", version="0.8", folder="old"))
        index.add(built("libssl.so.3", "libGL.so.1", version="0.9", folder="old"), yanked="")
        index.add(built("libssl.so.3", "libGL.so.1", version="1.0rc1", folder="old"))
        index.add(built("libssl.so.3", "libGL.so.1", version="1.1", folder="old"))
        new = built("libssl.so.3", "libGL.so.1", "libm.so.6")
        expected = [("warn", "build-mismatch", "libGL.so.1", "libssl.so.3")]
        assert found(new, index_url=index.url) == expected
        assert found(new, index_url=index.url, offline=True) == []


@pytest.mark.parametrize(
    ("targets", "lost"),
    [(("sm_80", "sm_90"), ("sm_70",)), (("compute_70",), ()), (("sm_70", "sm_80"), ())],
)
def test_a_dropped_gpu_warns_unless_other_code_runs_on_it(targets, lost):
    def release(folder, version, *targets):
        kernels = fatbins.library(nv=fatbins.container(*targets))
        return wheel(folder, "engine", version, {"libkernels.so": kernels})

    release("old", "0.9", "sm_70", "sm_86")
    findings = found(release("dist", "1.0", *targets), no_index=True, find_links=["old"])
    assert findings == ([("warn", "no-gpu-code", *lost)] if lost else [])


def test_an_index_that_does_not_answer_is_no_pass(capsys):
    with Index(login="user:secret") as index:
        arguments = ["audit", str(built()), "--index-url", index.url]
        assert main(arguments) == 2
        assert "--offline" in capsys.readouterr().err
        assert main([*arguments, "--offline-ok"]) == 0
        assert "not compared" in capsys.readouterr().out


def flip_a_byte_of_data(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("engine/data.bin", b"0123456789")
    return path.read_bytes().replace(b"0123456789", b"0123456780")


def cut_a_module_short(path):
    return wheel("old", "engine", "1.0", {"core.abi3.so": module("core")[:100]}).read_bytes()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (cut_a_module_short, "its module core.abi3.so is damaged"),
        (lambda path: b"", "not a sound zip file"),
        (lambda path: path.read_bytes()[:-40], "not a sound zip file"),
        (flip_a_byte_of_data, "engine/data.bin is damaged"),
        (lambda path: built(name="other", folder="old").read_bytes(), "metadata of other 1.0"),
    ],
)
def test_a_damaged_wheel_is_an_error_and_the_others_are_still_audited(damage, said, capsys):
    path = built()
    path.write_bytes(damage(path))
    assert main(["audit", "dist", "--offline"]) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"error: {path.name}")
    assert said in error
    built(name="sound")
    assert main(["audit", "dist", "--offline"]) == 2
    assert "1 ok." in capsys.readouterr().out


def test_what_was_not_read_is_never_ok(capsys):
    wheel("dist", "engine", "1.0", tag="cp312-cp312-win_amd64")
    Path("dist/engine-1.0.tar.gz").touch()
    assert main(["audit", "dist/*", "--offline"]) == 2
    assert "nothing could be audited" in capsys.readouterr().err
    built()
    wheel("dist", "cut", "1.0", {"core.so": shared_object(module="core")[:100]})
    assert main(["audit", "dist/*", "--offline"]) == 0
    assert "1 ok, 2 not checked" in capsys.readouterr().out
    assert main(["audit", "dist/*", "--offline", "--strict"]) == 1


@pytest.mark.parametrize(("given", "said"), [(".", "holds no wheel"), ("a.whl", "matches no file")])
def test_naming_no_wheel_is_an_error(given, said):
    with pytest.raises(pinguard.PinguardError, match=said):
        found(given)


def test_an_ignore_of_the_configuration_applies():
    ignore = '[[ignore]]\npackage = "engine-cu12"\nlibrary = "libcublas.*"\nreason = "meant"\n'
    Path("pinguard.toml").write_text(ignore)
    assert found(built("libcublas.so.13", name="engine-cu12")) == []


@pytest.mark.parametrize("form", ["text", "json", "markdown", "github", "sarif"])
def test_every_format_names_the_wheel_and_the_library(form, capsys):
    path = built("libcublas.so.13", name="engine-cu12")
    assert main(["audit", "dist", "--offline", "--format", form]) == 1
    printed = capsys.readouterr().out
    assert path.name in printed
    assert "libcublas.so.13" in printed
    if form == "json":
        [target] = json.loads(printed)["targets"]
        assert [target[key] for key in ("python", "glibc", "arch")] == [None] * 3


@pytest.mark.index
@pytest.mark.parametrize("version", ["2.5.0", "2.6.0", "2.6.0.post1"])
def test_it_would_have_stopped_transformer_engine(version):
    with Repository() as repository:
        files = repository.releases("transformer-engine-cu12", Indexes()).files(Version(version))
    [url] = [file.url for file in files if "x86_64" in file.filename]
    cuda_13 = ("libcublas.so.13", "libcublasLt.so.13", "libcudart.so.13")
    assert found(url, no_index=True) == [("fail", "build-mismatch", *cuda_13)] * (
        version == "2.6.0"
    )
