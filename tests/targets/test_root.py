"""Each fact is read from a root folder, and again from its snapshot and from its image's."""

import os
import subprocess

import pytest
from packaging.version import Version

from pinguard.api.snapshot import snapshot
from pinguard.facts.table import ELF, GPU_CODE, LISTING, SYMBOLS, TEXT
from pinguard.model.distribution import FactRequest
from pinguard.model.elf import ElfKind, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.target import Distro, Libc
from pinguard.targets.mpi import find_mpi
from pinguard.targets.root import read_root
from pinguard.targets.snapshot.file import parse_snapshot
from tests.kit.images import Image
from tests.kit.native import shared_object
from tests.kit.needs import need_root, need_root_folder
from tests.kit.roots import (
    LIB,
    SITE,
    Symlink,
    base,
    debian,
    glibc,
    installed,
    interpreter,
    ld_cache,
    python,
    write_root,
)


@pytest.fixture(params=["root", "snapshot of the root", "snapshot of the image"])
def read(request, tmp_path):
    def read(files, python=None, arch=None):
        if request.param == "snapshot of the image":
            source = Image(files).save(tmp_path / "image.tar")
        else:
            source = write_root(tmp_path / "root", files)
        if request.param == "root":
            return read_root(source, python=python, arch=arch)
        return parse_snapshot(snapshot(source).content, "it").target(python=python, arch=arch)

    return read


def distributions(target):
    return {each.name: each for each in target.files.installed(target.python)}


def test_the_platform_is_read_from_files(read):
    target = read(base())
    assert (target.exact, target.arch) == (True, "x86_64")
    assert target.libc == Libc("glibc", Version("2.39"))
    assert target.distro == Distro("debian", "12", "apt")
    assert target.default_folders == ("/lib/x86_64-linux-gnu", LIB, "/lib", "/usr/lib")
    assert (target.ld_cache, target.cuda, target.rocm, target.notes) == ({}, None, None, ())


def test_red_hat_keeps_libraries_and_packages_in_lib64(read):
    files = {"/usr/lib64/libc.so.6": glibc("2.34"), "/etc/system-release": "", "/etc/dnf/x": ""}
    files |= {"/etc/os-release": 'ID="rocky"\nVERSION_ID="9.4"'} | python("/usr", "3.9.18")
    target = read(files)
    assert target.default_folders == ("/lib64", "/usr/lib64")
    assert target.distro == Distro("rocky", "9.4", "dnf")
    assert target.python.site_packages[0] == "/usr/local/lib64/python3.9/site-packages"
    assert target.python.site_packages[-1] == "/usr/lib/python3.9/site-packages"


@pytest.mark.parametrize(
    ("path_file", "folders"),
    [(None, ("/lib", "/usr/local/lib", "/usr/lib")), ("/a:/b\n/c\n", ("/a", "/b", "/c"))],
)
def test_musl_has_a_path_file_and_no_cache(read, path_file, folders):
    files = {"/lib/ld-musl-x86_64.so.1": shared_object("libc.so") + b"\0001.2.5\0"} | python()
    target = read(files | ({"/etc/ld-musl-x86_64.path": path_file} if path_file else {}))
    assert target.libc == Libc("musl", Version("1.2.5"))
    assert target.default_folders == folders


def test_a_glibc_without_its_banner_is_dated_by_its_symbol_versions(read):
    libc = shared_object("libc.so.6", defines=("a@GLIBC_2.2.5", "b@GLIBC_2.31", "c@GLIBC_2.4"))
    assert read(base() | {f"{LIB}/libc.so.6": libc}).libc.version == Version("2.31")


def test_an_architecture_may_be_spelled_as_docker_does(read):
    assert read(base(), arch="amd64").arch == "x86_64"


