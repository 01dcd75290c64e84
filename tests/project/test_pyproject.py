from pathlib import Path

import pytest

from pinguard.model.build import Installer
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.project.pyproject.installing import read_pyproject
from pinguard.project.reading import ALL, Selection
from pinguard.project.specs import parse_requirement
from tests.kit.files import on_linux, placed, texts, write

UV, POETRY = Installer.UV_SYNC, Installer.POETRY

PROJECT = """
[project]
name = "My.App"
dependencies = [
    "alpha>=1",  # "decoy"
    "windows; sys_platform == 'win32'",
]
[project.optional-dependencies]
GPU_x = ["beta"]
all = ["my-app[gpu-x,all]; python_version >= '3.11'"]
[dependency-groups]
dev = [{ include-group = "Test" }, "gamma"]
test = ["delta"]
"""


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, **options):
    return read_pyproject(write({"pyproject.toml": content}), **options)


def test_each_dependency_has_its_own_line():
    assert placed(read(PROJECT, extras=["gpu.x"], groups=["dev"]).step.demands) == [
        "pyproject.toml:4 alpha>=1",
        "pyproject.toml:8 beta",
        "pyproject.toml:12 delta",
        "pyproject.toml:11 gamma",
    ]


def test_an_extra_that_names_its_own_project_is_expanded():
    demands = read(PROJECT, extras=["all"]).step.demands
    assert texts(demands) == ["alpha>=1", 'beta; python_version >= "3.11"']


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["alpha>=1"]),
        ({"installer": UV}, ["alpha>=1", "delta", "gamma"]),
        ({"installer": UV, "selection": Selection(without=("dev",))}, ["alpha>=1"]),
        ({"groups": ["test"], "selection": Selection(main=False)}, ["delta"]),
        ({"extras": [ALL]}, ["alpha>=1", "beta"]),
    ],
)
def test_the_installer_and_its_options_choose_the_groups(options, expected):
    assert on_linux(read(PROJECT, **options).step.demands, "3.10") == expected


def test_a_mistyped_extra_is_refused_with_a_suggestion():
    with pytest.raises(PinguardError, match="no extra 'gpux'") as refusal:
        read(PROJECT, extras=["gpux"])
    assert "gpu-x" in refusal.value.hint


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[project]\ndependencies = 'alpha'", "must be a list, not a string"),
        ("[project]\ndependencies = [1]", "must be a string"),
        ("[project]\ndependencies = ['alpha=1']", "is not a requirement"),
        ("[project]\ndependencies = [alpha]", "not valid TOML"),
        ("[dependency-groups]\ndev = [{include-group = 'dev'}]", "circle"),
        ("[dependency-groups]\ndev = [{include-group = 'gone'}]", "does not exist"),
        ("[tool.poetry.dependencies]\nalpha = '^one'", "not a version constraint"),
    ],
)
def test_a_invalid_project_is_refused_at_its_line(content, words):
    with pytest.raises(PinguardError, match=words) as refusal:
        read(content)
    assert refusal.value.source == Source("pyproject.toml", 2)


UV_PROJECT = """
[project]
name = "app"
dependencies = ["torch>=2", "tool", "lib[x]"]
optional-dependencies = { cpu = ["vision"], gpu = ["vision"] }
[tool.uv]
constraint-dependencies = [
    "mine<3",
    # pinguard: needs CUDA 13
    "theirs!=2", "also-mine<3",
]
override-dependencies = ["numpy<2"]
workspace = { members = ["packages/*"], exclude = ["packages/old"] }
[tool.uv.sources]
torch = [{ index = "cuda", marker = "platform_machine == 'x86_64'" }]
vision = [{ index = "cuda", extra = "gpu" }]
tool = { git = "https://example.org/tool" }
lib = { workspace = true }
[[tool.uv.index]]
name = "cuda"
url = "https://cuda.example.org/whl"
explicit = true
[[tool.uv.index]]
url = "https://extra.example.org/simple"
"""
MEMBER = """
[project]
name = "lib"
optional-dependencies.x = ["torch<3"]
"""


