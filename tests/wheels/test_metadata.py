from email.parser import HeaderParser

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from pinguard.facts.metadata import RawMetadata, read_fields
from pinguard.model.artifact import Artifact
from pinguard.wheels.metadata import InvalidMetadataError, interpret

REMOTE = "https://example.org/demo.whl"


def metadata(*lines, head="Name: Demo\nVersion: 1.0", url=REMOTE):
    text = "\n".join([head, *lines]).encode("latin-1")
    artifact = Artifact("demo", Version("1.0+cpu"), "demo.whl", url)
    return interpret(RawMetadata.of(read_fields(text)), artifact)


def test_folded_lines_other_encodings_and_the_description_do_no_harm():
    found = metadata(
        "Author: Ren\xe9",
        "requires-dist: a>=1;\r\n extra == 'Big_One'",
        "Provides-Extra: Big_One",
        "Requires-Python: >=3.9",
        "",
        "Requires-Dist: in-the-description",
    )
    assert (found.requirements([]), found.requirements(["big-one"])) == ([], [Requirement("a>=1")])
    assert (found.extras, str(found.requires_python)) == ({"big-one"}, ">=3.9")
    assert found.version == Version("1.0+cpu")


@pytest.mark.parametrize(
    ("legacy", "meant"),
    [
        ("PyYAML (>=5.1.*)", "PyYAML>=5.1"),
        ("elasticsearch>=7.2.0<8.0.0", "elasticsearch>=7.2.0,<8.0.0"),
        ("pytz (>dev)", None),
        ("a[b]!=~5.0,>=4", "a[b]!=5.0.*,>=4"),
        ("a!=3.0*", "a!=3.0.*"),
        ("torch>=1.9+cu111 ; extra == 'gpu'", "torch>=1.9; extra == 'gpu'"),
        ("a>='2.7'", "a>=2.7"),
        ("a (>=3.)", "a>=3"),
        ("a (1.0)", "a==1.0"),
        ("what is this", None),
        ("a; " + "(" * 3000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_legacy_requirement_is_repaired_or_its_release_is_skipped(legacy, meant):
    if meant is None:
        with pytest.raises(InvalidMetadataError, match="not a valid requirement"):
            metadata(f"Requires-Dist: {legacy}")
    else:
        found = metadata(f"Requires-Dist: {legacy}")
        assert found.requires == (Requirement(meant),)


@pytest.mark.parametrize("odd", ["no colon", "two words: x", "License: a\n \n\tb", "A: b\rC: d"])
def test_the_fields_end_where_they_do_for_the_parser_that_pip_uses(odd):
    text = f"Name: demo\n{odd}\nRequires-Dist: a\n"
    expected = HeaderParser().parsestr(text).keys()
    assert list(read_fields(text)) == [key.lower() for key in expected]


def test_an_invalid_requires_python_is_ignored_as_pip_ignores_it():
    assert metadata("Requires-Python: >=3.6.*").requires_python is None


@pytest.mark.parametrize("head", ["Name: other\nVersion: 1.0", "Name: demo\nVersion: 2", "<html>"])
def test_metadata_must_be_that_of_its_file(head):
    with pytest.raises(InvalidMetadataError, match=r"demo\.whl"):
        metadata(head=head)


@pytest.mark.parametrize("url", ["file:///wheels/a-1-py3-none-any.whl", "git+file:///a", "../a"])
def test_only_a_local_package_may_require_a_local_file(url):
    line = f"Requires-Dist: a @ {url}"
    assert metadata(line, url="file:///demo.whl").requires[0].url == url
    assert metadata(f"{line} ; extra == 'dev'").requires == ()
    with pytest.raises(InvalidMetadataError, match="local file"):
        metadata(line)
