import json

from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Verdict
from pinguard.model.inspection import InspectedLibrary, Inspection, Link
from pinguard.report import json as as_json
from pinguard.report.tree import tree
from tests.kit.reports import TARGET, package

LIBC = Link("libc.so.6", Verdict.OK, "/lib/libc.so.6", ("GLIBC_2.28",))
LINKS = (
    Link("libhelp.so", Verdict.OK, "a.libs/libhelp.so", links=(LIBC,)),
    Link("libcudart.so.13", Verdict.FAIL, "not found"),
)
ELF = Elf("x86_64", needed=("libhelp.so", "libcudart.so.13"), runpath=("$ORIGIN/../a.libs",))
INSPECTION = Inspection(
    TARGET,
    package("a", "fail", "needs CUDA 13"),
    (
        InspectedLibrary("a/core.so", ELF, "module", LINKS, ("sm_80", "sm_90")),
        InspectedLibrary("a/cut.so", Unread("it is cut short"), "library"),
    ),
)


def test_each_library_stands_over_the_tree_of_its_needs():
    assert tree(INSPECTION).render().splitlines()[2:] == [
        "a/core.so  (module)",
        "  machine   x86_64",
        "  runpath   $ORIGIN/../a.libs",
        "  GPU code  sm_80 sm_90",
        "  ├── libhelp.so → a.libs/libhelp.so",
        "  │   └── libc.so.6 [GLIBC_2.28] → /lib/libc.so.6",
        "  └── libcudart.so.13 → not found  (fail)",
        "",
        "a/cut.so  (library)",
        "  not read: it is cut short",
        "",
        "a 1.0: fail (needs CUDA 13)",
    ]


def test_json_has_the_same_tree():
    core, cut = json.loads(as_json.tree(INSPECTION))["targets"][0]["libraries"]
    assert core["needed"] == ["libhelp.so", "libcudart.so.13"]
    assert core["links"][0]["links"][0]["versions"] == ["GLIBC_2.28"]
    assert core["links"][1]["verdict"] == "fail"
    assert (core["unread"], cut["unread"]) == (None, "it is cut short")


def test_a_source_distribution_is_not_said_to_hold_no_library():
    assert "no shared library" in tree(Inspection(TARGET, package("a"), ())).render()
    assert "no shared" not in tree(Inspection(TARGET, package("a", "unchecked"), ())).render()
