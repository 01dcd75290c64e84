import json
import subprocess
from pathlib import Path

import pytest

from pinguard.dockerfile.context import Context
from pinguard.model.errors import PinguardError
from tests.kit.dockerfiles import CUDA, after, asked, build, builds, places, unchecked_level, write
from tests.kit.needs import need_program, need_root

VARIANTS = """
    ARG CUDA=12.9.0
    ARG IMAGE=nvidia/cuda:${CUDA}-runtime-ubuntu${UBUNTU:-24.04}
    ARG FLAVOUR=gpu
    FROM $IMAGE AS gpu
    ARG CUDA
    RUN pip install gpu==$CUDA
    FROM --platform=linux/arm64 python:3.12-slim as CPU
    RUN pip install cpu
    FROM ${FLAVOUR}
    RUN pip install last
"""


def test_build_arguments_choose_the_image_and_the_stage():
    usual = build(VARIANTS)
    assert (usual.image, usual.image_source.line) == (CUDA, 4)
    assert asked(usual) == ["gpu==12.9.0", "last"]
    assert [(s.run.stage, s.run.stage_line) for s in usual.steps] == [("gpu", 4), ("2", 9)]
    assert "13.0.0" in build(VARIANTS, build_args={"CUDA": "13.0.0"}).image
    other = build(VARIANTS, build_args={"FLAVOUR": "cpu"})
    assert (other.image, other.arch, asked(other)) == (
        "python:3.12-slim",
        "aarch64",
        ["cpu", "last"],
    )
    assert asked(build(VARIANTS, stage="cpu")) == ["cpu"]


def test_a_mistyped_stage_gets_a_suggestion():
    with pytest.raises(PinguardError) as caught:
        build(VARIANTS, stage="gpuu")
    assert "gpu" in caught.value.hint


def test_a_from_without_its_argument_names_the_option_and_keeps_the_steps():
    found = build("ARG BASE\nFROM $BASE\nRUN pip install a\n")
    assert (found.image, asked(found)) == (None, ["a"])
    assert "--build-arg BASE=" in found.gaps[0].reason


def test_an_argument_before_from_is_out_of_sight_until_it_is_declared_again():
    found = build("ARG V=1\nFROM x\nRUN pip install a==$V\nARG V\nRUN pip install b==$V\n")
    assert (asked(found), [each.package for each in found.gaps]) == (["b==1"], ["a"])


def test_what_only_the_base_knows_stays_in_env():
    found = after(
        "ENV LD_LIBRARY_PATH=/a:$LD_LIBRARY_PATH",
        "ENV B=/b${LD_PRELOAD:+:$LD_PRELOAD} C=${CUDA_VERSION%.*}",
    )
    assert found.env == {
        "LD_LIBRARY_PATH": "/a:${LD_LIBRARY_PATH}",
        "B": "/b:${LD_PRELOAD}",
        "C": "12.9",
    }


@pytest.mark.system
def test_env_comes_out_as_under_buildah(tmp_path):
    need_root()
    text = r"""
        ARG OUTER=o
        FROM scratch AS one
        ARG OUTER
        ARG GIVEN=default
        ARG EMPTY=
        ENV A=1 B="two words" C=x\ y D='$A'
        ENV A=2 E=$A F=${EMPTY:-d} G=${OUTER:+set} H=\$A I=$GIVEN
        ENV J the rest $A of "the line"
        FROM one
        ENV K="${B} \
        more" L="say \"hi\""
    """
    ours = build(text, build_args={"GIVEN": "g"}).env
    buildah = [need_program("buildah"), "--root", tmp_path / "s", "--runroot", tmp_path / "r"]
    buildah += ["--storage-driver", "vfs"]
    options = ["--isolation", "chroot", "--build-arg", "GIVEN=g", "-t", "made", "."]
    subprocess.run([*buildah, "build", *options], check=True, capture_output=True)
    made = json.loads(subprocess.check_output([*buildah, "inspect", "--type", "image", "made"]))
    real = dict(entry.split("=", 1) for entry in made["OCIv1"]["config"]["Env"])
    assert ours == {name: value for name, value in real.items() if name != "PATH"}


FILES = {"requirements.txt": "wrong\n", "deps/gpu.txt": "-r base.txt\nb\n", "deps/base.txt": "a\n"}


