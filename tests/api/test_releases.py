import pinguard
from tests.kit.world import library, module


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