def test_uv_takes_each_package_from_its_own_source():
    write({"packages/lib/pyproject.toml": MEMBER})
    reading = read(UV_PROJECT, installer=UV, extras=["gpu"])
    cuda = "https://cuda.example.org/whl"
    assert [
        (str(d.requirement), d.indexes and d.indexes.index_url) for d in reading.step.demands
    ] == [
        ('torch>=2; platform_machine == "x86_64"', cuda),
        ('torch>=2; platform_machine != "x86_64"', None),
        ('torch<3; platform_machine == "x86_64"', cuda),
        ('torch<3; platform_machine != "x86_64"', None),
        ("vision", cuda),
    ]
    assert [unchecked.package for unchecked in reading.gaps] == ["tool"]
    assert reading.step.indexes.extra_index_urls == ("https://extra.example.org/simple",)
    assert reading.step.indexes.first_match
    assert read(UV_PROJECT, installer=UV, extras=["cpu"]).step.demands[-1].indexes is None


def test_uv_has_constraints_and_overrides_that_pip_ignores():
    step = read(UV_PROJECT, installer=UV).step
    assert [(str(d.requirement), d.fallback) for d in step.constraints] == [
        ("mine<3", False),
        ("theirs!=2", True),
        ("also-mine<3", False),
    ]
    assert texts(step.overrides) == ["numpy<2"]
    step = read(UV_PROJECT).step
    assert (texts(step.demands), step.constraints) == (["torch>=2", "tool", "lib[x]"], ())


def test_a_member_is_read_with_the_settings_of_its_workspace():
    member = write({"packages/lib/pyproject.toml": MEMBER, "pyproject.toml": UV_PROJECT})
    step = read_pyproject(member, installer=UV, extras=["x"]).step
    assert step.demands[0].indexes.index_url == "https://cuda.example.org/whl"
    assert texts(step.overrides) == ["numpy<2"]


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("^1.2.3", "<2,>=1.2.3"),
        ("^0.2.3", "<0.3,>=0.2.3"),
        ("^0.0.3", "<0.0.4,>=0.0.3"),
        ("^0", "<1,>=0"),
        ("~1.2.3", "<1.3,>=1.2.3"),
        ("~1", "<2,>=1"),
        ("1.2.*", "==1.2.*"),
        ("2.1.0+cu121", "==2.1.0+cu121"),
        (">= 1.2 < 1.5", "<1.5,>=1.2"),
        ("^1 || ^2", "<3,>=2"),
        ("*", ""),
    ],
)
def test_poetrys_constraints_become_specifiers(constraint, expected):
    step = read(f"[tool.poetry.dependencies]\npython = '^3.10'\na = '{constraint}'").step
    assert texts(step.demands) == [f"a{expected}"]


def test_poetrys_tables_give_extras_groups_markers_and_sources():
    content = """
        [tool.poetry.dependencies]
        alpha = [{ version = "1", python = "<=3.10" }, { version = "2", python = ">=3.11" }]
        beta = { version = "3", optional = true, extras = ["x"], source = "cuda" }
        gamma = { git = "https://example.org/gamma" }
        mac = { version = "*", platform = "darwin" }
        [tool.poetry.extras]
        gpu = ["Beta"]
        [tool.poetry.group.test.dependencies]
        delta = "*"
        [tool.poetry.group.docs]
        optional = true
        dependencies = { epsilon = "*" }
        [[tool.poetry.source]]
        name = "cuda"
        url = "https://cuda.example.org/whl"
        priority = "explicit"
        """
    reading = read(content, installer=POETRY, extras=["gpu"])
    assert on_linux(reading.step.demands, "3.10") == ["alpha==1", "beta[x]==3", "delta"]
    assert on_linux(read(content).step.demands) == ["alpha==2"]
    assert reading.step.demands[2].indexes.index_url == "https://cuda.example.org/whl"
    assert reading.step.indexes.extra_index_urls == ()
    assert [unchecked.package for unchecked in reading.gaps] == ["gamma"]


def test_dynamic_dependencies_come_from_the_files_that_are_named():
    write({"base.in": "# why\nalpha\n", "gpu.in": "beta"})
    content = """
        [project]
        dynamic = ["dependencies", "optional-dependencies"]
        [tool.setuptools.dynamic]
        dependencies = { file = "base.in" }
        optional-dependencies.gpu = { file = ["gpu.in"] }
        """
    assert placed(read(content, extras=["gpu"]).step.demands) == [
        "base.in:2 alpha",
        "gpu.in:1 beta",
    ]


def test_dynamic_dependencies_from_elsewhere_are_unchecked():
    [unchecked] = read("[project]\ndynamic = ['dependencies']").gaps
    assert unchecked.source == Source("pyproject.toml", 2)


