from pathlib import Path

import pytest

import pinguard
from pinguard import PinguardError
from pinguard.inputs.arguments import read_inputs
from tests.kit.files import write
from tests.kit.world import CUDA_12, CUDA_13

DOCKERFILE = """ARG PY=3.11
FROM python:${PY}-slim-bookworm
ARG COMMIT
ENV COMMIT=$COMMIT
RUN pip install alpha
"""
WORKFLOW = ".github/workflows/image.yml"


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"Dockerfile": DOCKERFILE, ".git/HEAD": ""})


def pythons(*inputs, **options):
    return {build.name: build.image[7:11] for build in read_inputs(inputs, **options)}


def unchecked(*inputs):
    return [f"{gap.source}: {gap.reason}" for b in read_inputs(inputs) for gap in b.gaps]


def compose(**services):
    return "services:\n" + "".join(f"  {name}:\n    build: {b}\n" for name, b in services.items())


def workflow(given, matrix="{}", more=""):
    return f"""on: {{workflow_dispatch: {{inputs: {{py: {{default: "3.9"}}}}}}}}
env: {{MAJOR: 3}}
jobs:
  image:
    strategy:
      matrix: {matrix}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/build-push-action@v6
        with:
          {given}
        {more}
"""


def test_each_service_is_a_target_named_after_it(world):
    world.native("alpha", "1.0", "libcublas.so.13")
    old, new = (f"{{args: {{BASE: '{image}'}}}}" for image in (CUDA_12, CUDA_13))
    write({"Dockerfile": "ARG BASE\nFROM $BASE\nRUN pip install alpha"})
    write({"compose.yaml": compose(old=old, new=new)})
    for given in ".", "compose.yaml", "Dockerfile":
        report = pinguard.check(given, world.options(image=None))
        found = {each.label: each.packages[0].verdict.value for each in report.targets}
        assert found == {"old": "fail", "new": "ok"}


def test_builds_that_are_the_same_are_one_target():
    write({"compose.yaml": compose(web=".", worker="{args: [PY=3.11]}", new="{args: [PY=3.12]}")})
    write({"docker-bake.hcl": 'target "release" { platforms = ["linux/amd64"] }'})
    assert pythons(".") == {"web, worker, release": "3.11", "new": "3.12"}


def test_a_dockerfile_that_nothing_defines_keeps_its_defaults():
    write({"compose.yaml": compose(new="{args: [PY=3.12]}"), "other/Dockerfile": DOCKERFILE})
    assert pythons(".") == {"new": "3.12", None: "3.11"}
    assert pythons("Dockerfile") == {None: "3.11"}


def test_the_command_line_wins():
    write({"compose.yaml": compose(new="{args: [PY=3.12]}")})
    assert pythons("compose.yaml", build_args={"PY": "3.13"}) == {"new": "3.13"}


def test_a_file_for_a_second_f_flag_stands_over_the_default_one():
    write({"app/Dockerfile": DOCKERFILE, "compose.yaml": compose(web="app")})
    write({"compose.gpu.yaml": compose(web="{args: {PY: 3.10}}")})
    [build] = read_inputs(["compose.gpu.yaml"])
    assert (build.dockerfile, build.image) == (Path("app/Dockerfile"), "python:3.10-slim-bookworm")


def test_each_platform_is_a_target():
    write({"compose.yaml": compose(web="{platforms: [linux/amd64, linux/arm64/v8, linux/s390x]}")})
    found = {build.name: build.arch for build in read_inputs(["compose.yaml"])}
    assert found == {"web linux/amd64": None, "web linux/arm64/v8": "aarch64"}
    assert unchecked(".") == [
        "compose.yaml:3: web linux/s390x: pinguard does not check linux/s390x"
    ]