def test_an_arm_root_is_told_by_its_c_library(tmp_path):
    libc = bytearray(glibc())
    libc[18] = 183
    root = write_root(tmp_path, {"/lib/aarch64-linux-gnu/libc.so.6": bytes(libc)})
    assert read_root(root, python="3.12").arch == "aarch64"
    with pytest.raises(PinguardError, match="built for aarch64, not x86_64"):
        read_root(root, python="3.12", arch="x86_64")


@pytest.mark.parametrize(("old", "new"), [(False, True), (True, True), (True, False)])
def test_every_format_of_the_cache_is_read(read, old, new):
    entries = [("liba.so.1", "/i386/liba.so.1", 0x0003), ("liba.so.1", "/opt/a/liba.so.1")]
    entries.append(("liba.so.1", "/later/liba.so.1"))
    target = read(base() | {"/etc/ld.so.cache": ld_cache(entries, old=old, new=new)})
    assert target.ld_cache == {"liba.so.1": "/opt/a/liba.so.1"}


def test_a_copy_for_newer_processors_counts_only_where_there_is_no_other(read):
    entries = [("a", "/v3/a", 0x0303, 1 << 62), ("a", "/a"), ("b", "/v3/b", 0x0303, 1 << 62)]
    target = read(base() | {"/etc/ld.so.cache": ld_cache(entries)})
    assert target.ld_cache == {"a": "/a", "b": "/v3/b"}


def test_a_damaged_cache_is_ignored_with_a_note(read):
    target = read(base() | {"/etc/ld.so.cache": ld_cache([("a", "/a")])[:60]})
    assert target.ld_cache == {}
    assert "damaged" in target.notes[0]


def test_links_are_followed_inside_the_root(read, tmp_path):
    (tmp_path / "outside.so").write_bytes(shared_object("outside.so"))
    links = {
        "/opt/tool": Symlink("/etc/alternatives/tool"),
        "/etc/alternatives/tool": Symlink("/opt/tool-1"),
        "/opt/tool-1/lib": Symlink("../../../../srv/real"),
        "/srv/real/liba.so.1": Symlink("payload"),
        "/srv/real/payload": shared_object("liba.so.1"),
        f"{LIB}/loop.so": Symlink("loop.so"),
        f"{LIB}/absolute.so": Symlink(str(tmp_path / "outside.so")),
        f"{LIB}/relative.so": Symlink("../../../../outside.so"),
    }
    files = read(base() | links).files
    found = files.library("/opt/tool/lib/liba.so.1")
    assert (found.path, found.facts.soname) == ("/srv/real/payload", "liba.so.1")
    assert files.library("/opt/tool/lib/../real/liba.so.1") == found
    for path in ("loop.so", "absolute.so", "relative.so", "libc.so.6/", "libc.so.6/../libc.so.6"):
        assert files.library(f"{LIB}/{path}") is None
    assert files.library("/../outside.so") is None


def test_a_linker_script_and_a_cut_library_are_told_from_a_library(read):
    odd = {f"{LIB}/libm.so": "GROUP ( libm.so.6 )", f"{LIB}/libcut.so": shared_object("x")[:900]}
    files = read(base() | odd).files
    assert files.library(f"{LIB}/libm.so").facts.kind is ElfKind.OTHER
    assert isinstance(files.library(f"{LIB}/libcut.so").facts, Unread)


def test_a_pipe_named_like_a_library_is_never_opened(tmp_path):
    root = write_root(tmp_path, base())
    os.mkfifo(root / "usr/lib/libpipe.so")
    assert read_root(root).files.library("/usr/lib/libpipe.so") is None


def test_locate_finds_libraries_off_the_search_path_but_not_in_packages(read):
    library = shared_object("liba.so.1")
    places = ("/opt/vendor/lib/liba.so.1", f"{SITE}/p/liba.so.1", "/proc/liba.so.1")
    assert read(base() | dict.fromkeys(places, library)).files.locate("liba.so.1") == [places[0]]


