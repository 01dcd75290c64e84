import codecs
import random
import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from pip._internal.index.collector import LinkCollector
from pip._internal.index.package_finder import PackageFinder
from pip._internal.models.search_scope import SearchScope
from pip._internal.models.selection_prefs import SelectionPreferences
from pip._internal.network.session import PipSession
from pip._internal.req.req_file import parse_requirements

from pinguard.model.build import Installer
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.requirements import MAX_INCLUDE_DEPTH, read_requirements
from pinguard.project.specs import parse_requirement
from tests.kit.files import placed, texts, write
from tests.kit.native import wheel


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, env=None, **options):
    return read_requirements(write({"r.txt": content}), env=env or {}, **options)


LINES = (
    "alpha",
    "Beta_2[x,y] >=1.0, <2  # why",
    'gamma==1.0 ; python_version < "3.11" and sys_platform == "linux"',
    "delta==1.0 \\\n    --hash=sha256:aa \\\n    --hash sha256:bb\n    # via alpha",
    "epsi\\\nlon~=2.1",
    "zeta \\\n# a comment ends the continuation",
    "# a comment does not continue \\",
    "eta (>=1)\t# after a tab",
    "theta==${PINGUARD_TEST_VERSION}",
    "iota --config-settings=a=b",
    "   ",
    "",
    "-r sub/inner.txt",
    "--requirement=sub/inner.txt  # again",
    "-csub/inner.txt",
    "-c sub/outer.txt",
    "-i https://one.example.org/simple",
    "--index-url=https://two.example.org/simple --extra-index-url https://three.example.org/",
    "--extra-index https://four.example.org/simple",
    "-f 'https://five.example.org/links.html'",
    "--prefer-binary",
    "--only-binary alpha,Beta_2",
)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_file_means_what_it_means_to_pip(seed, monkeypatch):
    monkeypatch.setenv("PINGUARD_TEST_VERSION", "3.1")
    chance = random.Random(seed)
    text = "\n".join(chance.choices(LINES, k=12)) + chance.choice(["", "\n"])
    text = text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))
    encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"])
    write({"sub/inner.txt": "\nkappa<5\n", "sub/outer.txt": "lambda!=2\n-r inner.txt\n"})
    step = read(text.encode(encoding), {"PINGUARD_TEST_VERSION": "3.1"}).step

    session = PipSession()
    scope = SearchScope([], ["default"], no_index=False)
    finder = PackageFinder.create(LinkCollector(session, scope), SelectionPreferences(False))
    expected = set()
    for line in parse_requirements("r.txt", session, finder):
        number, name = re.fullmatch(r"line (\d+) of (.*)", line.line_source).groups()
        source = Source(Path(name).absolute().relative_to(Path.cwd()).as_posix(), int(number))
        hashes = frozenset(line.options.get("hashes", {}).get("sha256", ()))
        expected.add((line.constraint, Requirement(line.requirement), source, hashes))
    assert expected == {
        (demands is step.constraints, entry.requirement, entry.source, entry.hashes)
        for demands in (step.demands, step.constraints)
        for entry in demands
    }
    indexes = [step.indexes.index_url or "default", *step.indexes.extra_index_urls]
    assert indexes == list(dict.fromkeys(finder.index_urls))
    assert set(step.indexes.find_links) == set(finder.find_links)
    assert step.prefer_binary == finder.prefer_binary
    assert step.only_binary == finder.format_control.only_binary


@pytest.mark.parametrize(
    "content",
    [
        b"# caf\xe9\nalpha\n",
        codecs.BOM_UTF16_BE + "# é\nalpha".encode("utf-16-be"),
        b"# a form feed is no new line\x0c\nalpha\n",
    ],
)
def test_lines_count_as_in_an_editor_whatever_the_encoding(content):
    assert placed(read(content).step.demands) == ["r.txt:2 alpha"]


def test_only_a_constraint_directly_under_the_mark_is_pinguards():
    content = "# pinguard: needs CUDA 13\nalpha!=2\nbeta!=2\n# pinguard: stray\n\ngamma!=2\n"
    step = read(content, constraints=True).step
    assert [entry.fallback for entry in step.constraints] == [True, False, False]
    assert step.constraint_files == (Path("r.txt"),)
    assert not any(entry.fallback for entry in read(content).step.demands)


def test_uv_does_not_install_what_a_constraints_file_includes():
    write({"more.txt": "alpha<2"})
    step = read("-r more.txt", constraints=True, installer=Installer.UV_PIP).step
    assert (texts(step.demands), texts(step.constraints)) == ([], ["alpha<2"])


def test_wheels_and_sdists_are_requirements_with_a_url():
    path = wheel("my wheels", "alpha", "1.0").absolute()
    reading = read(f"""
        my wheels/{path.name}[gpu] ; python_version > "3"
        https://example.org/beta-2.0%2Bcu121-py3-none-any.whl#sha256=AB12
        gamma[x] @ https://example.org/gamma-3.0.tar.gz
        alpha @ {path.as_uri()}
        """)
    assert texts(reading.step.demands) == [
        f'alpha[gpu] @ {path.as_uri()} ; python_version > "3"',
        "beta @ https://example.org/beta-2.0%2Bcu121-py3-none-any.whl#sha256=AB12",
        "gamma[x] @ https://example.org/gamma-3.0.tar.gz",
        f"alpha @ {path.as_uri()}",
    ]
    assert reading.step.demands[1].hashes == {"ab12"}
    assert not reading.gaps


