from datetime import datetime, timezone
from pathlib import Path

import pytest

from pinguard.model.build import Installer
from tests.kit.dockerfiles import after, asked, places, unchecked_level

ONE, TWO = "https://one.example.org/simple", "https://two.example.org/simple"
PROJECT = {
    "pyproject.toml": """
        [project]
        name = "app"
        version = "1"
        dependencies = ["main"]
        optional-dependencies = { gpu = ["extra"] }
        [dependency-groups]
        dev = ["tester"]
    """
}
LOCK = {
    "uv.lock": """
        version = 1
        [[package]]
        name = "app"
        version = "1"
        source = { virtual = "." }
        dependencies = [{ name = "main" }, { name = "torch" }]
        [[package]]
        name = "main"
        version = "2.0"
        source = { registry = "https://one.example.org/simple" }
        [[package]]
        name = "torch"
        version = "3.0"
        source = { registry = "https://one.example.org/simple" }
    """
}


def test_steps_come_in_order_with_their_flags():
    first, removal, last = after(
        "RUN pip3 --no-cache-dir install -qU --pre --timeout 60 --no-binary A_b,c a",
        "RUN python3 -m pip uninstall -y A_b",
        "RUN uv pip install --system --no-deps --reinstall --exclude-newer 2025-08-08 b",
    ).steps
    assert (first.upgrade, first.pre, first.no_binary) == (True, True, {"a-b", "c"})
    assert [line.requirement.name for line in first.demands] == ["a"]
    assert removal.removes == ("a-b",)
    assert (last.installer, last.no_deps, last.reinstall) == (Installer.UV_PIP, True, True)
    assert last.indexes.exclude_newer == datetime(2025, 8, 9, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("lines", "index", "extra"),
    [
        (f"RUN pip install a -i {ONE} --extra-index {TWO}", ONE, (TWO,)),
        (f"ENV PIP_INDEX_URL={TWO}\nRUN pip install --index-url={ONE} a", ONE, ()),
        (
            f"ARG PIP_EXTRA_INDEX_URL={ONE}\nRUN pip install --extra-index-url {TWO} a",
            None,
            (ONE, TWO),
        ),
        (f"RUN pip config set global.index-url {ONE}\nRUN pip install a", ONE, ()),
        (f"RUN printf '[global]\\nindex-url = {ONE}\\n' > /etc/pip.conf; pip install a", ONE, ()),
        (
            f"RUN pip config set global.index-url {ONE}; pip config unset global.index-url; "
            f"pip install a",
            None,
            (),
        ),
        (f"RUN export PIP_INDEX_URL={ONE}\nRUN pip install a", None, ()),
        (f"RUN PIP_INDEX_URL={ONE}; pip install a", None, ()),
        (f"ENV PIP_INDEX_URL={ONE}\nRUN uv pip install a", None, ()),
        (f"ENV UV_INDEX=named={TWO} UV_DEFAULT_INDEX={ONE}\nRUN uv pip install a", ONE, (TWO,)),
        ("RUN pip install a -i https://me:$(cat /run/secrets/t)@one.example.org/simple", ONE, ()),
    ],
)
def test_a_step_has_the_indexes_that_its_installer_sees(lines, index, extra):
    [step] = after(lines).steps
    assert (step.indexes.index_url, step.indexes.extra_index_urls) == (index, extra)
    assert step.indexes.first_match == (step.installer is Installer.UV_PIP)


@pytest.mark.parametrize(
    ("lines", "seen"),
    [
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN pip install -c /b.txt x", "ab"),
        ('ENV PIP_CONSTRAINT="$PIP_CONSTRAINT /a.txt /b.txt"\nRUN pip install x', "ab"),
        ("RUN PIP_CONSTRAINT=a.txt pip install x", "a"),
        ("RUN pip config set install.constraint /a.txt && pip install x", "a"),
        ("RUN pip config set global.constraint /a.txt && PIP_CONSTRAINT=/b.txt pip install x", "b"),
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN unset PIP_CONSTRAINT; pip install x", ""),
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN pip --isolated install x", ""),
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN sudo pip install x", ""),
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN sudo -E pip install x", "a"),
        ("ENV PIP_CONSTRAINT=/a.txt\nRUN uv pip install x", ""),
        ("ENV UV_CONSTRAINT=/a.txt\nRUN uv pip install x", "a"),
        ("ENV UV_CONSTRAINT=/a.txt\nRUN uv pip install -c /b.txt x", "b"),
        ("ENV UV_CONSTRAINT=/a.txt\nRUN pip install x", ""),
        ("RUN pip install x\nENV PIP_CONSTRAINT=/a.txt", ""),
    ],
)
def test_a_step_has_the_constraints_that_its_installer_sees(lines, seen):
    found = after("COPY ?.txt /", lines, files={"a.txt": "a<2\n", "b.txt": "b<2\n"})
    [step] = found.steps
    assert [line.requirement.name for line in step.constraints] == list(seen)
    assert step.constraint_files == tuple(Path(f"{name}.txt") for name in seen)
    assert found.gaps == ()


