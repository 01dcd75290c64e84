from pathlib import Path

import pytest

from pinguard.inputs.arguments import read_inputs
from pinguard.model.errors import PinguardError
from tests.kit.files import texts, write
from tests.kit.native import wheel

DOCKERFILE = "FROM python:3.12-slim\nRUN pip install from-dockerfile\n"
PROJECT = "[project]\nname = 'app'\ndependencies = ['from-project']\n"
LOCK = "lock-version = '1.0'\npackages = [{name = 'from-lock', version = '1'}]\n"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def asked(*inputs, **options):
    builds = read_inputs(inputs, **options)
    return [[text for step in build.steps for text in texts(step.demands)] for build in builds]


def test_requirements_wheels_and_files_are_one_step():
    path = wheel(".", "alpha", "1")
    write({"a.txt": "beta", "b.in": "gamma", "c.txt": "beta<2"})
    inputs = ["torch>=2", path.name, "b.in"]
    [build] = read_inputs(inputs, requirement_files=["a.txt"], constraint_files=["c.txt"])
    [step] = build.steps
    assert texts(step.demands) == [
        "beta",
        "torch>=2",
        f"alpha @ {path.absolute().as_uri()}",
        "gamma",
    ]
    assert (texts(step.constraints), step.constraint_files) == (["beta<2"], (Path("c.txt"),))


def test_constraints_reach_a_dockerfiles_steps_and_leave_a_lock_alone():
    write({"Dockerfile": DOCKERFILE, "pylock.toml": LOCK, "c.txt": "alpha<2"})
    builds = read_inputs(["Dockerfile", "pylock.toml"], constraint_files=["c.txt"])
    assert [texts(build.steps[0].constraints) for build in builds] == [["alpha<2"], []]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("gpu.image", DOCKERFILE, "from-dockerfile"),
        ("gpu.lock", LOCK, "from-lock==1"),
        ("requirements.lock", "from-rye==1", "from-rye==1"),
        ("gpu.toml", PROJECT, "from-project"),
        ("deps", "from-list", "from-list"),
    ],
)
def test_a_file_with_an_unusual_name_is_told_by_its_content(name, content, expected):
    write({name: content})
    assert asked(f"./{name}") == [[expected]]


def test_a_folder_named_like_a_package_is_the_package_unless_it_holds_a_project():
    write({"torch/__init__.py": "", "service/api/requirements.txt": "alpha", "jax": "a script"})
    write({"torch/csrc/Dockerfile": DOCKERFILE})
    assert asked("torch", "jax", "ruamel.yaml", "dockerfile-parse") == [
        ["torch", "jax", "ruamel.yaml", "dockerfile-parse"]
    ]
    assert asked("service") == [["alpha"]]


@pytest.mark.parametrize(
    ("text", "words", "hint"),
    [
        ("requirement.txt", "no file or folder", "requirements.txt"),
        ("requirements.tx", "no file or folder", "requirements.txt"),
        ("Dockerfle", "no file or folder", "Dockerfile"),
        ("docker/Dockerfile", "no file or folder", ""),
        ("gone-1.0-py3-none-any.whl", "no file or folder", ""),
        ("torch=2.1", "not a requirement", "torch==2.1"),
        ("numpy=1.26.4=py312_0", "not a requirement", "conda's format"),
        ("nvidia/cuda:12.9.0-base-ubuntu24.04", "neither", "--image nvidia/cuda"),
        ("settings.yml", "does not read", "requirements file"),
        ("Pipfile.lock", "does not read", "pipenv requirements"),
        (" ", "empty", ""),
    ],
)
def test_a_mistyped_input_is_refused_before_any_index_is_asked(text, words, hint):
    write(dict.fromkeys(["requirements.txt", "Dockerfile", "settings.yml", "Pipfile.lock"], ""))
    with pytest.raises(PinguardError, match=words) as refusal:
        read_inputs([text])
    assert hint in (refusal.value.hint or "")


def test_a_folder_means_its_dockerfile_then_its_lock_then_its_project_then_its_requirements():
    files = {"Dockerfile": DOCKERFILE, "pylock.toml": LOCK, "pyproject.toml": PROJECT}
    write(files | {"requirements.txt": "from-list"})
    for name, expected in zip(
        files, ["from-dockerfile", "from-lock==1", "from-project"], strict=True
    ):
        assert asked(".") == [[expected]]
        Path(name).unlink()
    write({"pyproject.toml": "[tool.ruff]", "setup.py": "setup(install_requires=read())"})
    assert asked(".") == [["from-list"]]


