import pytest

import pinguard
from tests.kit.index import Index
from tests.kit.world import CUDA_12, library, module


def rows(world, requirement, **options):
    (report,) = pinguard.releases(requirement, world.options(**options)).targets
    return {str(row.version): row.verdict.value for row in report.packages}


def test_a_row_covers_the_release_and_its_dependencies(world):
    for version, needs in (("1.0", "libcublas.so.12"), ("1.1", "libcublas.so.13")):
        world.native("core", version, needs)
        world.add("meta", version, requires=[f"core=={version}"])
    world.add("meta", "1.2", tag="py3-none-win_amd64")
    assert rows(world, "meta") == {"1.2": "unchecked", "1.1": "fail", "1.0": "ok"}


def test_without_dependencies_what_one_of_them_might_bring_is_unchecked(world):
    world.native("demo", "1.0", "libcublas.so.13", requires=["pydantic"])
    world.native("demo", "1.1", "libcublas.so.13", requires=["nvidia-cublas"])
    assert rows(world, "demo", no_deps=True) == {"1.1": "unchecked", "1.0": "fail"}


def test_inspect_shows_where_each_need_is_found(world):
    files = {
        "demo/core.so": module("core", "libx.so.1", "libcuda.so.1", runpath="$ORIGIN"),
        "demo/libx.so.1": library("libx.so.1", "libcublas.so.13"),
    }
    inspection = pinguard.inspect(str(world.add("demo", files=files)), world.options())
    own, driver = inspection.libraries[0].links
    assert (own.where, driver.where) == ("demo/libx.so.1", "the driver")
    assert own.links[0].where == "not found; the image has libcublas.so.12"
    assert inspection.package.verdict == "fail"


def test_a_yanked_or_unresolvable_release_has_its_row(world):
    with Index(world.native("demo", "1.0"), world.add("demo", "1.2", requires=["nosuch"])) as index:
        index.add(world.native("demo", "1.1", "libcublas.so.13"), yanked="")
        options = pinguard.Options(image=CUDA_12, index_url=index.url)
        found = pinguard.releases("demo", options).targets[0].packages
    assert [row.verdict.value for row in found] == ["unchecked", "fail", "ok"]
    assert ("nosuch" in found[0].reason, "yanked" in found[1].reason) == (True, True)


@pytest.mark.parametrize("command", [pinguard.releases, pinguard.inspect])
def test_a_requirement_for_another_platform_is_an_error(world, command):
    world.add("demo")
    with pytest.raises(pinguard.PinguardError, match="does not apply"):
        command("demo; sys_platform == 'win32'", world.options())


def test_inspect_reads_a_wheel_for_another_python_whose_dependencies_are_missing(world):
    files = {"demo/core.cpython-39-x86_64-linux-gnu.so": module("core", "libcublas.so.13")}
    path = world.add("demo", files=files, requires=["nosuch"], tag="cp39-cp39-linux_x86_64")
    inspection = pinguard.inspect(str(path), world.options())
    assert (inspection.libraries[0].role, inspection.package.verdict) == ("module", "fail")
    assert "the wheel is for Python 3.9" in inspection.target.notes[-1]
