"""Wheels, an index, an image and a project, and the commands whose output is recorded."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pinguard
from tests.kit import fatbins, roots
from tests.kit.index import Index
from tests.kit.loopback import Server
from tests.kit.world import CUDA_12, CUDA_13, World, library, module

HERE = Path(__file__).parent
SAMPLES = HERE / "samples"
CACHE = "cache-v2.sqlite3"

# A cached page is stored under its URL. These hosts exist only behind `index_proxy`, so the URLs
# hold no port and are the same in every run.
INDEXES = "-i http://index.invalid/simple/ --extra-index-url http://no-hashes.invalid/simple/"
GPU = "--gpu H100 --driver 570.133.20"
EVERY_FACT = f"check engine parts kernels ext odd glue --snapshot snapshot.json {GPU} {INDEXES}"

COMMANDS = {
    "check-passes": f"check engine==1.0 --image {CUDA_12} {INDEXES}",
    "check-fails": f"check Dockerfile {INDEXES}",
    "check-sarif": f"check Dockerfile {INDEXES} --format sarif",
    "check-unchecked": f"check engine==1.0 glue --image {CUDA_12} {INDEXES}",
    "check-strict": f"check engine==1.0 glue --image {CUDA_12} {INDEXES} --strict",
    "check-cannot-run": f"check absent --image {CUDA_12} {INDEXES}",
    "check-bad-flag": "check --no-such-flag",
    "check-root": f"check --root root {GPU}",
    "check-every-fact": EVERY_FACT,
    "pin": f"pin Dockerfile -o new.txt {INDEXES}",
    "pin-check": f"pin Dockerfile -o new.txt --check {INDEXES}",
    "releases": f"releases engine --image {CUDA_12} {INDEXES}",
    "inspect": f"inspect odd --snapshot snapshot.json {INDEXES}",
    "info": "info Dockerfile",
    "info-root": f"info --root root {GPU}",
    "info-unmet": f"info --image {CUDA_12} --gpu A100 --require fp8",
    "snapshot-info": f"info --snapshot snapshot.json {GPU}",
    "snapshot-installed": f"check --snapshot snapshot.json {GPU}",
    "constraints-obeyed": f"check Dockerfile -c constraints.txt {INDEXES}",
    "constraints-kept": f"pin Dockerfile -o constraints.txt --check {INDEXES}",
    "constraints-lifted": f"pin Dockerfile -o constraints.txt --image {CUDA_13} {INDEXES}",
    "configuration": f"pin --config every-key.toml {INDEXES}",
    "configuration-from-init": f"pin --config from-init.toml {INDEXES}",
}

_OLD, _NEW = "_ZN3c103oldEv", "_ZN3c103newEv"

# A cached fact is stored under pinguard's version, so the command runs as the one that stored it.
_LAUNCHER = """
import sys, pinguard
from importlib.metadata import entry_points
pinguard.__version__ = "0.1.0"
sys.exit(entry_points(group="console_scripts")["pinguard"].load()())
"""


def _parts(name):
    """One broken module that the package imports, and one that it can do without."""
    return {
        f"{name}/__init__.py": "from . import core, window\n",
        f"{name}/core.so": module("core"),
        f"{name}/window.so": module("window", "libwindow.so.1"),
        f"{name}/sound.so": module("sound", "libsound.so.1"),
    }


def _kernels(name, megabytes):
    """GPU code that an H100 cannot run."""
    code = fatbins.container("sm_80", payload=b"\x01" * 2**20) * megabytes
    return {f"{name}/core.so": fatbins.library(code, module="core")}


def build_wheels(folder):
    world = World(folder)
    for version, cuda in (("1.0", 12), ("1.1", 13)):
        world.native("engine", version, f"libcublas.so.{cuda}")
    for version, cuda in (("1.0", 12), ("1.1", 13), ("1.2", 13)):
        world.native("runtime", version, f"libcudart.so.{cuda}")
    world.add("app", requires=["runtime"])
    world.add("pure")
    world.add("parts", files=_parts("parts"))
    # So large that it is sampled before it is read whole, which caches both facts.
    world.add("kernels", files=_kernels("kernels", 50))
    world.add("ext", files={"ext.so": module("ext", "libc10.so", uses=(_NEW,))}, requires=["torch"])
    odd = {
        "odd/core.so": module(
            "core", "odd.bin", "libc.so.6", rpath="$ORIGIN", uses=("open@GLIBC_2.17@libc.so.6",)
        ),
        "odd/odd.bin": library("odd.bin", "libodd.so.1"),
    }
    world.add("odd", files=odd)
    world.add("opener", files={"opener/build.py": 'cuda = "13.0"\n', "opener/a.so": module("a")})
    world.native("company", "1.0", "libcompany.so.2", "libGL.so.1", "libmounted.so.1")
    world.sdist("glue", "1.0")
    return world.wheels


def image_files():
    torch = {"torch/__init__.py": "", "torch/lib/libc10.so": library("libc10.so", defines=(_OLD,))}
    plugin = {"plugin.so": module("plugin", "libc10.so", uses=(_NEW,))}
    return {
        **roots.base(),
        f"{roots.LIB}/libcublas.so.12.9": library("libcublas.so.12"),
        f"{roots.LIB}/libcublas.so.12": roots.Symlink("libcublas.so.12.9"),
        f"{roots.LIB}/libmpi.so.40": library("libmpi.so.40", defines=("MPI_Init", "ompi_mpi_init")),
        **roots.installed("torch", "2.9.0a0+nv", torch),
        **roots.installed("plugin", "1.0", plugin, requires=["torch"]),
        **roots.installed("viewer", "1.0", _parts("viewer")),
        **roots.installed("solver", "1.0", _kernels("solver", 1)),
    }


@contextmanager
def index_proxy(wheels):
    """An HTTP proxy on loopback that answers for both indexes itself."""
    unhashed = set(wheels.glob("odd-*"))
    with (
        Index(*sorted(set(wheels.iterdir()) - unhashed)) as hashes,
        Index(*unhashed, html=True, hashes=False) as no_hashes,
    ):

        def answer(request):
            url = urlsplit(request.path)
            index = hashes if url.hostname == "index.invalid" else no_hashes
            return index.answer(replace(request, path=url.path))

        with Server(answer) as proxy:
            yield proxy


class Project:
    """A copy of the samples, in which commands run with an empty cache."""

    def __init__(self, folder, root, proxy):
        self.folder = Path(shutil.copytree(SAMPLES, folder))
        (self.folder / "root").symlink_to(root)
        self.proxy = proxy

    def run(self, command, *, program=("-c", _LAUNCHER)):
        env = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "PINGUARD_CACHE_DIR": str(self.folder / "cache"),
            "PIP_CONFIG_FILE": os.devnull,
            "PYTHONDONTWRITEBYTECODE": "1",
            "http_proxy": self.proxy.origin,
            "https_proxy": self.proxy.origin,
        }
        arguments = [sys.executable, *program, *command.split()]
        return subprocess.run(arguments, cwd=self.folder, env=env, capture_output=True, text=True)

    def result(self, command, **how):
        """The exit code and the JSON, with this folder's path taken out."""
        done = self.run(command if "--format" in command else f"{command} --format json", **how)
        assert "Traceback" not in done.stderr
        text = done.stdout.replace(str((self.folder / "root").resolve()), "root")
        text = text.replace(f"{self.folder}/", "")
        return {"exit": done.returncode, "stdout": json.loads(text) if text else None}


def call_each_function(wheels):
    """In a project's folder."""
    image = pinguard.Options(no_index=True, find_links=[str(wheels)], gpus=["H100"])
    return {
        "check": pinguard.check(["Dockerfile"], image),
        "pin": pinguard.pin(["Dockerfile"], image, output="new.txt", write=False),
        "releases": pinguard.releases("engine", replace(image, image=CUDA_12), limit=2),
        "inspect": pinguard.inspect("odd", replace(image, snapshot="snapshot.json")),
        "info": pinguard.info(None, pinguard.Options(snapshot="snapshot.json")),
        "snapshot": pinguard.snapshot("root"),
    }
