import os
import subprocess
from pathlib import Path

import pytest

from tests.kit.dockerfiles import after, asked, places, unchecked_level, write
from tests.kit.needs import need_program

FILES = {"list.txt": "alpha==1.0\n# note\ntorch==2.7.1\ntorchvision\nnvidia-x-cu12\n"}
# Every script calls `pip install`. A real bash, with a pip that only takes notes, says with what.
SCRIPTS = [
    "pip install a 'b>=1' \"c[d]\"; pip install e && pip install f || pip install g",
    'P="pip install --no-cache-dir"; $P a; ${P} b',
    "V=12.4.1; pip install a==${V%.*} b==${V%%.*} c==${V#*.} d==${V##*.} e${V//./} f${V/./-}",
    "V=Abc; E=; pip install ${V,,} u${V^^} ${V:1:1} ${E:-x} ${V:+y} ${E:+z} ${NOT_SET:-w}",
    "V=12.4.1; pip install a$(echo $V | cut -d. -f1,2 | tr -d .) b`echo $V | cut -c1-2`",
    r"V=12.4.1; pip install a$(echo $V | sed 's/\([0-9]*\)\.\([0-9]*\).*/\1\2/')",
    "V=12.4.1; pip install a$(echo $V | awk -F. '{print $1\"-\"$2}') $(echo AB | tr A-Z a-z)",
    'if [ a = b ]; then pip install x; elif [ -n "a" -a 2 -gt 1 ]; then pip install y; fi',
    "V=12.4; if [[ $V == 12.* && ! $V =~ ^(11|13) ]]; then pip install a; else pip install b; fi",
    'V=12.4; [[ $V == "12.*" ]] && pip install a; [ $V != 1 ] && pip install b',
    "E=; if [ $E = x ]; then pip install a; else pip install b; fi",
    "case cu124 in cpu|rocm*) pip install a;; cu12?) pip install b ;; *) pip install c; esac",
    "for p in a b c; do [ $p = b ] && continue; pip install $p; done",
    "for i in 1 2 3; do pip install a && break || sleep 0; done",
    "until pip install a; do sleep 0; done; while true; do pip install b; break; done",
    'f() { local x=$1; shift; pip install "$@" $x; }; f a b "c>=1"; f d',
    "set -- --x 1 y; while [ $# -gt 0 ]; do case $1 in --x) pip install x==$2; shift 2;; *) "
    "pip install $1; shift;; esac; done",
    'A=(a "b>=1"); A+=(c); pip install "${A[@]}" ${A[0]}x',
    "A=a; (A=b); pip install $A; A=c sh -c 'pip install $A'; export A; "
    'bash -ec "pip install x$A"',
    "false || { pip install a; pip install b; }; ! true || pip install c",
    "pip install a; exit 0; pip install b",
    "pip install lib{a,b} c>=1",
    "pip install $(grep -v -e '^#' -e torch list.txt)",
    "grep -iE '^TORCH(vision)?(=|$)' list.txt | xargs -n 1 pip install",
    "sed -e '/^#/d' -e '/nvidia/d; s/==.*//' list.txt | xargs pip install",
    "grep -v '#' list.txt | while read -r line; do pip install $line; done",
    "if [ -f list.txt ]; then pip install a; fi; if [ -f other.txt ]; then pip install b; fi",
    "if grep -q torch list.txt; then pip install a; fi; grep -qw torc list.txt || pip install b",
    "cat > x.txt <<END; pip install $(cat x.txt)\nb\nEND\nprintf '%s\\n' c d >> x.txt\n"
    "xargs pip install < x.txt",
    "eval 'pip install a'; env X=1 timeout 9 pip install b; pip install $(head -n 1 list.txt)",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_installs_what_it_does_under_bash(script, tmp_path):
    write({**FILES, "run.sh": script})
    ours = after("COPY . /app/", "WORKDIR /app", "RUN bash run.sh")
    pip = tmp_path / "pip"
    pip.write_text('#!/bin/sh\nshift\nprintf "%s\\n" "$@" | grep -v "^-" >> "$NOTES"\n')
    pip.chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}", "NOTES": str(tmp_path / "notes")}
    subprocess.run([need_program("bash"), "run.sh"], env=env, check=False)
    assert (asked(ours), ours.gaps) == ((tmp_path / "notes").read_text().split(), ())