@pytest.mark.parametrize(
    "lines",
    [
        "COPY deps/gpu.txt /requirements.txt\nCOPY deps/base.txt /\n"
        "RUN pip install -r /requirements.txt",
        "WORKDIR /a\nWORKDIR b\nCOPY . .\nRUN cd deps && pip install -r gpu.txt",
        'ARG D=deps\nADD --chown=1:1 ["$D", "/x/"]\nRUN pip install -r/x/gpu.txt',
        "COPY deps/*.txt /tmp\nRUN pip install --requirement=/tmp/gpu.txt",
        "COPY --parents deps/*.txt /x/\nRUN pip install -r /x/deps/gpu.txt",
        "COPY requirements.txt /x/gpu.txt\nCOPY deps /x\nRUN pip install -r /x/gpu.txt",
        "RUN --mount=type=bind,source=deps,target=/m pip install -r /m/gpu.txt",
        "WORKDIR /w\nRUN --mount=target=. pip install -r deps/gpu.txt",
        "COPY deps /x\nRUN cp -r /x /y && mv /y/gpu.txt /y/r && ln -s /y /z && pip install -r /z/r",
        "COPY deps /x\nFROM other\nCOPY --from=0 /x /y\nRUN pip install -r /y/gpu.txt",
        "COPY . /x\nFROM other\nRUN --mount=from=0,src=/x/deps,dst=/y pip install -r /y/gpu.txt",
    ],
)
def test_a_path_in_the_image_leads_back_to_the_repository(lines):
    found = after(lines, files=FILES)
    assert (places(found), found.gaps) == ({"a": "deps/base.txt:1", "b": "deps/gpu.txt:2"}, ())


@pytest.mark.parametrize(
    "lines",
    [
        "RUN pip install -r requirements.txt",
        "RUN --mount=target=/m true\nRUN pip install -r /m/requirements.txt",
        "COPY . /a\nRUN rm /a/requirements.txt && pip install -r /a/requirements.txt",
        "RUN git clone https://example.org/x.git && cd x && pip install -r requirements.txt",
        "COPY ../secret.txt /r\nRUN pip install -r /r",
        "COPY . /a\nRUN pip install -r /a/link.txt",
        "COPY . /a\nRUN pip install -r /a/../../secret.txt",
    ],
)
def test_a_file_that_the_image_does_not_get_from_the_context_is_not_read(lines, tmp_path):
    write({"../secret.txt": "secret\n"})
    Path("link.txt").symlink_to(tmp_path / "secret.txt")
    found = after(lines, files=FILES)
    assert (asked(found), unchecked_level(found)) == ([], "listed")


def test_files_that_the_build_writes_keep_the_lines_they_came_from():
    found = after(
        "ARG V=2",
        "COPY <<EOF /one.txt\n# first\na==$V\nEOF",
        "COPY r.txt /two.txt",
        "RUN sed -i '/torch/d' /two.txt && \\\n echo c >> /two.txt",
        "RUN pip install -r /one.txt -r /two.txt",
        files={"r.txt": "torch\n\nb\n"},
    )
    assert asked(found) == ["a==2", "b", "c"]
    assert places(found) == {"a": "Dockerfile:5", "b": "r.txt:3", "c": "Dockerfile:9"}


@pytest.mark.parametrize("copy", ["COPY requirements.txt .", "COPY . ."])
def test_the_context_is_the_nearest_folder_in_which_the_build_finds_its_files(copy):
    text = f"FROM x\nWORKDIR /app\n{copy}\nRUN pip install -r requirements.txt\n"
    above = build(text, {"requirements.txt": "top\n"}, name="api/Dockerfile")
    assert (asked(above), above.context) == (["top"], Path())
    own = build(text, {"api/requirements.txt": "own\n"}, name="api/Dockerfile")
    assert (asked(own), own.context) == (["own"], Path("api"))
    assert asked(build(text, name="api/Dockerfile", context=Path())) == ["top"]


@pytest.mark.parametrize(
    ("rules", "ignored"),
    [
        ("*.txt", ["a.txt"]),
        ("**/*.txt\n!d/b.txt", ["a.txt", "d/e/c.txt"]),
        ("# all\n*\n!d/e/", ["a.txt", "d/b.txt"]),
        ("/d/", ["d/b.txt", "d/e/c.txt"]),
    ],
)
def test_dockerignore_hides_files(rules, ignored):
    names = ["a.txt", "d/b.txt", "d/e/c.txt"]
    write({".dockerignore": rules, **dict.fromkeys(names, "")})
    context = Context.at(Path(), Path("Dockerfile"))
    assert [name for name in names if context.ignores(Path(name))] == ignored