@pytest.mark.parametrize(
    ("line", "variable"),
    [
        ("ENV A=1", None),
        ('ENV PIP_CONSTRAINT=""', ()),
        ('ENV PIP_CONSTRAINT="${PIP_CONSTRAINT:-} /c"', ("${PIP_CONSTRAINT}", "/c")),
    ],
)
def test_a_step_tells_whether_the_base_images_constraints_still_reach_it(line, variable):
    assert after(line, "RUN pip install a").steps[0].run.constraint_variable == variable


def test_a_constraint_file_that_is_yet_to_be_written_counts_as_wired_in():
    [step] = after("COPY pins/gpu.txt /c.txt", "RUN pip install -c /c.txt a").steps
    assert step.constraint_files == (Path("pins/gpu.txt"),)


def test_a_constraint_file_that_dockerignore_hides_is_not_wired_in():
    files = {".dockerignore": "*.txt\n", "c.txt": "a<2\n"}
    [step] = after("COPY . /app", "RUN pip install -c /app/c.txt a", files=files).steps
    assert (step.constraint_files, step.constraints) == ((), ())


@pytest.mark.parametrize(
    ("lines", "prefix"),
    [
        ("ENV POETRY_VIRTUALENVS_CREATE=false", None),
        ("RUN poetry config virtualenvs.create false", None),
        ("COPY poetry.toml .", "/app/.venv"),
    ],
)
def test_poetry_installs_where_its_settings_say(lines, prefix):
    files = PROJECT | {"poetry.toml": "[virtualenvs]\nin-project = true\n"}
    found = after("WORKDIR /app", "COPY pyproject.toml .", lines, "RUN poetry install", files=files)
    assert (found.python.prefix, "main" in asked(found)) == (prefix, True)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("pip install .[gpu]", {"main", "extra"}),
        ('pip install -e "/app[gpu]" && rm pyproject.toml', {"main", "extra"}),
        ("pip install --group dev", {"tester"}),
        ("uv pip install -r pyproject.toml --extra gpu", {"main", "extra"}),
        ("uv sync", {"main", "tester"}),
        ("cd / && uv --directory /app sync --no-dev --all-extras", {"main", "extra"}),
        ("uv sync --no-dev --all-extras --no-extra gpu", {"main"}),
        ("uv sync --extra $FROM_BASE", set()),
        ("poetry build && pip install dist/*.whl", {"main"}),
        ("uv build && pip install --no-deps dist/*.whl", set()),
        ("uv sync --only-group dev", {"tester"}),
        ("poetry install --only main -E gpu", {"main", "extra"}),
        ("poetry export -o r.txt && pip install -r r.txt", {"main"}),
        ("uv export --no-dev | pip install -r /dev/stdin", {"main"}),
        ("python3 -m build && pip install dist/*.whl", {"main"}),
        ("uv build && cp dist/*.whl /tmp/ && pip install /tmp/app-1-py3-none-any.whl", {"main"}),
    ],
)
def test_a_project_is_installed_from_its_pyproject_alone(run, expected):
    found = after("WORKDIR /app", "COPY pyproject.toml .", f"RUN {run}", files=PROJECT)
    assert set(asked(found)) == expected


def test_a_lock_that_is_synced_before_and_after_the_sources_is_one_step():
    found = after(
        "WORKDIR /app",
        "RUN --mount=type=bind,source=uv.lock,target=uv.lock "
        "--mount=type=bind,source=pyproject.toml,target=pyproject.toml uv sync --no-dev --frozen",
        "COPY . .",
        "RUN uv sync --no-dev --frozen",
        files=PROJECT | LOCK,
    )
    assert (asked(found), found.python.prefix) == (["main==2.0", "torch==3.0"], "/app/.venv")
    assert [(step.installer, step.sync) for step in found.steps] == [(Installer.UV_SYNC, True)]


@pytest.mark.parametrize(
    "run",
    [
        "uv sync --no-dev --no-install-package torch",
        "uv export --no-dev > r.txt && sed -i '/^torch==/d' r.txt && pip install -r r.txt",
    ],
)
def test_a_package_can_be_left_out_of_a_lock(run):
    found = after("COPY . /app", f"RUN cd /app && {run}", files=PROJECT | LOCK)
    assert asked(found) == ["main==2.0"]


