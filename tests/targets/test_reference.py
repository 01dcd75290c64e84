import pytest

from pinguard.targets.reference import InvalidReferenceError, Reference, parse_reference

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("python", Reference("docker.io", "library/python")),
        ("python:3.12", Reference("docker.io", "library/python", "3.12")),
        ("docker://index.docker.io/team/base", Reference("docker.io", "team/base")),
        ("localhost/base", Reference("localhost", "base")),
        ("[::1]:5000/a/b__c:V1", Reference("[::1]:5000", "a/b__c", "V1")),
        (f"Example.org/base:1@{DIGEST}", Reference("example.org", "base", "1", DIGEST)),
        ("http://example.org/base", Reference("example.org", "base", plain_http=True)),
    ],
)
def test_a_reference_is_read_as_docker_reads_it(text, expected):
    assert parse_reference(text) == expected


@pytest.mark.parametrize(
    "text",
    ["", "Base", "base:", "a b", "example.org/../x", "base@sha256:12", "base:1?x", "${BASE}"],
)
def test_what_is_no_reference_is_refused(text):
    with pytest.raises(InvalidReferenceError):
        parse_reference(text)


@pytest.mark.parametrize("password", ["hunter2", "hunter2/x", "hunter2@x"])
def test_a_password_in_a_reference_is_refused_and_not_shown(password):
    with pytest.raises(InvalidReferenceError, match="docker login") as caught:
        parse_reference(f"me:{password}@example.org/base")
    assert "hunter2" not in str(caught.value)
