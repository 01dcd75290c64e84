import pytest

from tests.kit.world import versions


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("demo --all-releases demo", "2.0rc1"),
        ("demo --all-releases other", "1.0"),
        ("'demo>=1.0rc1' --only-final demo", "1.0"),
        ("'demo>=1.0rc1' --only-final :all: --all-releases demo", "2.0rc1"),
    ],
)
def test_pip_allows_or_bars_the_pre_releases_of_one_package(world, tmp_path, arguments, expected):
    for version in ("1.0", "2.0rc1"):
        world.add("demo", version)
    path = tmp_path / "Dockerfile"
    path.write_text(f"FROM python:3.12-slim-bookworm\nRUN pip install {arguments}\n")
    assert versions(world.check(str(path)))["demo"] == expected
