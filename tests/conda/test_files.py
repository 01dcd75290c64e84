"""What is read from the files of conda and pixi, and from a Dockerfile's commands."""

import pytest

from pinguard.conda.channels import channel_urls, mirrored, own_settings
from pinguard.inputs.arguments import read_inputs
from pinguard.model.conda import CondaSpec
from pinguard.model.errors import PinguardError
from tests.kit.dockerfiles import after, asked, unchecked_level, write
from tests.kit.harnesses.conda import CONDA_LOCK, ENVIRONMENT, EXPLICIT, PIXI_LOCK, PIXI_TOML

pytestmark = pytest.mark.usefixtures("world")

WHEEL = "https://files.invalid/a-1-py3-none-any.whl"


def read(name, text, *more, **options):
    write({name: text})
    return read_inputs([name, *more], **options)


def specs(build, arch="x86_64"):
    return [spec.text for step in build.conda.steps for spec in step.specs_for(arch)]


@pytest.mark.parametrize(
    ("text", "name", "version"),
    [
        ("pytorch", "pytorch", None),
        ("PyTorch=2.4", "pytorch", "2.4"),
        ("pytorch::pytorch==2.4.1", "pytorch", "2.4.1"),
        ("numpy=1.26.4=py311h0_0", "numpy", "1.26.4"),
        ("python 3.12.* *_cpython", "python", "3.12"),
        ("python>=3.10,<3.13", "python", None),
        ("python=3.10|3.11", "python", None),
        ("cudnn[version='>=9']", "cudnn", None),
        ("https://c.invalid/linux-64/cuda-nvrtc-12.9.86-h0_1.conda", "cuda-nvrtc", "12.9.86"),
    ],
)
def test_a_spec_has_a_name_and_may_fix_a_version(text, name, version):
    assert (CondaSpec(text).name, CondaSpec(text).version) == (name, version)


@pytest.mark.parametrize("name", ["environment.yml", "gpu.YAML"])
@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_an_environment_file(name, form):
    write({"r.txt": "b\n"})
    [build] = read(name, form(ENVIRONMENT))
    assert (specs(build), asked(build)) == (["python=3.10", "cudnn", "pip"], ["a>=1", "b"])
    assert (build.python.version, build.conda.steps[0].settings.channels) == (
        "3.10",
        ("one", "two"),
    )


def test_requirements_beside_an_explicit_list_go_on_top_of_it():
    [build] = read("conda-linux-64.lock", EXPLICIT, "a")
    assert ([CondaSpec(each).name for each in specs(build)], asked(build)) == (
        ["python", "six"],
        ["a"],
    )
    assert specs(build, "aarch64") == []


@pytest.mark.parametrize(
    ("name", "text"), [("conda-lock.yml", CONDA_LOCK), ("pixi.lock", PIXI_LOCK)]
)
def test_a_lock_gives_each_platform_its_own_files(name, text):
    [build] = read(name, text)
    assert specs(build) == ["https://c.invalid/linux-64/python-3.11.9-0.conda"]
    assert specs(build, "aarch64") == ["https://c.invalid/linux-aarch64/python-3.12.1-0.conda"]
    assert asked(build) == [f'a @ {WHEEL} ; platform_machine == "x86_64"']
    assert build.steps[0].no_deps
    assert build.steps[0].demands[0].locked


def test_a_pixi_workspace_gives_its_default_and_its_gpu_environments():
    default, gpu = read("pixi.toml", PIXI_TOML)
    assert (default.name, gpu.name) == ("pixi.toml", "pixi.toml (gpu)")
    assert (specs(default), specs(default, "aarch64")) == (["python 3.11.*"], ["python 3.12.*"])
    assert specs(gpu) == ["two::cudnn >=9,<10 h*", "python 3.11.*"]
    assert (default.conda.steps[0].cuda, gpu.conda.steps[0].cuda) == ("", "12")
    assert gpu.conda.steps[0].settings.channels == ("one", "two")
    assert (asked(default), asked(gpu)) == (["a>=1"], ["b[x]", "a>=1"])
    assert gpu.steps[0].demands[0].indexes.index_url == "https://index.invalid"
    [lint] = read_inputs(["pixi.toml"], groups=["lint"])
    assert (specs(lint), asked(lint)) == (["ruff *"], [])


def test_pixi_takes_its_lock_over_its_manifest():
    write({"pixi.lock": PIXI_LOCK})
    default, gpu = read("pixi.toml", PIXI_TOML)
    assert (default.conda.steps[0].is_locked, gpu.conda.steps[0].is_locked) == (True, False)