def test_a_requirement_has_its_own_line_in_every_form_of_run():
    found = after(
        "RUN pip install a \\\n  # why\n  b",
        'RUN bash -c "cd /tmp && \\\n  pip install c"',
        'RUN ["pip", "install", \\\n  "d>=1"]',
        "RUN <<EOF\nset -e\npip install \\\n  e\nEOF",
        "RUN bash -x <<'END' && pip install g\npip install f\nEND",
        "RUN <<EOF\n#!/usr/bin/env bash\npip install h\nEOF",
    )
    lines = dict(zip("abcdefgh", (2, 4, 6, 8, 12, 15, 14, 19), strict=True))
    assert places(found) == {name: f"Dockerfile:{line}" for name, line in lines.items()}
    assert [step.run.line for step in found.steps] == [2, 5, 7, 9, 14, 14, 17]


def test_a_script_of_the_repository_is_followed_to_its_own_lines():
    files = {
        "ci/install": '#!/bin/bash\n. "$(dirname "$0")/names.sh"\npip install $1 $EXTRA\n',
        "ci/names.sh": "EXTRA=b\n",
    }
    found = after("COPY ci /ci", "RUN /ci/install a", files=files)
    assert (places(found), found.gaps) == ({"a": "ci/install:3", "b": "ci/install:3"}, ())


@pytest.mark.parametrize(
    "script",
    [
        'if [ "$FROM_BASE" = 1 ]; then pip install a; fi',
        "case $(lsb_release -cs) in noble) pip install a;; esac",
        "python3 -c 'import a' || pip install a",
        "command -v nvcc && pip install a || true",
        "[ -f /opt/marker ] && pip install a; true",
        "if nvidia-smi; then exit 0; fi; pip install a",
        "[ -d /opt/done ] && exit 0; pip install a",
        "V=1; if [ -d /opt/new ]; then V=2; fi; pip install a==$V",
        "pip install a --index-url https://example.org/$FROM_BASE",
    ],
)
def test_what_depends_on_an_undecided_condition_is_unchecked_and_not_installed(script):
    found = after(f"RUN {script}")
    assert asked(found) == []
    assert [(each.package, each.source.line) for each in found.gaps] == [("a", 2)]


@pytest.mark.parametrize(
    "script",
    [
        "which python3 && pip install a",
        "pip install a || true",
        "[ -d /opt/x ] || exit 1; pip install a",
        "if [ -d /opt/x ]; then echo yes; fi; pip install a",
        "if [ -d /opt/x ] || true; then pip install a; fi",
        'if [ "$(id -u)" = 0 ] && [[ $OSTYPE == linux* ]]; then pip install a; fi',
    ],
)
def test_what_every_successful_build_runs_is_certain(script):
    found = after(f"RUN {script}")
    assert (asked(found), found.gaps) == (["a"], ())


@pytest.mark.parametrize(("arch", "expected"), [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_the_platform_decides_uname_and_targetarch(arch, expected):
    lines = "ARG TARGETARCH", "RUN pip install $(uname -m) $TARGETARCH-$(dpkg --print-architecture)"
    assert asked(after(*lines, build_args={"TARGETARCH": arch})) == [expected, f"{arch}-{arch}"]


def test_a_build_that_stops_without_an_argument_says_so():
    write({"go.sh": '[ -n "$1" ] || exit 1\npip install "$1"\n'})
    lines = "ARG WHAT", "COPY go.sh /", "RUN sh /go.sh $WHAT; echo done"
    [stop] = after(*lines).gaps
    assert ("--build-arg WHAT=" in stop.hint, str(stop.source)) == (True, "go.sh:2")
    [stop] = after(*lines, build_args={"WHAT": ""}).gaps
    assert ("stops here" in stop.reason, str(stop.source)) == (True, "go.sh:1")
    assert asked(after(*lines, build_args={"WHAT": "a"})) == ["a"]


def test_shell_text_that_cannot_be_read_spoils_only_its_own_run():
    found = after("RUN if true; then pip install a", "RUN pip install b")
    assert (asked(found), unchecked_level(found)) == (["b"], "gpu")


def test_a_text_tool_in_an_unknown_form_gives_no_guess():
    Path("r.txt").write_text("a\nb\n")
    found = after("COPY r.txt /", "RUN sed -i '1!G;h' r.txt && pip install -r r.txt")
    assert asked(found) == []
    assert "edited by sed" in found.gaps[0].reason


def test_a_no_break_space_is_pointed_out():
    [each] = after("RUN pip install\N{NO-BREAK SPACE}a").gaps
    assert ("no-break space" in each.reason, each.source.line) == (True, 2)