def test_setup_cfg_is_read_beside_an_empty_setup_py():
    cfg = """
        [metadata]
        description = alpha
        [options]
        install_requires =
            alpha
            # why
            beta>=1; python_version < "3.11"
        [options.extras_require]
        gpu = gamma; delta
        """
    write({"setup.cfg": cfg, "setup.py": "import setuptools\nsetuptools.setup()"})
    reading = parse_requirement(".[gpu]")
    assert placed(reading.step.demands) == [
        "setup.cfg:5 alpha",
        'setup.cfg:7 beta>=1; python_version < "3.11"',
        "setup.cfg:9 gamma",
        "setup.cfg:9 delta",
    ]
    assert not reading.gaps


def test_literal_lists_in_setup_py_are_read_without_running_it():
    script = """
        open("ran", "w")
        BASE = ["alpha"]
        GPU: list = ["beta"]
        setup(
            install_requires=BASE + ["gamma"],
            extras_require={"gpu": [*GPU, "delta"]},
        )
        """
    reading = read_pyproject(write({"setup.py": script}), extras=["gpu"])
    assert placed(reading.step.demands) == [
        "setup.py:2 alpha",
        "setup.py:5 gamma",
        "setup.py:3 beta",
        "setup.py:6 delta",
    ]
    assert not reading.gaps
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "setup(install_requires=open('r.txt').readlines())",
        "R = ['a']\nR.append('b')\nsetup(install_requires=R)",
        "R = ['a']\nif gpu:\n    R += ['b']\nsetup(install_requires=R)",
        "R = ['a']\nextend(R)\nsetup(install_requires=R)",
        "R = R\nsetup(install_requires=R)",
        "setup(install_requires=['a==' + version])",
        "setup(**arguments)",
        "setup(extras_require=extras())",
        "setup(ext_modules=[CUDAExtension()])",
        "print 'Python 2'",
    ],
)
def test_what_setup_py_computes_is_unchecked(script):
    write({"setup.py": script})
    reading = parse_requirement(".[gpu]")
    assert (len(reading.gaps), reading.step.demands) == (1, ())


def test_poetrys_table_narrows_an_entry_of_the_project_for_each_platform():
    content = """
        [project]
        dependencies = ["torch>=2"]
        [tool.poetry]
        source = [{ name = "gpu", url = "https://gpu.example.org", priority = "explicit" }]
        dependencies.torch = [
            { platform = "darwin || win32", source = "pypi" },
            { platform = "!=darwin, !=win32", source = "gpu", version = "<3" },
        ]
        """
    [entry] = read(content, installer=POETRY).step.demands
    assert (str(entry.requirement), entry.source.line) == ("torch<3,>=2", 2)
    assert entry.indexes.index_url == "https://gpu.example.org"


def test_uvs_cutoff_is_a_date_or_a_span_and_a_date_in_another_form_is_refused():
    def cutoff(text):
        return read(f"tool.uv.exclude-newer = '{text}'", installer=UV).step.indexes.exclude_newer

    assert str(cutoff("2025-08-08")) == "2025-08-09 00:00:00+00:00"
    assert round((cutoff("P1D") - cutoff("1 week, 2 days")).total_seconds() / 86400) == 8
    with pytest.raises(PinguardError, match="exclude-newer` is not a date"):
        cutoff("08/08/2025")


@pytest.mark.parametrize(
    "place", ["version = '*'", "url = 'https://example.org/b-1-py3-none-any.whl'"]
)
def test_an_extra_that_is_no_name_is_refused_at_its_line(place):
    content = f"[tool.poetry.dependencies]\nb = {{ {place}, extras = ['*'], python = '>3.9' }}"
    with pytest.raises(PinguardError, match=r"pyproject\.toml:2: 'b\[\*\].* is not a requirement"):
        read(content, installer=POETRY)


def test_a_space_in_the_url_of_a_wheel_is_quoted():
    [entry] = parse_requirement("https://example.org/my wheels/b-1-py3-none-any.whl").step.demands
    assert entry.requirement.url == "https://example.org/my%20wheels/b-1-py3-none-any.whl"


def test_the_requirements_file_that_setup_py_names_stands_in_for_what_it_computes():
    write({"setup.py": "setup(install_requires=read('requirements.txt'))", "requirements.txt": "a"})
    reading = parse_requirement(".")
    assert [str(line.source) for line in reading.step.demands] == ["requirements.txt:1"]
    assert [gap.reason.endswith("judged in its place") for gap in reading.gaps] == [True]
    write({"setup.py": "setup(install_requires=read('other.txt'))"})
    assert parse_requirement(".").step.demands == ()