def test_a_variable_that_may_hold_a_credential_is_not_taken_from_the_shell(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "3.13")
    write({"compose.yaml": compose(web="{args: ['PY=${GITHUB_TOKEN:-3.12}']}")})
    assert pythons("compose.yaml") == {"web": "3.12"}


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ("{py: [3.10, '3.12']}", ["3.10", "3.12"]),
        ("{py: [3.10, 3.12], os: [a], exclude: [{py: 3.10}]}", ["3.12"]),
        ("{py: [3.10], include: [{py: 3.13}, {note: all}]}", ["3.10", "3.13"]),
        ("{os: [a, b], include: [{py: 3.10}, {os: b, py: 3.12}]}", ["3.10", "3.12"]),
        ("{include: [{py: 3.12}, {py: 3.13}]}", ["3.12", "3.13"]),
    ],
)
def test_a_matrix_is_expanded_as_github_does(matrix, expected):
    write({WORKFLOW: workflow("build-args: PY=${{ matrix.py }}", matrix)})
    assert list(pythons(".").values()) == list(pythons(WORKFLOW).values()) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${{ env.MAJOR }}.${{matrix.row.minor}}", "3.12"),
        ("${{ format('3.{0}', matrix.row.minor) }}", "3.12"),
        ("${{ inputs.py || '3.13' }}", "3.9-"),
        ("${{ matrix.row.minor == '12' && '3.13' || '3.10' }}", "3.13"),
        ("${{ matrix.row.minor != 12 && '3.13' || '3.10' }}", "3.10"),
    ],
)
def test_a_workflows_expressions(value, expected):
    write({WORKFLOW: workflow(f"build-args: PY={value}", "{row: [{minor: 12}]}")})
    assert pythons(".") == {"image": expected}


def test_a_step_that_a_row_does_not_run_builds_nothing():
    given = "build-args: PY=${{ matrix.py }}"
    write({WORKFLOW: workflow(given, "{py: [3.12, 3.13]}", "if: ${{ matrix.py != '3.12' }}")})
    assert pythons(".") == {"image (3.13)": "3.13"}


@pytest.mark.parametrize(
    ("path", "text", "named"),
    [
        (
            WORKFLOW,
            workflow("build-args: NAME=${{ needs.a.outputs.b }}"),
            "${{ needs.a.outputs.b }}",
        ),
        ("compose.yaml", compose(web="{args: ['NAME=${WANTED:?}']}"), "${WANTED}"),
        ("docker-bake.hcl", 'target "a" { args = { NAME = timestamp() } }', "${timestamp()}"),
    ],
)
def test_an_expression_that_cannot_be_evaluated_is_named_if_it_matters(path, text, named):
    write({path: text.replace("NAME", "COMMIT")})
    assert unchecked(".") == []
    write({path: text.replace("NAME", "PY")})
    [step] = unchecked(".")
    assert step.startswith(path)
    assert f"PY={named} cannot be evaluated" in step
    assert list(pythons(".").values()) == ["3.11"]