CUDART = shared_object("libcudart.so.12")
TOOLKITS = {
    "a versioned folder": (
        {
            "/usr/local/cuda": Symlink("cuda-12.9"),
            "/usr/local/cuda-12.9/lib64/libcudart.so.12": CUDART,
        },
        {"cuda": "12.9"},
    ),
    "a file name": (
        {
            f"{LIB}/libcudart.so.12": Symlink("libcudart.so.12.4.127"),
            f"{LIB}/libcudart.so.12.4.127": CUDART,
        },
        {"cuda": "12.4"},
    ),
    "version.json": (
        {"/usr/local/cuda/version.json": '{"cuda": {\n"name": "CUDA SDK",\n"version": "13.0.2"}}'},
        {"cuda": "13.0"},
    ),
    "cuDNN": ({f"{LIB}/libcudnn.so.9.10.2": CUDART}, {"cudnn": "9.10.2"}),
    "nvcc": (
        {"/usr/bin/nvcc": shared_object() + b"Cuda compilation tools, release 11.8, V11.8.89"},
        {"nvcc": "11.8"},
    ),
    "the old ROCm layout": (
        {"/opt/rocm": Symlink("/opt/rocm-6.4.1"), "/opt/rocm-6.4.1/.info/version": "6.4.1-83\n"},
        {"rocm": "6.4"},
    ),
    "the new ROCm layout": (
        {
            "/opt/rocm/lib": Symlink("/opt/rocm/core-10.1/lib"),
            "/opt/rocm/core-10.0/.info/version": "10.0.0\n",
            "/opt/rocm/core-10.1/.info/version": "10.1.0\n",
            "/opt/rocm/core-10.1/lib/libamdhip64.so.7": shared_object("libamdhip64.so.7"),
        },
        {"rocm": "10.1"},
    ),
}


@pytest.mark.parametrize(("files", "versions"), TOOLKITS.values(), ids=TOOLKITS)
def test_toolkits_are_dated_by_their_files(read, files, versions):
    target = read(base() | files)
    found = {name: getattr(target, name) for name in ("cuda", "cudnn", "rocm", "nvcc")}
    assert {name: str(version) for name, version in found.items() if version} == versions


def test_of_several_toolkits_the_newest_counts(read):
    names = ("libcudart.so.9.2", "libcudart.so.12", "libcudnn.so.9", "libcudnn.so.10")
    files = {f"{LIB}/{name}": shared_object(name) for name in names}
    files |= {f"/opt/rocm-{rocm}/.info/version": rocm for rocm in ("6.4.1", "7.0.0", "10.1.0")}
    target = read(base() | files)
    assert list(map(str, (target.cuda, target.cudnn, target.rocm))) == ["12", "10", "10.1"]


def test_an_mpi_is_judged_by_its_headers(read):
    header = "#define MPIX_CUDA_AWARE_SUPPORT 1"
    files = {
        "/usr/local/mpi": Symlink("/opt/hpcx/ompi"),
        "/opt/hpcx/ompi/lib/libmpi.so.40": shared_object(
            "libmpi.so.40", defines=("ompi_mpi_comm_self",)
        ),
        "/opt/hpcx/ompi/include/openmpi/mpiext/mpiext_cuda_c.h": header,
    }
    assert [(mpi.family, mpi.cuda) for mpi in find_mpi(read(base() | files))] == [
        ("Open MPI", True)
    ]


def venv(prefix, *, shared=False, copies=False):
    settings = f"home = /usr/local/bin\ninclude-system-site-packages = {shared}\nversion = 3.12.1"
    executable = interpreter() if copies else Symlink("/usr/local/bin/python3")
    return {f"{prefix}/pyvenv.cfg": settings, f"{prefix}/bin/python": executable}


def test_the_python_on_the_path_is_chosen_and_others_are_named(read):
    target = read(base() | python("/usr", "3.11.2") | venv("/opt/venv"))
    assert target.python.version == Version("3.12.4")
    assert target.python.executable == "/usr/local/bin/python3.12"
    assert target.python.site_packages == (SITE,)
    assert "/usr/bin/python3, /opt/venv/bin/python" in target.notes[0]