@pytest.mark.parametrize(
    ("line", "package"),
    [
        ("git+https://me:secret@example.org/a.git@v1", None),
        ("-e git+https://example.org/a.git#egg=Alpha_B[x]&subdirectory=py", "alpha-b"),
        ("alpha @ git+ssh://git@example.org/a.git@main", "alpha"),
        ("alpha@git+https://example.org/a-1.0.tar.gz", "alpha"),
        ("alpha @ https://example.org/archive/main.zip", "alpha"),
        ("alpha==${UNSET}", "alpha"),
        ("--extra-index-url ${UNSET}", None),
        ("-r https://example.org/requirements.txt", None),
        ("--find-links ./not-here", None),
        ("-e ./submodule", None),
    ],
)
def test_what_cannot_be_read_is_unchecked_with_its_line(line, package):
    reading = read(f"beta\n{line}\n")
    [unchecked] = reading.gaps
    assert (unchecked.source, unchecked.package) == (Source("r.txt", 2), package)
    assert "secret" not in unchecked.reason
    assert texts(reading.step.demands) == ["beta"]


def test_an_empty_marker_and_an_index_behind_a_requirement_mean_nothing_as_in_pip():
    step = read("torch; --index-url https://example.org/simple").step
    assert (texts(step.demands), step.indexes.index_url) == (["torch"], None)


def test_a_source_for_another_platform_is_skipped():
    assert not read('a @ git+https://example.org/a.git ; sys_platform == "darwin"').gaps


def test_an_index_whose_token_is_not_set_is_asked_without_it():
    line = "-i https://me:${TOKEN}@example.org/simple"
    assert read(line).step.indexes.index_url == "https://example.org/simple"
    assert read(line, {"TOKEN": "t"}).step.indexes.index_url == "https://me:t@example.org/simple"


def test_find_links_beside_the_file_become_absolute():
    path = write({"sub/r.txt": "-f wheels\n--no-index\n--pre", "sub/wheels/keep": ""})
    step = read_requirements(path, env={}).step
    assert step.indexes.find_links == (str(Path("sub/wheels").absolute()),)
    assert step.indexes.no_index
    assert step.pre


def test_local_projects_give_their_dependencies_and_meet_each_others():
    write(
        {
            "pyproject.toml": """
                [project]
                name = "app"
                dependencies = ["lib>=1", "alpha"]
                optional-dependencies = { gpu = ["beta"], docs = ["gamma"] }
                """,
            "lib/setup.py": "setup(name='lib', install_requires=['delta'])",
        }
    )
    step = read("-e .[gpu]\n./lib ; python_version >= '3.9'").step
    assert placed(step.demands) == [
        "pyproject.toml:3 alpha",
        "pyproject.toml:4 beta",
        'lib/setup.py:1 delta; python_version >= "3.9"',
    ]
    assert step.projects == ("app", "lib")
    assert not parse_requirement(".[gpu]", no_deps=True).step.demands


def test_inside_an_image_includes_follow_the_images_paths():
    path = write({"gpu.txt": "-r base.txt\n-r made.txt\n-r gone.txt", "other/common.txt": "alpha"})
    write({"base.txt": "decoy"})
    image = {
        "/app/base.txt": Path("other/common.txt"),
        "/app/made.txt": [("# made\n", Source("Dockerfile", 6)), ("beta", Source("Dockerfile", 7))],
    }
    reading = read_requirements(path, env={}, locate=image.get, seen_as="/app/requirements.txt")
    assert placed(reading.step.demands) == ["other/common.txt:1 alpha", "Dockerfile:7 beta"]
    assert [unchecked.source for unchecked in reading.gaps] == [Source("gpu.txt", 3)]


@pytest.mark.parametrize(
    ("line", "words", "hint"),
    [
        ("torch=2.1", "is not a requirement", "torch==2.1"),
        ("torch 2.1", "is not a requirement", "torch==2.1"),
        ("torch=>2.1", "is not a requirement", "torch>=2.1"),
        ("--extra-idnex-url x", "no such option", "--extra-index-url"),
        ("torch --no-deps", "no such option", "--no-"),
        ("-r r.text", "no file or folder", "r.txt"),
        ("-r r.txt", "include each other", ""),
        ("torch --hash=abc", "ALGORITHM:DIGEST", ""),
        ("-f 'open", "quotation", ""),
        ("./gone-1.0-py3-none-any.whl", "no file or folder", ""),
        ("https://example.org/bad.whl", "wheel filename", ""),
        ("a @ https://example.org/b-1-py3-none-any.whl", "no wheel of a", ""),
    ],
)
def test_a_bad_line_is_refused_with_its_place(line, words, hint):
    with pytest.raises(PinguardError, match=words) as refusal:
        read(f"alpha\n{line}\n")
    assert refusal.value.source == Source("r.txt", 2)
    assert hint in (refusal.value.hint or "")


def test_an_ambiguous_abbreviation_is_not_called_unknown():
    with pytest.raises(PinguardError, match="ambiguous option") as refusal:
        read("--no-")
    assert refusal.value.hint is None


def test_utf16_without_a_mark_is_refused():
    with pytest.raises(PinguardError, match="is not text"):
        read("alpha".encode("utf-16-le"))


def test_includes_are_limited_in_depth_and_in_number():
    write({f"{n}.txt": f"-r {n + 1}.txt" for n in range(MAX_INCLUDE_DEPTH + 2)})
    with pytest.raises(LimitError, match="deep"):
        read("-r 0.txt")
    write({f"{n}.txt": f"-r {n + 1}.txt\n" * 2 for n in range(30)} | {"30.txt": ""})
    with pytest.raises(LimitError, match="files are included"):
        read("-r 0.txt")