@pytest.mark.parametrize(
    ("install", "copy", "prefix"),
    [
        ("python -m venv /v && /v/bin/pip install a", "/v /opt/v", "/opt/v"),
        ("mkdir /app && cd /app && uv venv && uv pip install a", "/app /app", "/app/.venv"),
        ("pip install a", "/usr/local/lib/python3.11/site-packages " * 2, None),
        ("pip install a", "/usr/local /usr/local", None),
        ("pip install --user a", "/root/.local /home/app/.local", None),
        ("pip install --prefix=/install a", "/install /usr/local", None),
        ("pip install --target /deps a", "/deps /app/deps", None),
    ],
)
def test_an_environment_is_judged_in_the_stage_it_is_copied_into(install, copy, prefix):
    found = build(
        "FROM python:3.11 AS build\nRUN apt-get install -y libgl1\n"
        f"RUN {install}\nFROM {CUDA}\nCOPY --from=build {copy}\n"
    )
    assert (found.image, found.builder_image, asked(found)) == (CUDA, "python:3.11", ["a"])
    assert (found.python.version, found.python.prefix, found.os_packages) == ("3.11", prefix, ())
    assert unchecked_level(found) != "gpu"


def test_the_context_is_also_told_by_a_file_that_is_asked_for():
    text = "FROM x\nCOPY . /a\nRUN if [ -f /a/r.txt ]; then pip install -r /a/r.txt; fi\n"
    assert asked(build(text, {"r.txt": "a\n"}, name="docker/Dockerfile")) == ["a"]


def test_what_stays_behind_in_a_builder_is_not_judged():
    found = build(
        "FROM python:3.11 AS build\nRUN pip install tool && python -m venv /v && "
        "/v/bin/pip install a\n"
        "FROM python:3.11 AS unused\nRUN ./anything.sh\n"
        "FROM python:3.11-slim\nCOPY --from=build /v /v\nENV PATH=/v/bin:$PATH\nRUN pip install b\n"
    )
    assert (asked(found), found.gaps) == (["a", "b"], ())


@pytest.mark.parametrize(
    "install", ["--no-deps /w/*", "/w/*.whl", "--no-index --find-links=/w a", "--no-index -f /w/ a"]
)
def test_wheels_built_in_one_stage_install_what_they_were_built_from(install):
    found = build(
        "FROM x AS b\nRUN pip wheel -w /out -i https://example.org/simple a\n"
        f"FROM y\nCOPY --from=b /out /w\nRUN pip install {install}\n"
    )
    [step] = [step for step in found.steps if step.demands]
    assert (places(found), step.no_deps, found.gaps) == ({"a": "Dockerfile:2"}, False, ())
    assert (step.indexes.index_url, step.indexes.no_index) == ("https://example.org/simple", False)


def test_a_flattened_image_is_the_image_it_was_made_from():
    found = build(f"FROM {CUDA} AS a\nRUN pip install a\nFROM scratch\nCOPY --from=a / /\n")
    assert (found.image, asked(found)) == (CUDA, ["a"])


def test_each_environment_of_the_final_image_is_a_build_unless_it_holds_only_installers():
    found = builds(
        "FROM x\nRUN pip install -U pip uv\nRUN uv venv /a && uv pip install -p /a a\n"
        "RUN uv venv /b && VIRTUAL_ENV=/b uv pip install b\n"
    )
    assert [(each.python.prefix, asked(each)) for each in found] == [("/a", ["a"]), ("/b", ["b"])]


def test_a_base_without_a_name_is_one_unchecked_step_at_the_images_source():
    found = build("""
        ARG BASE
        FROM $BASE AS builder
        RUN python3 -m venv /v && /v/bin/pip install a
        FROM $BASE AS runtime
        FROM runtime
        COPY --from=builder /v /v
    """)
    assert (found.image, found.image_source.line, asked(found)) == (None, 4, ["a"])
    assert [each.source for each in found.gaps] == [found.image_source]