def test_debians_python_has_dist_packages(read):
    chosen = read(base() | python("/usr", "3.11.2"), python="3.11").python
    assert chosen.prefix == "/usr/local"
    assert chosen.site_packages[:2] == (
        "/usr/local/lib/python3.11/dist-packages",
        "/usr/lib/python3/dist-packages",
    )


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", ["/srv/a/b/c/bin/python", "/srv/a/b/c"])
def test_a_venv_sees_its_base_only_if_it_says_so(read, name, shared, copies):
    chosen = read(base() | venv("/srv/a/b/c", shared=shared, copies=copies), python=name).python
    own = "/srv/a/b/c/lib/python3.12/site-packages"
    assert chosen.site_packages == ((own, SITE) if shared else (own,))
    assert (chosen.prefix, chosen.version) == ("/srv/a/b/c", Version("3.12.4"))


@pytest.mark.parametrize(
    "prefix", ["/opt/conda", "/opt/conda/envs/ml", "/root/.local/share/uv/python/cpython-3.10"]
)
def test_pythons_off_the_path_are_found(read, prefix):
    chosen = read(debian() | python(prefix, "3.10.14")).python
    assert chosen.site_packages == (f"{prefix}/lib/python3.10/site-packages",)


def test_a_pyenv_that_names_a_minor_starts_its_newest_patch_release(tmp_path):
    files = debian() | {"/root/.pyenv/version": "3.12\n"}
    for version in ("3.12.2", "3.12.11", "3.12.9"):
        files |= python(f"/root/.pyenv/versions/{version}", version)
    archive = Image(files, env=["PATH=/root/.pyenv/shims"]).save(tmp_path / "image.tar")
    target = parse_snapshot(snapshot(archive).content, "it").target()
    assert target.python.version == Version("3.12.11")


def test_brackets_in_a_path_are_no_pattern(read):
    assert read(debian() | python("/opt/[old]")).python.version == Version("3.12.4")


@pytest.mark.parametrize("asked", ["python3.12", "cpython-3.12", "3.12.0rc1"])
def test_a_version_is_spelled_as_for_a_described_image(read, asked):
    assert read(base(), python=asked).python.version == Version("3.12.4")


def test_a_free_threaded_python_has_a_folder_of_its_own(read):
    files = base() | python("/opt/a", "3.13.1") | python("/opt/b", "3.13.1", "t")
    chosen = read(files, python="3.13t").python
    assert chosen.free_threaded
    assert chosen.site_packages == ("/opt/b/lib/python3.13t/site-packages",)


def test_a_path_of_this_machine_may_name_a_python_in_the_root(tmp_path):
    root = write_root(tmp_path, base() | venv("/opt/venv"))
    assert read_root(root, python=f"{root}/opt/venv/bin/python").python.prefix == "/opt/venv"


@pytest.mark.parametrize(
    ("files", "asked", "minor", "note"),
    [(base, "3.10", "3.10", "has no Python 3.10"), (debian, None, "3.11", "python3 of debian 12")],
)
def test_a_python_that_is_not_there_is_described(read, files, asked, minor, note):
    target = read(files() | installed("a", "1"), python=asked)
    assert (target.python.minor, target.python.executable) == (minor, None)
    assert note in target.notes[0]
    assert distributions(target) == {}


@pytest.mark.parametrize(
    ("files", "asked", "message"),
    [
        (base(), "/opt/none/bin/python", "is not a Python"),
        (base(), "/etc/debian_version", "is not a Python"),
        (debian() | python("/usr", "3.6.9"), None, "3.6 .* too old"),
        ({"/lib/libc.so.6": glibc()}, None, "has no Python"),
        ({"/app/main.py": ""}, None, "not a Linux root"),
    ],
    ids=range(5),
)
def test_what_cannot_be_a_target_is_refused(read, files, asked, message):
    with pytest.raises(PinguardError, match=message):
        read(files, python=asked)