@pytest.mark.parametrize(
    "lines",
    [
        "RUN pip install {url}",
        "RUN wget -q {url} && pip install a-*.whl",
        "RUN curl -fsSLO {url} && pip install ./a-1-py3-none-any.whl",
        "RUN aria2c -x 4 {url} && pip install a-1-py3-none-any.whl",
        "ADD {url} /tmp/\nRUN pip install /tmp/*.whl",
    ],
)
def test_a_downloaded_wheel_is_its_url(lines):
    url = "https://example.org/a-1-py3-none-any.whl"
    [step] = after(lines.format(url=url)).steps
    assert [line.requirement.url for line in step.demands] == [url]


def test_a_step_knows_which_variables_are_switched_on_for_it():
    [step] = after("ENV A=1 B=0", "RUN C=TRUE pip install a").steps
    assert step.run.variables == {"A", "C"}


def test_an_empty_argument_spoils_one_requirement_only():
    found = after("ARG V", "RUN pip install a==$V b")
    assert (asked(found), [each.package for each in found.gaps]) == (["b"], ["a"])


APT = "RUN apt-get install -y python3.11 python3-pip"
CONDA = (
    "RUN wget https://example.org/Miniforge3.sh -O i.sh && bash i.sh -b -p /c\n"
    "ENV PATH=/c/bin:$PATH"
)


@pytest.mark.parametrize(
    ("lines", "python"),
    [
        (f"{APT} && pip install a", (None, "image", None)),
        (f"{APT} && python3.11 -m pip install a", ("3.11", "os", None)),
        (
            f"{APT} && ln -s python3.11 /usr/bin/python && python -m pip install a",
            ("3.11", "os", None),
        ),
        (f"{APT} && ln -s python3.11 /usr/bin/python && pip install a", (None, "image", None)),
        (
            f"{APT} && update-alternatives --install /usr/bin/python3 python3 /usr/bin/python3.11 2"
            " && update-alternatives --install /usr/bin/python3 python3 /usr/bin/python3.10 1"
            " && pip install a",
            ("3.11", "os", None),
        ),
        (
            f"{APT} && curl https://example.org/get-pip.py | python3.11; pip install a",
            ("3.11", "os", None),
        ),
        (
            f"{APT} && python3.11 -m venv /v && . /v/bin/activate && pip install a",
            ("3.11", "os", "/v"),
        ),
        ("RUN python3 -m venv /v && . /v/bin/activate\nRUN pip install a", (None, "image", None)),
        (
            "ENV PATH=/v/bin:$PATH\nRUN virtualenv /v && $(which python) -m pip install a",
            (None, "image", "/v"),
        ),
        ("RUN uv venv --python 3.13 && uv pip install a", ("3.13", "uv", "/.venv")),
        (
            "RUN uv python install 3.13 && uv venv /v && uv pip install -p /v a",
            ("3.13", "uv", "/v"),
        ),
        (
            "RUN pyenv install 3.10.4 && pyenv global 3.10.4 && pip install a",
            ("3.10", "source", None),
        ),
        (
            "RUN cd /src/Python-3.9.2 && ./configure && make install && pip3 install a",
            ("3.9", "source", None),
        ),
        (f"{CONDA}\nRUN conda install -y python=3.10 && pip install a", ("3.10", "conda", "/c")),
        (
            f"{CONDA}\nRUN conda create -n e python=3.9\n"
            'SHELL ["conda", "run", "-n", "e", "bash", "-c"]'
            "\nRUN pip install a",
            ("3.9", "conda", "/c/envs/e"),
        ),
        (
            f"{CONDA}\nRUN conda create -n e python=3.9 && echo 'conda activate e' >> ~/.bashrc"
            '\nSHELL ["bash", "--login", "-c"]\nRUN pip install a',
            ("3.9", "conda", "/c/envs/e"),
        ),
    ],
)
def test_a_build_knows_into_which_python_it_installs(lines, python):
    found = after(lines)
    assert (found.python.version, found.python.provider, found.python.prefix) == python
    assert (asked(found), found.python.isolated, found.gaps) == (["a"], bool(python[2]), ())


def test_the_python_of_a_python_image_comes_before_the_distributions():
    found = after(
        f"{APT} && ln -sf python3.11 /usr/bin/python3 && pip install a", base="python:3.12"
    )
    assert found.python.version is None


