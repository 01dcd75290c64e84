import pytest

from tests.kit.roots import write_root
from tests.released.project import Project, build_wheels, image_files, index_proxy


@pytest.fixture(scope="session")
def released_wheels(tmp_path_factory):
    return build_wheels(tmp_path_factory.mktemp("wheels"))


@pytest.fixture(scope="session")
def released_root(tmp_path_factory):
    return write_root(tmp_path_factory.mktemp("image") / "root", image_files())


@pytest.fixture
def project(tmp_path, monkeypatch, released_wheels, released_root):
    with index_proxy(released_wheels) as proxy:
        project = Project(tmp_path / "project", released_root, proxy)
        monkeypatch.chdir(project.folder)
        yield project