def test_a_pyproject_with_pixis_table_is_a_workspace():
    text = """
        [project]
        requires-python = ">= 3.11"
        dependencies = ["a"]
        optional-dependencies = { cuda = ["b"], other = ["c"] }
        [tool.pixi.workspace]
        channels = ["one"]
        [tool.pixi.environments]
        cuda = ["cuda"]
    """
    builds = read("pyproject.toml", text)
    assert [(specs(b), sorted(asked(b))) for b in builds] == [
        (["python >=3.11"], ["a"]),
        (["python >=3.11"], ["a", "b"]),
    ]
    assert read_inputs(["."]) == builds


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"environment.yml": ENVIRONMENT, "environment-dev.yml": ENVIRONMENT}, ["environment.yml"]),
        ({"environment.yml": ENVIRONMENT, "conda-lock.yml": CONDA_LOCK}, ["conda-lock.yml"]),
        ({"environment.yml": "dependencies: [x]", "requirements.txt": "c"}, [None]),
        ({"environment.yml": "dependencies: [x]"}, ["environment.yml"]),
        ({"env.yaml": "HOME: /root", "requirements.txt": "c"}, [None]),
        (
            {"env.yaml": "dependencies:\n- pip: [-r requirements.txt]", "requirements.txt": "c"},
            ["env.yaml"],
        ),
    ],
    ids=range(6),
)
def test_a_folder_gives_the_files_that_install_wheels(files, expected):
    write({"r.txt": "b", **files})
    assert [build.name for build in read_inputs(["."])] == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("environment.yml", "", "environment.yml:1: expected a mapping with `dependencies`"),
        (
            "environment.yml",
            "dependencies:\n- a: 1\n",
            "environment.yml:2: expected a package or `pip:`",
        ),
        ("environment.yml", "channels: one\n", "environment.yml:1: expected a list"),
        ("a.txt", "@EXPLICIT\nnumpy\n", "a.txt:2: expected the URL"),
        ("pixi.lock", "version: 99\n", "pixi.lock:1: only the formats 4 to 7"),
        ("pixi.toml", "[dependencies]\n", "`workspace` is missing"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(name, text, message):
    with pytest.raises(PinguardError, match=message):
        read(name, text)


@pytest.mark.parametrize(
    ("base", "run", "expected"),
    [
        ("continuumio/miniconda3", "conda install a", ("defaults",)),
        ("condaforge/miniforge3", "mamba install -c x a", ("x", "conda-forge")),
        ("continuumio/miniconda3", "conda install --override-channels -c x a", ("x",)),
        ("continuumio/miniconda3", "CONDA_CHANNELS=x,y conda install a", ("x", "y")),
        ("continuumio/miniconda3", "echo 'channels: [x]' > ~/.condarc; conda install a", ("x",)),
        (
            "continuumio/miniconda3",
            "conda config --add channels x; conda config --append channels y; "
            "conda config --remove channels defaults; conda install a",
            ("x", "y"),
        ),
    ],
)
def test_a_build_has_the_channels_that_conda_would_use(base, run, expected):
    [step] = after(f"RUN {run}", base=base).conda.steps
    assert step.settings.channels == expected


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ("conda create -n e --clone base", "--clone is not followed"),
        ("conda install lib$(cat /a)", "only the build knows"),
        ("if which a; then conda install a; fi", "cannot be decided"),
    ],
)
def test_a_step_that_cannot_be_followed_is_not_solved(run, cause):
    assert cause in after(f"RUN {run}").conda.steps[0].unknown


@pytest.mark.parametrize(
    "run",
    [
        "conda env config vars set LD_LIBRARY_PATH=/c/lib",
        "echo 'export LD_LIBRARY_PATH=/c/lib' > /c/etc/conda/activate.d/a.sh",
        "pixi install",
    ],
)
def test_what_may_change_the_libraries_unseen_is_unchecked(run):
    assert unchecked_level(after(f"RUN {run}")) == "gpu"


@pytest.mark.parametrize(
    "run",
    [
        "conda-lock install -n e conda-lock.yml && conda run -n e pip install b",
        "micromamba create -n e -f conda-lock.yml && micromamba run -n e pip install b",
        "pixi install --locked && pixi run --frozen pip install b",
    ],
)
def test_a_dockerfile_installs_a_lock(run):
    files = {"conda-lock.yml": CONDA_LOCK, "pixi.lock": PIXI_LOCK, "pixi.toml": PIXI_TOML}
    build = after("COPY . .", f"RUN {run}", files=files)
    assert (len(specs(build)), [text[0] for text in asked(build)], build.gaps) == (
        1,
        ["a", "b"],
        (),
    )


def test_a_copy_tells_where_a_root_lies_that_was_only_assumed():
    build = after(
        "FROM debian:12 AS builder",
        "RUN micromamba create -n e python=3.11 cudnn",
        "FROM debian:12",
        "COPY --from=builder /root/micromamba /root/micromamba",
    )
    assert specs(build) == ["python=3.11", "cudnn"]
    assert build.python.prefix == "/root/micromamba/envs/e"


def test_an_environment_that_is_copied_from_another_stage_keeps_its_packages():
    build = after(
        "RUN conda create -p /e python=3.11 cudnn && /e/bin/pip install a",
        "FROM debian:12",
        "COPY --from=0 /e /e",
    )
    assert (specs(build), asked(build), build.python.prefix) == (
        ["python=3.11", "cudnn"],
        ["a"],
        "/e",
    )


def test_condas_own_settings_lead_to_mirrors(monkeypatch):
    condarc = """
        channel_alias: https://m.invalid/all/
        default_channels: [https://m.invalid/anaconda/main]
        custom_channels: {nvidia: https://n.invalid}
        mirrored_channels: {pytorch: [https://p.invalid/torch, https://q.invalid]}
    """
    write({"condarc": condarc})
    monkeypatch.setenv("CONDARC", "condarc")
    settings = own_settings()
    assert channel_urls("defaults", settings) == ["https://m.invalid/anaconda/main"]
    expected = {
        "conda-forge": "https://m.invalid/all/conda-forge",
        "nvidia/label/cuda-12.4.0": "https://n.invalid/nvidia/label/cuda-12.4.0",
        "pytorch-nightly": "https://m.invalid/all/pytorch-nightly",
        "https://conda.anaconda.org/pytorch/noarch/a.conda": "https://p.invalid/torch/noarch/a.conda",
        "https://repo.anaconda.com/pkgs/main/noarch": "https://m.invalid/anaconda/main/noarch",
        "https://own.invalid/c/": "https://own.invalid/c",
    }
    assert {place: mirrored(place, settings) for place in expected} == expected