@pytest.mark.parametrize(
    "lines",
    [
        "RUN conda install python=3.9",
        "RUN conda create -n e python=3.9\nENV PATH=/home/me/miniconda/envs/e/bin:$PATH",
    ],
)
def test_the_conda_of_a_base_image_can_change_the_python(lines):
    found = after(lines, "RUN pip install a", base="example.org/with-conda")
    assert (found.python.version, asked(found)) == ("3.9", ["a"])


def test_one_interpreter_under_two_names_is_one_environment():
    assert asked(after("RUN pip install a && python3.12 -m pip install b")) == ["a", "b"]


def test_an_environment_with_system_site_packages_includes_them():
    found = after(
        "RUN pip install a; python3 -m venv --system-site-packages /v; /v/bin/pip install b"
    )
    assert (asked(found), found.python.isolated) == (["a", "b"], False)


@pytest.mark.parametrize(
    ("base", "version"), [("ubuntu:24.04", "3.11"), ("python:3.10", None), ("python:3.13", "3.11")]
)
def test_uv_fetches_a_python_where_the_image_has_none_that_the_project_allows(base, version):
    files = {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.10,<3.12"\n'}
    assert (
        after("COPY . /a", "RUN cd a && uv sync", files=files, base=base).python.version == version
    )


def test_a_conda_environment_file_gives_its_python_and_its_pip_lines():
    environment = """
        name: e
        channels:
          - nvidia
        dependencies:
          - python=3.10
          - pip:
            - a>=1  # why
          - pytorch::pytorch=2.5
    """
    found = after("COPY e.yml /", "RUN conda env create -f e.yml", files={"e.yml": environment})
    assert (found.python.version, places(found)) == ("3.10", {"a": "e.yml:7"})
    [step] = found.conda.steps
    assert [str(each.source) for each in step.specs if each.name == "pytorch"] == ["e.yml:8"]


def in_project(run, files):
    return after("WORKDIR /app", "COPY . .", f"RUN {run}", files=files)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("uv sync --no-dev", ["main==2.0", "torch==3.0"]),
        ("uv lock && uv sync --no-dev", ["main==2.0", "torch==3.0"]),
        ("uv lock --upgrade && uv sync --no-dev", ["main"]),
        ("uv sync -U --no-dev", ["main"]),
        ("uv remove torch && uv sync --no-dev", ["main==2.0"]),
        ("cd tool && uv sync", ["other"]),
    ],
)
def test_a_lock_is_judged_only_as_far_as_the_build_keeps_to_it(run, expected):
    tool = {"tool/pyproject.toml": "[project]\nname = 'tool'\ndependencies = ['other']\n"}
    found = in_project(run, PROJECT | LOCK | tool)
    assert (asked(found), found.gaps) == (expected, ())


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("poetry install --only main", ["main==2"]),
        ("poetry update --only main", ["main"]),
        ("poetry lock --regenerate && poetry install --only main", ["main"]),
        ("poetry remove main && poetry install --only main", []),
    ],
)
def test_so_is_a_lock_of_poetrys(run, expected):
    lock = "metadata.content-hash = 'x'\npackage = [{name='main', version='2', groups=['main']}]"
    assert asked(in_project(run, PROJECT | {"poetry.lock": lock})) == expected


def test_uv_sync_in_a_member_installs_that_member_at_the_root_of_its_workspace():
    files = {
        "pyproject.toml": "project = {name='all', dependencies=['a']}\n"
        "tool.uv.workspace.members = ['api']",
        "api/pyproject.toml": "project = {name='api', dependencies=['b']}",
    }
    found = in_project("cd api && uv sync", files)
    assert (asked(found), found.python.prefix) == (["b"], "/app/.venv")


def test_what_uv_add_brings_outlasts_a_later_sync():
    found = in_project("uv add added && uv sync", PROJECT)
    assert set(asked(found)) == {"main", "tester", "added"}
    assert not any(step.sync for step in found.steps)


@pytest.mark.parametrize(
    "run",
    [
        "uv pip install --resolution lowest a",
        "UV_CUDA_DRIVER_VERSION=570 uv pip install --torch-backend auto a",
        "uv pip install -r tool.py",
        "pip install --requirements-from-script tool.py",
        "uv sync --script tool.py",
        "uv sync --no-sources",
        "uv lock -P main",
        "poetry source add gpu https://one.example.org/simple",
        "rm -rf /usr/lib/python3/dist-packages/nvidia",
    ],
)
def test_what_changes_an_install_and_is_not_followed_is_listed(run):
    found = in_project(run, PROJECT | {"tool.py": "import a\n"})
    assert (asked(found), unchecked_level(found)) == ([], "listed")


