from pathlib import Path

import pytest

from pinguard.dockerfile.discovery import find_dockerfiles
from pinguard.dockerfile.instructions import parse_dockerfile
from pinguard.model.errors import PinguardError
from pinguard.project.names import is_dockerfile
from tests.kit.dockerfiles import after, asked, build, places, write

SPANS = """\
# syntax=docker/dockerfile:1
from base

RUN --mount=type=cache,target=/a --network=none one \\
  # a comment, and a blank line

  two \\  \t
  three
COPY <<A <<-"B" /etc/
FROM is only text here
A
\tsecond
\tB
CMD ["x"]"""


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_instructions_know_their_physical_lines(start, ending):
    found = parse_dockerfile(start + SPANS.replace("\n", ending), "Dockerfile").instructions
    spans = [(each.keyword, each.first_line, each.last_line) for each in found]
    assert spans == [("FROM", 2, 2), ("RUN", 4, 8), ("COPY", 9, 13), ("CMD", 14, 14)]
    assert found[1].flags == (("mount", "type=cache,target=/a"), ("network", "none"))
    assert [word.source.line for word in found[1].arguments.fields()] == [4, 7, 8]
    bodies = [(heredoc.body.value, heredoc.expands) for heredoc in found[2].heredocs]
    assert bodies == [("FROM is only text here\n", True), ("second\n", False)]


@pytest.mark.parametrize("text", ['echo "a <<EOF"', "cat <<<word", "echo $((1<<4))", "echo '<<A'"])
def test_only_a_real_heredoc_takes_the_following_lines(text):
    assert asked(after(f"RUN {text}", "RUN pip install a")) == ["a"]


def test_the_escape_directive_changes_the_continuation():
    assert places(build("# escape=`\nFROM x\nRUN pip install `\n  a\n")) == {"a": "Dockerfile:4"}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("FROM x\nRUN pip install a\n  b\n", 3, "not a Dockerfile instruction"),
        ("FROM x\nRUN <<EOF\npip install a\n", 2, "never ends"),
        ("RUN true\nFROM x\n", 1, "before the first FROM"),
        ("FROM x\rRUN pip install a\r", None, "at a CR"),
        ("# nothing\n", None, "no FROM"),
        ('FROM x\nENV A="b\n', 2, "closing"),
        ("FROM x:\n", 1, "not an image"),
        ("FROM x AS a\nCOPY --from=b / /\nFROM a AS b\n", 3, "needs itself"),
    ],
)
def test_what_docker_refuses_is_refused_with_its_line(text, line, cause):
    with pytest.raises(PinguardError, match=cause) as caught:
        build(text)
    assert caught.value.source.line == line


@pytest.mark.parametrize(
    "name",
    [
        "Dockerfile",
        "dockerfile",
        "Containerfile",
        "gpu.Dockerfile",
        "GPUDockerfile",
        "Dockerfile.cu12.4",
        "Dockerfile-x",
    ],
)
def test_the_usual_names_are_dockerfiles(name):
    assert is_dockerfile(Path(name))


@pytest.mark.parametrize(
    "name", ["Dockerfile.dockerignore", "Dockerfile.j2", "dockerfile.py", "dockerfiles", "Makefile"]
)
def test_files_named_after_a_dockerfile_are_not_one(name):
    assert not is_dockerfile(Path(name))


def test_discovery_leaves_out_what_is_not_the_projects_own(tmp_path):
    others = ["node_modules/a", ".cache", "env", "module"]
    write({f"{folder}/Dockerfile": "" for folder in [*others, ".", "docker", ".devcontainer"]})
    write({"env/pyvenv.cfg": "", "module/.git": "", "../outside": ""})
    Path("Dockerfile.link").symlink_to(tmp_path / "outside")
    found = [path.as_posix() for path in find_dockerfiles(Path())]
    assert found == ["Dockerfile", ".devcontainer/Dockerfile", "docker/Dockerfile"]
