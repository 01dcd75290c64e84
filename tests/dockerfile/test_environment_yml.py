import subprocess
import sys

import pytest

from pinguard.model.errors import LimitError
from tests.kit.dockerfiles import after, asked, places, unchecked_level


def created_from(environment, run="conda env create -f e.yml"):
    return after("COPY e.yml /", f"RUN {run}", files={"e.yml": environment})


@pytest.mark.parametrize(
    "environment",
    [
        "name: e\ndependencies: [python=3.10, {pip: [\n  a>=1,\n  'b[x]']}]\n",
        '{"name": "e",\n"dependencies": ["python=3.10", {"pip": [\n"a>=1",\n"b[x]"]}]}',
        "name: e\nours: &ours\n- a>=1\n- b[x]\ndependencies:\n- python=3.10\n- pip: *ours\n",
        "dependencies:\n- pip: # why\n  - a>=1\n  - >-\n    b[x]\n- python=3.10\nname: e\n",
    ],
    ids=["flow", "json", "alias", "folded"],
)
def test_every_style_of_yaml_is_read_with_its_lines(environment):
    found = created_from(environment)
    assert (found.python.version, found.python.prefix) == ("3.10", "/opt/conda/envs/e")
    assert (asked(found), found.gaps) == (["a>=1", "b[x]"], ())
    assert places(found) == {"a": "e.yml:3", "b": "e.yml:4"}


BOMB = "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("environment", "line", "cause"),
    [
        ("name: e\ndependencies:\n\t- a\n", 3, "cannot start any token"),
        ("dependencies: [a,\n  b", 2, "expected ',' or ']'"),
        ("dependencies:\n- *nowhere\n", 2, "undefined alias"),
        ("dependencies:\n- a\x07\n", 1, "a character that YAML does not allow"),
        ('dependencies: ["\\UFFFFFFFF"]\n', 1, "invalid Unicode character"),
        ("- a\n", 1, "expected a mapping"),
        ("name: e\ndependencies: a\n", 2, "expected a list"),
        ("base: &base {dependencies: [a]}\n<<: *base\n", 1, "merge keys"),
        ("dependencies: &self [*self]\n", 1, "expected a string"),
        (f"l0: &l0 [a]\n{BOMB}dependencies: *l40\n", 40, "expected a string"),
        ("dependencies:\n" + "- " * 2000, 1, "nests too deeply"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_read_is_unchecked_with_its_cause_and_line(environment, line, cause):
    found = created_from(environment)
    [unchecked] = found.gaps
    assert unchecked.reason.startswith("e.yml cannot be read: ")
    assert cause in unchecked.reason
    assert (str(unchecked.source), unchecked_level(found)) == (f"e.yml:{line}", "gpu")


def test_aliases_do_not_multiply_the_pip_lines():
    lines, lists = ", ".join(["*a"] * 1000), ", ".join(["{pip: *l}"] * 1000)
    assert asked(created_from(f"a: &a a\nl: &l [{lines}]\ndependencies: [{lists}]\n")) == ["a"]


def test_a_large_file_cannot_be_parsed_again_and_again():
    run = "for n in 1 2 3 4 5 6 7 8 9; do conda env update -f e.yml; done"
    with pytest.raises(LimitError):
        created_from(f"name: e\n# {'x' * 1_000_000}\n", run)


def test_a_value_that_only_the_build_knows_leaves_the_rest_readable():
    found = after(
        "COPY <<EOF /e.yml\ndependencies:\n- pip:\n  - a\n- lib$FROM_BASE\nEOF",
        "RUN conda env create -f e.yml",
    )
    assert asked(found) == ["a"]
    assert found.conda.steps[0].unknown == "only the build knows lib${FROM_BASE}"


def test_an_empty_file_that_the_build_makes_is_unchecked():
    assert unchecked_level(after("RUN : > e.yml && conda env create -f e.yml")) == "gpu"


def test_a_plain_list_of_packages_is_not_taken_for_yaml():
    files = {"c.txt": "# why\npython=3.9\n"}
    found = after("COPY c.txt /", "RUN conda create -n e --file c.txt", files=files)
    assert (found.python.version, found.gaps) == ("3.9", ())


def test_pyyaml_is_imported_only_for_an_environment_file():
    code = "import sys, pinguard.dockerfile.builds; print('yaml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