def test_a_root_must_be_a_folder(tmp_path):
    with pytest.raises(PinguardError, match="does not exist"):
        read_root(tmp_path / "none")


MODULE = shared_object(module="_core", needs=("liba.so.1",), uses=("a",))


def test_an_installed_distribution_answers_every_topic(read):
    contents = {"p/__init__.py": "from . import _core", "p/_core.so": MODULE, "p/a,b.txt": ""}
    files = installed("My_Pkg", "1.0", contents, requires=["numpy>=1", "old>=3.*"])
    record = f"{SITE}/My_Pkg-1.0.dist-info/RECORD"
    files[record] = files[record].replace("p/a,b.txt", '"p/a,b.txt"')
    target = read(base() | files)
    found = distributions(target)["my-pkg"]
    assert (found.version, found.location, found.unread) == (Version("1.0"), SITE, None)
    assert list(map(str, found.metadata.requires)) == ["numpy>=1", "old"]
    assert {path: facts.needed for path, facts in found.libraries.items()} == {
        "p/_core.so": ("liba.so.1",)
    }

    def answer(path, fact):
        return target.files.answer(FactRequest(found, path, fact))

    assert set(contents) < set(answer("", LISTING.name))
    assert answer("p/__init__.py", TEXT.name) == "from . import _core"
    assert answer("p/_core.so", ELF.name).modules == ("_core",)
    assert [each.name for each in answer("p/_core.so", SYMBOLS.name).imports] == ["a"]
    assert answer("p/_core.so", GPU_CODE.name).units == ()
    assert isinstance(answer("p/none.py", TEXT.name), Unread)


def test_a_library_that_the_record_lists_but_that_is_gone_is_unread(read):
    files = installed("p", "1", {"p/_core.so": MODULE})
    del files[f"{SITE}/p/_core.so"]
    assert isinstance(distributions(read(base() | files))["p"].libraries["p/_core.so"], Unread)


def test_a_distribution_without_metadata_or_files_is_unread(read):
    files = {
        f"{SITE}/a-1.dist-info/RECORD": "a.py,,",
        f"{SITE}/b-2.egg-info": "Name: b\nVersion: 2",
    }
    found = distributions(read(base() | files | {f"{SITE}/~c-3.dist-info/RECORD": ""}))
    assert {name: (str(each.version), bool(each.unread)) for name, each in found.items()} == {
        "a": ("1", True),
        "b": ("2", True),
    }


def test_an_egg_info_is_read_by_its_top_level_names(read):
    files = {
        f"{SITE}/PyP-1.egg-info/PKG-INFO": "Name: PyP\nVersion: 0.23ubuntu1\n",
        f"{SITE}/PyP-1.egg-info/top_level.txt": "p\n",
        f"{SITE}/PyP-1.egg-info/requires.txt": "a>1\n\n[gpu:os_name=='posix']\nb\n",
        f"{SITE}/p/deep/_core.so": MODULE,
    }
    found = distributions(read(base() | files))["pyp"]
    assert (str(found.version), list(found.libraries)) == ("0.23", ["p/deep/_core.so"])
    assert [str(each) for each in found.metadata.requires] == [
        "a>1",
        'b; os_name == "posix" and extra == "gpu"',
    ]


@pytest.mark.parametrize(
    "hook",
    [
        {"__editable__.p-1.pth": "/srv/p\n"},
        {"__editable___p_1_finder.py": "MAPPING: dict[str, str] = {'p': '/srv/p/p'}\n"},
    ],
)
def test_an_editable_install_brings_the_extensions_in_its_source_folder(read, hook):
    files = installed("p", "1", hook)
    files[f"{SITE}/p-1.dist-info/direct_url.json"] = '{"dir_info": {"editable": true}}'
    files |= {"/srv/p/p/__init__.py": "", "/srv/p/p/_core.so": MODULE}
    found = distributions(read(base() | files | {"/srv/p/build/p/_core.so": MODULE}))["p"]
    assert (found.location, list(found.libraries)) == ("/srv/p", ["p/_core.so"])