def doubling(first, line, count=40):
    return first + "".join(line.replace("N", str(n + 1)).replace("M", str(n)) for n in range(count))


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("compose.yaml", "services:\n\tweb: {build: .}", "compose.yaml:2: is not YAML"),
        ("compose.yaml", "- build", "is not a YAML mapping"),
        ("compose.yaml", compose(web="missing"), "web: its context is not a folder"),
        ("compose.yaml", compose(web="https://example.invalid/a.git"), "is not a folder"),
        ("compose.yaml", compose(web="/"), "outside the repository"),
        ("compose.yaml", compose(web="{dockerfile: /etc/passwd}"), "outside the repository"),
        ("compose.yaml", compose(web="{dockerfile: other}"), "there is no other"),
        ("compose.yaml", compose(web="{target: other}"), "web: there is no stage 'other'"),
        ("compose.yaml", compose(web="{dockerfile_inline: FROM x}"), "is not read"),
        ("compose.yaml", compose(web="{args: [[1]]}"), "compose.yaml:3: web: expected text"),
        ("compose.yaml", "services: {a: {build: ., extends: a}}", "more than 16 deep"),
        ("compose.yaml", compose(**{f"s{n}": "." for n in range(300)}), "more than 256 builds"),
        (WORKFLOW, workflow("file: ${{ vars.FILE }}"), "${{ vars.FILE }} cannot be evaluated"),
        (WORKFLOW, workflow("build-args: ${{ vars.ALL }}"), "build-args cannot be evaluated"),
        (WORKFLOW, workflow("file: x", {f"k{n}": [1, 2] for n in range(40)}), "more than 256"),
        ("docker-bake.hcl", 'target "a" {\n  args = = 1\n}', "docker-bake.hcl:2: is not a valid"),
        ("docker-bake.hcl", 'target "a" { matrix = OTHER }', "matrix or name cannot be"),
        ("docker-bake.hcl", 'A = A\ntarget "a" { context = A }', "${A} cannot be evaluated"),
        (
            "docker-bake.hcl",
            doubling('target "a" { context = v40 }\nv0 = [1]\n', "vN = [vM, vM]\n"),
            "too much work",
        ),
        ("docker-bake.json", "{\n,}", "docker-bake.json:2: is not JSON"),
        ("docker-bake.json", '{"target": [1]}', "is not a valid bake file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_build_that_cannot_be_read_is_named_and_the_folder_goes_on(path, text, said):
    write({path: text})
    with pytest.raises(PinguardError) as caught:
        read_inputs([path])
    assert said in str(caught.value)
    assert said in unchecked(".")[0]
    assert pythons(".") == {None: "3.11"}


def test_merges_of_merges_stay_small():
    text = doubling("x0: &a0 {context: .}\n", "xN: &aN {<<: [*aM, *aM]}\n")
    write({"compose.yaml": text + compose(web="*a40")})
    assert pythons("compose.yaml") == {"web": "3.11"}


OWN_BASES = {
    "compose.yaml": "services:\n  base:\n    image: team/base\n    build: {args: [PY=3.12]}\n",
    "docker-bake.hcl": 'target "base" {\nargs = { PY = "3.12" }\ntags = ["team/base:latest"]\n}',
    WORKFLOW: workflow("{build-args: PY=3.12, tags: 'team/base:1, docker.io/team/base'}"),
}


@pytest.mark.parametrize("file", OWN_BASES)
def test_a_base_image_that_the_repository_builds_is_read_from_its_dockerfile(file):
    write({file: OWN_BASES[file], "app/Dockerfile": "FROM team/base\nRUN pip install beta"})
    _, app = read_inputs(["."])
    assert app.image == "python:3.12-slim-bookworm"
    steps = [(str(step.source), bool(step.run)) for step in app.steps]
    assert steps == [("Dockerfile:5", False), ("app/Dockerfile:2", True)]
    assert read_inputs(["."], follow_bases=False)[1].image == "team/base"


@pytest.mark.parametrize(
    "services",
    [
        "{a: {image: team/base, build: .}, b: {image: team/base, build: {args: [PY=3.9]}}}",
        "{a: {image: team/base, build: app}}",
        "{a: {image: team/base, build: twin}}",
    ],
)
def test_a_name_that_is_ambiguous_or_builds_on_itself_stays_an_image(services):
    child = "FROM team/base\nRUN pip install beta"
    write(
        {"compose.yaml": f"services: {services}", "app/Dockerfile": child, "twin/Dockerfile": child}
    )
    (app,) = (each for each in read_inputs(["."]) if each.dockerfile == Path("app/Dockerfile"))
    assert (app.image, len(app.steps)) == ("team/base", 1)


def test_services_of_one_name_are_told_apart_by_their_dockerfiles():
    write(
        {
            "compose.yaml": compose(web="."),
            "b/compose.yaml": compose(web="."),
            "b/Dockerfile": DOCKERFILE,
        }
    )
    assert set(pythons(".")) == {"web (Dockerfile)", "web (b/Dockerfile)"}


def test_a_key_that_only_another_row_has_is_empty():
    given = "build-args: PY=${{ matrix.py || '3.13' }}"
    write({WORKFLOW: workflow(given, "{include: [{name: a}, {name: b, py: '3.12'}]}")})
    assert pythons(".") == {"image (a)": "3.13", "image (b, 3.12)": "3.12"}
