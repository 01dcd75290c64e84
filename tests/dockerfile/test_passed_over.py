"""What installs or removes something is read or listed, however it is started."""

import pytest

from tests.kit.dockerfiles import after, asked, build, builds, places

PROJECT = """
    [project]
    name = "app"
    version = "1"
    dependencies = ["a"]
    optional-dependencies.gpu = ["b"]
"""
PATCH = """
    diff --git a/requirements.txt b/requirements.txt
    --- a/requirements.txt
    +++ b/requirements.txt
    @@ -1,2 +1,2 @@
    -a==1
    +a==2
     b
"""
FILES = {
    "pyproject.toml": PROJECT,
    "requirements.txt": "a==1\nb\n",
    "fix.patch": PATCH,
    "edit.py": "import sys\nopen(sys.argv[1], 'w').write('c')\n",
    "tools/prepare.py": "import subprocess\n",
    "deps/Makefile": "",
    "start.sh": "./inner.sh\n",
    "inner.sh": "python3 -m pip -q install a\n",
    "polite.sh": "# pip install a\necho 'try pip install a'\nexec \"$@\"\n",
}
APP = "WORKDIR /app\nCOPY . ."


@pytest.mark.parametrize(
    "command",
    [
        "uvx poetry install",
        "uvx --from poetry==2.1 --with x poetry install",
        "uv tool run poetry@2.1 install",
        "pipx run --spec poetry==2.1 poetry install",
        "python3 -m pipx run uv sync",
        "runuser -u app -- pip install -U a",
        "runuser -l app -c 'pip install a'",
        "su - app -c 'pip install a'",
        "echo 'pip install a' | su app",
        "echo 'pip install a' | sudo -s",
        "python3 get-pip.py a",
        "su-exec app pip install a",
        "gosu app timeout --signal KILL 60 pip install a",
        "flock /lock -c 'pip install a'",
        "cd / && env -C /app uv sync",
        "pip install a --refresh-package y",
        "uv pip install a --output-format text --cert x.pem",
        "uv pip install --system a --torch-backend=auto",
    ],
)
def test_an_installer_is_read_through_what_starts_it(command):
    found = after(APP, f"RUN {command}", files=FILES)
    assert (asked(found), found.gaps) == (["a"], ())


@pytest.mark.parametrize(
    "lines",
    [
        "RUN uvx pdm install",
        "RUN pdm update",
        "RUN python3 -m hatch env create",
        "RUN pipenv run pip install a",
        "RUN poetry bundle venv /v",
        "RUN pipx inject poetry a",
        "RUN pipx runpip poetry install a",
        "RUN trap 'pip install a' EXIT",
        "RUN git submodule foreach pip install .",
        "RUN perl -e 'system(\"pip install a\")'",
        "RUN some-wrapper -h pip uninstall a",
        'RUN eval "$FROM_BASE"',
        "RUN make -C deps",
        "RUN cd /src && make python-deps",
        "RUN python3 -m tools.prepare",
        "RUN python3 edit.py requirements.txt",
        "RUN curl https://example.org/a.patch | git apply",
        "RUN rm -rf /usr/lib/python3/dist-packages/numpy*",
        "RUN find /v/site-packages/nvidia/ -mindepth 1 ! -name nccl -exec rm -r {} +",
        "RUN pip install --only-deps a",
        "RUN awk -i inplace '!/a/' requirements.txt && pip install -r requirements.txt",
        "RUN node fix.js requirements.txt && pip install -r requirements.txt",
        "RUN npx playwright install --with-deps",
        "RUN unzip a.whl -d /usr/lib/python3/dist-packages",
        "RUN --mount=type=secret,id=p,target=/etc/pip.conf pip install a",
        'RUN uv sync\nCMD ["uv", "run", "--extra", "gpu", "serve"]',
        "RUN uv sync\nCMD uv run --with b serve",
        'ENTRYPOINT ["poetry", "install"]',
        'ENTRYPOINT ["./start.sh"]',
    ],
)
def test_what_may_install_or_remove_and_is_not_followed_is_listed(lines):
    assert any(each.python_packages for each in after(APP, lines, files=FILES).gaps)


@pytest.mark.parametrize(
    "lines",
    [
        "RUN uvx ruff check && uv cache clean && uv tool update-shell && pipx ensurepath",
        "RUN pdm config check_update false && poetry lock && poetry self add x && hatch --version",
        "RUN echo 'pip install a' > hint && sed -i 's/pip install/x/' hint",
        'RUN eval "$(pyenv init -)" && cd /src && make -j 8 all CC=gcc',
        "RUN find / -name __pycache__ -exec rm -r {} + && rm -r /v/site-packages/pip*",
        'RUN uv sync\nCMD ["uv", "run", "serve", "--extra", "x"]',
        'RUN uv sync\nENV UV_NO_SYNC=1\nCMD ["uv", "run", "--extra", "gpu", "serve"]',
        'ENTRYPOINT ["./polite.sh"]',
    ],
)
def test_what_installs_nothing_is_not_listed(lines):
    assert after(APP, lines, files=FILES).gaps == ()