def test_an_editable_install_without_its_source_is_unread(read):
    files = installed("p", "1", {"p.pth": "/gone\n"})
    files[f"{SITE}/p-1.dist-info/direct_url.json"] = '{"dir_info": {"editable": true}}'
    assert "editable" in distributions(read(base() | files))["p"].unread


def test_an_editable_project_with_no_code_has_nothing_to_fail(read):
    files = installed("p", "1", {"p.pth": "/app\n"}) | {"/app/pyproject.toml": ""}
    files[f"{SITE}/p-1.dist-info/direct_url.json"] = '{"dir_info": {"editable": true}}'
    found = distributions(read(base() | files))["p"]
    assert (found.unread, found.libraries) == (None, {})


def test_an_egg_that_setup_py_installed_is_read(read):
    egg = f"{SITE}/p-1-py3.12-linux-x86_64.egg"
    files = {f"{SITE}/easy-install.pth": f"./{egg.rpartition('/')[2]}\n", f"{egg}/_core.so": MODULE}
    files[f"{egg}/EGG-INFO/PKG-INFO"] = "Name: p\nVersion: 1\n"
    files[f"{egg}/EGG-INFO/top_level.txt"] = "_core\n"
    found = distributions(read(base() | files))["p"]
    assert (found.location, list(found.libraries)) == (egg, ["_core.so"])


def test_the_remains_of_an_older_release_do_not_hide_the_installed_one(read):
    files = installed("a", "2") | {f"{SITE}/a-1.dist-info/licenses/LICENSE": ""}
    assert distributions(read(base() | files))["a"].version == Version("2")


def test_of_two_whole_releases_in_one_folder_the_newer_is_installed(read):
    files = base() | installed("a", "1.9") | installed("a", "1.10") | installed("a", "1.2")
    files |= installed("b", "1.0") | installed("b", "2.0")
    found = distributions(read(files))
    assert {name: str(each.version) for name, each in found.items()} == {"a": "1.10", "b": "2.0"}


@pytest.mark.parametrize(
    ("metadata", "version"),
    [("Name:\nVersion:\n", "1.5"), (f"Version: {'7' * 5000}", "7" * 18)],
    ids=["empty", "huge"],
)
def test_odd_metadata_still_names_its_distribution(read, metadata, version):
    files = installed("a", "1.5") | {f"{SITE}/a-1.5.dist-info/METADATA": metadata}
    assert str(distributions(read(base() | files))["a"].version).startswith(version)


def test_the_first_on_the_import_path_hides_a_later_one(read):
    files = (
        installed("a", "2") | installed("a", "1", site="/more") | installed("b", "1", site="/more")
    )
    found = distributions(read(base() | files | {f"{SITE}/more.pth": "import os\n/more\n"}))
    assert {name: str(each.version) for name, each in found.items()} == {"a": "2", "b": "1"}


@pytest.mark.system
@pytest.mark.parametrize("name", ["slim", "cuda", "trixie"])
def test_a_real_root_is_read_as_its_own_programs_see_it(name):
    need_root()
    root = need_root_folder(name)

    def inside(*command):
        return subprocess.check_output(["chroot", root, *command], text=True).splitlines()

    target = read_root(root)
    rows = [line.split() for line in inside("/sbin/ldconfig", "-p") if " => " in line]
    assert target.ld_cache == {row[0]: row[-1] for row in reversed(rows)}
    assert inside("/usr/bin/getconf", "GNU_LIBC_VERSION") == [f"glibc {target.libc.version}"]
    script = "import site, sys; print(sys.version.split()[0], *site.getsitepackages(), sep='\\n')"
    told = inside("/usr/bin/python3", "-B", "-c", script)
    assert told == [str(target.python.version), *target.python.site_packages]
    help_lines = inside("/lib64/ld-linux-x86-64.so.2", "--help")
    folders = tuple(line.split()[0] for line in help_lines if "(system search path)" in line)
    assert target.default_folders == folders