def test_a_torch_backend_is_the_index_of_pytorchs_own_packages_alone():
    [step] = after("ENV UV_TORCH_BACKEND=cu126", "RUN uv pip install torch requests").steps
    places = {each.requirement.name: each.indexes.index_url for each in step.constraints}
    assert places["torch"].endswith("/cu126")
    assert ("requests" in places, step.indexes.extra_index_urls) == (False, ())


def test_uv_sync_takes_no_notice_of_a_torch_backend():
    found = in_project("UV_TORCH_BACKEND=auto uv sync --no-dev --extra gpu,gpu", PROJECT)
    assert (asked(found), found.gaps) == (["main", "extra"], ())


def test_a_package_is_uninstalled_by_any_spelling_of_its_requirement():
    [step] = after("RUN pip uninstall -y 'A_b>=2' 'c[gpu]' d==1").steps
    assert step.removes == ("a-b", "c", "d")


def test_pip_sync_reads_requirements_txt_with_pips_settings():
    files = {"requirements.in": "a", "requirements.txt": "a==1"}
    found = in_project(f"PIP_INDEX_URL={ONE} pip-sync", files)
    assert (asked(found), found.steps[0].indexes.index_url) == (["a==1"], ONE)


def test_pip_inside_a_conda_environment_file_has_pips_settings():
    files = {"environment.yml": "dependencies:\n- pip:\n  - a\n"}
    [step] = in_project(f"PIP_INDEX_URL={ONE} conda env create", files).steps
    assert step.indexes.index_url == ONE


@pytest.mark.parametrize(
    ("tests", "expected"), [("", ["a", "b"]), ("-maxdepth 1", ["a"]), ("-not -path './x/*'", [])]
)
def test_find_reaches_the_requirements_files_of_subfolders(tests, expected):
    run = f"find . {tests} -name requirements.txt -exec pip install -r {{}} +"
    found = in_project(run, {"requirements.txt": "a", "x/y/requirements.txt": "b"})
    assert (asked(found), bool(found.gaps)) == (expected, not expected)


@pytest.mark.parametrize("start", ['["uv", "run", "app"]', "uv run app", '["pip", "install", "a"]'])
def test_an_install_at_the_start_of_the_container_is_listed(start):
    assert unchecked_level(after("RUN pip install uv", f"CMD {start}")) == "listed"


@pytest.mark.parametrize(
    ("base", "version"),
    [
        ("nvidia/cuda:12.4.1-base-ubuntu22.04", "3.11"),
        ("nvidia/cuda:12.9.0-base-ubuntu24.04", None),
        ("python:3.10", "3.11"),
        ("example.org/own:ubuntu22.04", None),
    ],
)
def test_uv_passes_over_a_python_that_is_too_old_for_the_project(base, version):
    files = {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.11"\n'}
    lines = "RUN apt-get install python3", "COPY . /a", "RUN cd a && uv sync"
    assert after(*lines, files=files, base=base).python.version == version


def test_a_comment_in_python_version_names_no_python():
    files = PROJECT | {".python-version": "# was 3.9\n3.13\n"}
    assert in_project("uv sync", files).python.version == "3.13"


@pytest.mark.parametrize(
    ("base", "destination", "path"),
    [
        ("pytorch/pytorch:2.4.0-cuda12.4-cudnn9-runtime", ".", "/workspace/r.txt"),
        ("public.ecr.aws/lambda/python:3.12", "${LAMBDA_TASK_ROOT}", "r.txt"),
    ],
)
def test_a_build_starts_in_the_working_folder_of_its_base(base, destination, path):
    lines = f"COPY r.txt {destination}", f"RUN pip install -r {path}"
    assert asked(after(*lines, files={"r.txt": "a"}, base=base)) == ["a"]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("perl -pi -e s/a/b/ r.txt && pip install -r r.txt", "edited by perl"),
        ("truncate -s 0 r.txt && pip install -r r.txt", "edited by truncate"),
        ("patch r.txt < fix.diff && pip install -r r.txt", "edited by patch"),
        ("sed -i /main/d pyproject.toml && pip install .", "edited by the build"),
        ("sed -i /main/d pyproject.toml && uv sync", "edited by the build"),
        ("python -c \"open('requirements.txt', 'w').write('')\"", "may rewrite"),
    ],
)
def test_a_file_that_the_build_edits_is_not_taken_for_the_repositorys(run, words):
    found = in_project(run, PROJECT | {"r.txt": "a"})
    assert (asked(found), [words in each.reason for each in found.gaps]) == ([], [True])