def test_uv_run_installs_the_extra_that_it_is_given():
    assert "b" in asked(after(APP, "RUN uv sync && uv run --extra gpu true", files=FILES))


@pytest.mark.parametrize(
    "command",
    ["git apply fix.patch", "patch -p1 < fix.patch", "patch requirements.txt fix.patch"],
)
def test_a_patch_to_a_requirements_file_is_applied(command):
    found = after(APP, f"RUN {command} && pip install -r requirements.txt", files=FILES)
    assert (sorted(asked(found)), found.gaps) == (["a==2", "b"], ())
    assert places(found) == {"a": "fix.patch:6", "b": "requirements.txt:2"}


def test_a_patch_that_does_not_fit_leaves_the_file_unread():
    files = FILES | {"requirements.txt": "a==3\n"}
    found = after(APP, "RUN git apply fix.patch && pip install -r requirements.txt", files=files)
    assert (asked(found), len(found.gaps)) == ([], 1)


def test_a_build_has_no_driver_so_the_automatic_torch_backend_is_the_cpu():
    command = "RUN uv pip install --torch-backend auto torch"
    [step] = after(command).steps
    assert {line.indexes.index_url.rpartition("/")[2] for line in step.constraints} == {"cpu"}
    assert asked(after("ENV UV_CUDA_DRIVER_VERSION=570", command)) == []


@pytest.mark.parametrize(
    "run",
    [
        "--mount=type=secret,id=w W=$(cat /run/secrets/w) && pip install $W b",
        "--mount=type=secret,id=w,env=W pip install $W b",
        "--mount=type=secret,id=w,env=PIP_INDEX_URL pip install b",
    ],
)
def test_a_step_whose_index_may_be_a_secret_is_left_out_alone(run):
    found = after(f"RUN {run}", "RUN pip install a")
    assert asked(found) == ["a"]
    assert "b" in [each.package for each in found.gaps]


def test_an_arg_that_the_build_insists_on_does_not_hide_the_rest():
    found = after("ARG TOKEN", 'RUN if [ -z "$TOKEN" ]; then exit 1; fi; pip install a')
    assert (asked(found), found.gaps) == (["a"], ())


@pytest.mark.parametrize(
    "command", ["pip install $V", "pip install b==$V", "pip install -r $V.txt"]
)
def test_a_step_that_lacks_an_arg_names_the_option_that_gives_it(command):
    found = after("ARG V", "ARG UNUSED", f"RUN {command}", "RUN pip install a")
    assert asked(found) == ["a"]
    assert any(each.hint == "give --build-arg V=VALUE" for each in found.gaps)


def test_an_optional_arg_is_empty():
    found = after("ARG MORE", "RUN pip install a $MORE")
    assert (asked(found), found.gaps) == (["a"], ())


def test_the_context_is_the_one_folder_that_has_the_files():
    text = "FROM x\nCOPY requirements.txt /\nRUN pip install -r /requirements.txt\n"
    found = build(text, {"server/requirements.txt": "a"}, name="docker/Dockerfile")
    assert (str(found.context), asked(found)) == ("server", ["a"])
    [found] = builds(text, {"worker/requirements.txt": "b"}, name="docker/Dockerfile")
    assert asked(found) == []
    assert "--context" in found.gaps[0].reason


@pytest.mark.parametrize(
    ("value", "pattern", "expected"),
    [
        ("4.6.0", r"^[0-9]+(\.[0-9]+)+$", ["yes"]),
        ("4x6", r"^[0-9]+(\.[0-9]+)+$", ["no"]),
        ("12.4", r"^([0-9]+\.)*4$", ["yes"]),
        ("12x4", '^"12.4"', ["no"]),
        ("cu124", "^(cpu|cu[0-9]{3})$", ["yes"]),
        ("a" * 60, "^(a+)+b", []),
        ("a" * 60, "^(aa*)+b", []),
        ("a" * 200, "a*a*a*a*a*a*b", []),
    ],
)
def test_a_bash_regex_picks_the_branch_unless_it_may_be_slow(value, pattern, expected):
    script = f"if [[ $V =~ {pattern} ]]; then pip install yes; else pip install no; fi"
    assert asked(after(f"ARG V={value}", f"RUN {script}")) == expected


def test_the_groups_of_a_bash_regex_are_kept():
    script = r"[[ 12.4.1 =~ ^([0-9]+)\. ]] && pip install a-cu${BASH_REMATCH[1]}"
    assert asked(after(f"RUN {script}")) == ["a-cu12"]


def test_awk_splits_a_pin_at_its_two_signs():
    script = "V=$(echo a==1.2 | awk -F'==' '{print $2}') && pip install b==$V"
    assert asked(after(f"RUN {script}")) == ["b==1.2"]