def test_alternative_requirements_files_are_checked_apart():
    write(
        {
            "requirements/base.txt": "alpha",
            "requirements/cuda.in": "beta",
            "requirements/cuda.txt": "-r base.txt\nbeta==1",
            "requirements/rocm.txt": "-r base.txt\nbeta==2",
            "requirements-dev.txt": "pytest",
        }
    )
    assert asked(".") == [["alpha", "beta==1"], ["alpha", "beta==2"]]


def test_one_invalid_requirements_file_among_several_is_unchecked():
    write({"requirements-mac.txt": "alpha beta", "requirements.txt": "alpha"})
    assert asked(".") == [[], ["alpha"]]
    assert str(read_inputs(["."])[0].gaps[0].source) == "requirements-mac.txt:1"


def test_a_folder_with_nothing_at_its_top_means_the_projects_below():
    write({"api/requirements.txt": "-e ./lib", "api/lib/pyproject.toml": PROJECT})
    write({"docs/requirements.txt": "sphinx", "env/pyvenv.cfg": "", "env/requirements.txt": "x"})
    write({"web/Dockerfile": "FROM node:22\nRUN npm ci"})
    assert asked(".") == [["from-project"]]


def test_requirements_stand_in_for_install_lines_that_cannot_be_read():
    write({"Dockerfile": "FROM python:3.12-slim\nRUN make install", "requirements.txt": "alpha"})
    [build] = read_inputs(["."])
    assert (build.image, texts(build.steps[-1].demands)) == ("python:3.12-slim", ["alpha"])
    assert any(
        "requirements.txt is judged in its place" in unchecked.reason for unchecked in build.gaps
    )


def test_one_unreadable_dockerfile_does_not_end_the_run():
    write({"Dockerfile": DOCKERFILE, "old/Dockerfile": "FROM python:3.12\nRNU pip install a"})
    write({"web/Dockerfile": "FROM nginx\nCOPY . /srv"})
    good, bad = read_inputs(["."])
    assert texts(good.steps[0].demands) == ["from-dockerfile"]
    assert (bad.steps, [str(unchecked.source) for unchecked in bad.gaps]) == (
        (),
        ["old/Dockerfile:2"],
    )
    for only_that in ("old", "old/Dockerfile"):
        with pytest.raises(PinguardError, match="RNU"):
            read_inputs([only_that])


def test_a_folder_with_nothing_to_check_is_refused():
    write({"README.md": ""})
    with pytest.raises(PinguardError, match="found nothing"):
        read_inputs(["."])


@pytest.mark.parametrize("option", [{"extras": ["gpu"]}, {"groups": ["dev"]}, {"stage": "final"}])
def test_an_option_that_no_input_takes_is_refused(option):
    with pytest.raises(PinguardError, match="is read"):
        read_inputs(["torch"], **option)


@pytest.mark.parametrize(
    "rest", ["RUN make install", "RUN pdm install", 'CMD ["uv", "run", "serve"]']
)
def test_a_dockerfile_that_installs_only_installers_does_not_hide_the_project(rest):
    dockerfile = f"FROM python:3.12-slim\nRUN pip install pip pdm uv\n{rest}"
    write({"Dockerfile": dockerfile, "pyproject.toml": PROJECT})
    assert asked(".") == [["pip", "pdm", "uv", "from-project"]]


@pytest.mark.parametrize("name", ["docs/Dockerfile", ".devcontainer/Dockerfile", "Dockerfile.test"])
def test_a_side_dockerfile_hides_the_project_only_if_it_installs_its_packages(name):
    write({name: DOCKERFILE, "requirements.txt": "alpha"})
    assert asked(".") == [["alpha"], ["from-dockerfile"]]
    write({"requirements.txt": "alpha\nfrom_dockerfile"})
    assert asked(".") == [["from-dockerfile"]]


def test_a_project_that_has_only_groups_does_not_hide_the_requirements():
    write({"pyproject.toml": "tool.uv.dev-dependencies = ['tester']", "requirements.txt": "alpha"})
    assert asked(".") == [["tester"], ["alpha"]]


def test_a_uv_toml_makes_a_project_uvs():
    write({"pyproject.toml": PROJECT, "uv.toml": "index-url = 'https://one.example.org/simple'"})
    [build] = read_inputs(["pyproject.toml"])
    assert build.steps[0].indexes.index_url == "https://one.example.org/simple"


def test_requirements_stand_in_once_for_an_image_with_two_environments():
    made = "RUN conda create -n a python=3.10 numpy && conda create -n b python=3.11 numpy"
    write({"Dockerfile": f"FROM condaforge/miniforge3\n{made}", "requirements.txt": "alpha"})
    assert [build.python.version for build in read_inputs(["."])] == ["3.11"]
