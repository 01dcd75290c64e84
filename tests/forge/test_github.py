"""What pinguard sends, and what the stand-in answers, against GitHub's own OpenAPI description."""

import json
import subprocess
import tarfile
from urllib.parse import parse_qsl, urlsplit

import pytest
from jsonschema import Draft4Validator, ValidationError

from tests.kit.forges import BRANCH
from tests.kit.needs import need_program
from tests.kit.world import CUDA_13

pytestmark = [pytest.mark.index, pytest.mark.system]

PACKAGE = "@octokit/openapi@24.0.0"
PULLS = "/repos/{owner}/{repo}/pulls"
OPERATIONS = {
    "list": (PULLS, "get", "200"),
    "create": (PULLS, "post", "201"),
    "update": (PULLS + "/{pull_number}", "patch", "200"),
}


@pytest.fixture(scope="module")
def descriptions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openapi")
    command = [need_program("npm"), "pack", "--silent", "--ignore-scripts", PACKAGE]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        wanted = ("api.github.com.json", "ghes-3.17.json")
        members = (member for member in archive if member.name.endswith(wanted))
        return [json.load(archive.extractfile(member)) for member in members]


def as_json_schema(node, whole):
    """With references followed, and OpenAPI's `nullable` spelled out."""
    if isinstance(node, list):
        return [as_json_schema(each, whole) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        return as_json_schema(whole["components"][section][name], whole)
    plain = {key: as_json_schema(value, whole) for key, value in node.items() if key != "examples"}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


def least(schema):
    """A value with all that the schema requires."""
    if choices := schema.get("anyOf") or schema.get("allOf"):
        return least(choices[0])
    if "properties" in schema:
        return {name: least(schema["properties"][name]) for name in schema.get("required", ())}
    blanks = {"string": "x", "integer": 1, "boolean": False, "array": [], "object": {}}
    return schema.get("enum", [blanks[schema["type"]]])[0]


def content(part):
    return part["content"]["application/json"]["schema"]


def check_exchange(operation, asked, said):
    parameters = {p["name"]: p["schema"] for p in operation["parameters"] if p["in"] == "query"}
    for name, value in parse_qsl(urlsplit(asked.path).query):
        Draft4Validator(parameters[name]).validate(int(value) if value.isdigit() else value)
    if asked.body:
        strict = {**content(operation["requestBody"]), "additionalProperties": False}
        Draft4Validator(strict).validate(json.loads(asked.body))
    answer = content(operation["responses"][str(said.status)])
    Draft4Validator(answer).validate(json.loads(said.body))


@pytest.mark.parametrize("edition", [0, 1], ids=["cloud", "enterprise"])
def test_every_request_and_answer_fits_the_description(clone, github, descriptions, edition):
    whole = descriptions[edition]
    operations = {m: as_json_schema(whole["paths"][p][m], whole) for p, m, _ in OPERATIONS.values()}

    def filler(name):
        _, method, status = OPERATIONS[name]
        schema = content(operations[method]["responses"][status])
        return least(schema.get("items", schema))

    github.filler = filler
    github.add(BRANCH, state="merged")
    assert "opened" in clone.pr()
    github.pulls[-1]["state"] = "merged"
    github.fault = lambda asked: asked.method == "POST" and github.add(BRANCH) and None
    assert "updated" in clone.pr()
    clone.rebuild_on(CUDA_13)
    assert "closed" in clone.pr()

    for asked, said in github.exchanges:
        check_exchange(operations[asked.method.lower()], asked, said)
    seen = {(asked.method, said.status) for asked, said in github.exchanges}
    assert seen == {("GET", 200), ("POST", 201), ("POST", 422), ("PATCH", 200)}
    with pytest.raises(ValidationError):
        check_exchange(operations["post"], *github.exchanges[-1])
