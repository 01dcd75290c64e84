"""The Dockerfile and the commands that the manual gives, in a real image build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit.manual import examples
from tests.kit.needs import need_program, need_root, need_root_folder

pytestmark = [pytest.mark.system, pytest.mark.index]

(DOCKERFILE,) = examples("check-a-dockerfile.md#check-inside-the-build", "dockerfile")
BASE = DOCKERFILE.split()[1]


class Buildah:
    def __init__(self, folder):
        storage = ["--root", folder / "root", "--runroot", folder / "run"]
        self.command = [need_program("buildah"), *storage, "--storage-driver", "vfs"]
        self.env = {**os.environ, "TMPDIR": str(folder)}

    def attempt(self, *arguments):
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=600)

    def __call__(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@pytest.fixture
def buildah(tmp_path):
    need_root()
    (folder := tmp_path / "storage").mkdir()
    yield Buildah(folder)
    shutil.rmtree(folder)


def make_base(buildah, root):
    """Stand the root in for NVIDIA's image, and return the options that complete it.

    vfs copies an image whole at every step, so the 2 GB of CUDA libraries are mounted instead.
    """
    large = [root / "usr/local/cuda-12.9", *root.glob("usr/lib/*/libcudnn*.so.*")]
    unused = [root / name for name in ("usr/share/doc", "usr/share/locale", "etc/apt/sources.list")]
    container = buildah("from", "scratch")
    left_out = " ".join(f"--exclude=./{path.relative_to(root)}" for path in (*large, *unused))
    copy = f'tar -C "$1" {left_out} --exclude="./dev/*" -c . | tar -C "$2" -x'
    subprocess.run(["sh", "-c", copy, "sh", root, buildah("mount", container)], check=True)
    env = ["PATH=/usr/sbin:/usr/bin", "PIP_COMPILE=0", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels"]
    buildah("config", *(f"--env={each}" for each in env), container)
    buildah("commit", "--rm", container, f"docker.io/{BASE}")
    return [f"--volume={path}:/{path.relative_to(root)}:ro" for path in large]


def download(folder, *requirements):
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-cache-dir", "--dest", folder]
    wanted = ["--only-binary=:all:", "--python-version=3.11"]
    for requirement in requirements:
        subprocess.run([*pip, *wanted, requirement], check=True)


def test_a_build_stops_at_the_bad_release_and_passes_under_the_pins(buildah, tmp_path):
    mounts = make_base(buildah, Path(need_root_folder("cuda")))
    wheels = tmp_path / "storage" / "wheels"
    download(wheels, "transformer-engine==2.6.0", "transformer-engine==2.5.0")
    (project := tmp_path / "project").mkdir()
    (project / "Dockerfile").write_text(DOCKERFILE)
    (project / "requirements.txt").write_text("transformer-engine<=2.6.0\n")
    set_up, mend = examples("check-a-dockerfile.md#check-inside-the-build", "sh")
    build = ["bud", "--isolation=chroot", "--pull-never", *mounts, f"--volume={wheels}:/wheels:ro"]

    def as_a_user(script):
        pinguard = f'pinguard() {{ "{sys.executable}" -m pinguard "$@"; }}\n'
        subprocess.run(["sh", "-ec", pinguard + script], cwd=project, check=True)

    as_a_user(set_up)
    failed = buildah.attempt(*build, project)
    assert failed.returncode != 0
    assert "pinguard.pyz check" in failed.stderr.splitlines()[-1]
    assert "FAIL  transformer-engine-cu12 2.6.0" in failed.stdout
    assert "libcublas.so.13" in failed.stdout

    as_a_user(mend)
    assert "interpreter: /opt/venv/bin/python" in buildah(*build, "--tag=mended", project)

    # vfs keeps each layer as a whole root, which saves copying the image into a container.
    site = "opt/venv/lib/*/site-packages"
    (core,) = tmp_path.glob(f"storage/root/vfs/dir/*/{site}/transformer_engine_cu12-2.5.0*")
    image = core.parents[5]
    installed = max(record.stat().st_mtime for record in image.glob(f"{site}/*/RECORD"))
    files = {Path(folder, name) for folder, _, names in os.walk(image) for name in names}
    assert [path for path in files if "pinguard" in str(path.relative_to(image))] == []
    later = [path for path in files if path.lstat().st_mtime > installed + 1]
    assert [path for path in later if path.lstat().st_size] == []
