"""The loader model and the real loaders, on seeded random graphs of libraries."""

import random
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial

import pytest
from packaging.version import Version

from pinguard.model.target import Libc
from pinguard.targets.system import read_system
from pinguard.verdict.checker import Checker
from pinguard.verdict.rules import load_rules
from tests.kit.needs import need_program

BATCHES, GRAPHS = 4, 150
FOLDERS = ("a", "b", "c", "d")
NAMES = range(4)
VERSIONS = (1, 2)

OPENER = """
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
    if (dlopen(words[1], RTLD_NOW)) return 0;
    puts(dlerror());
    return 1;
}
"""


@dataclass(frozen=True)
class File:
    folder: str
    number: int | None
    """Which library it is a copy of; None for the module that is opened."""
    needs: tuple[int, ...]
    uses: tuple[tuple[str, int, int], ...]
    """`use` or `weak`, the library, and the version of the symbol."""
    versions: tuple[int, ...]
    defines: tuple[tuple[int, int], ...]
    search: tuple[str, ...]
    runpath: bool
    soname: str | None

    @property
    def member(self):
        return f"{self.folder}/{'entry.so' if self.number is None else soname(self.number)}"


def soname(number):
    return f"libn{number}.so.1"


class Toolchain:
    """gcc compiles each piece once, and its linker joins them: a graph takes milliseconds."""

    def __init__(self, folder, compiler):
        self.folder = folder
        self.piece = cache(self._piece)
        self.stub = cache(self._stub)
        (folder / "open.c").write_text(OPENER)
        self.run(compiler, "-o", "open", "open.c", "-ldl")

    def run(self, *command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def _piece(self, kind, number=0, version=0):
        symbol = f"s{number}_{version}"
        pointer = f"static void *p __attribute__((used)) = (void *) {symbol};"
        source = {
            "define": f"int {symbol}(void) {{ return 0; }}",
            "use": f"int {symbol}(void); {pointer}",
            "weak": f"int {symbol}(void) __attribute__((weak)); {pointer}",
            "init": "int PyInit_entry(void) { return 0; }",
        }[kind]
        name = f"{kind}_{symbol}"
        (self.folder / f"{name}.c").write_text(source)
        self.run("gcc", "-c", "-fPIC", f"{name}.c")
        return f"{name}.o"

    def _stub(self, number):
        every = tuple((number, version) for version in VERSIONS)
        file = File("", number, (), (), VERSIONS, every, (), False, soname(number))
        self.link(file, self.folder / f"stub{number}.so")
        return f"stub{number}.so"

    def link(self, file, path):
        inputs = [self.piece("init")]
        inputs += [self.piece("define", *symbol) for symbol in file.defines]
        inputs += [self.piece(*use) for use in file.uses]
        inputs += [self.stub(number) for number in file.needs]
        nodes = (
            f"V{v} {{ global: none; {''.join(f's{n}_{w};' for n, w in file.defines if w == v)} }};"
            for v in file.versions
        )
        (self.folder / "versions").write_text("OWN { };" + "".join(nodes))
        options = ["--enable-new-dtags" if file.runpath else "--disable-new-dtags"]
        options += ["-soname", file.soname] if file.soname else []
        options += ["-rpath", ":".join(file.search)] if file.search else []
        options += ["--version-script=versions", "--allow-shlib-undefined", "-z", "noexecstack"]
        path.parent.mkdir(exist_ok=True, parents=True)
        self.run("ld", "-shared", "-o", str(path), *options, *inputs)


def random_file(rng, root, folder, number):
    others = [each for each in NAMES if each != number]
    needs = tuple(rng.sample(others, rng.choice((1, 2) if number is None else (0, 0, 1, 1, 2))))
    uses = tuple(
        (rng.choice(("use", "use", "weak")), need, rng.choice(VERSIONS))
        for need in needs
        if rng.random() < 0.7
    )
    versions = VERSIONS if rng.random() < 0.85 else VERSIONS[:1]
    # Now and then a symbol is gone, or has moved to another library of the closure.
    defines = tuple(
        (each, version)
        for each in NAMES
        for version in versions
        if rng.random() < (0.85 if each == number else 0.1)
        if not any(use[1:] == (each, version) for use in uses)
    )
    spellings = ("$ORIGIN/../{}", "${{ORIGIN}}/../{}", f"{root}/{{}}", "$ORIGIN")
    count = rng.choice((0, 2, 3, 4))
    search = tuple(rng.choice(spellings).format(each) for each in rng.sample(FOLDERS, count))
    name = None
    if number is not None:
        name = rng.choices((soname(number), None, soname(rng.choice(others))), (18, 1, 1))[0]
    return File(folder, number, needs, uses, versions, defines, search, rng.random() < 0.5, name)


def random_graph(rng, root):
    files = [random_file(rng, root, "a", None)]
    for number in NAMES:
        folders = rng.sample(FOLDERS, rng.choice((1, 2, 2)))
        files += [random_file(rng, root, folder, number) for folder in folders]
    env = {}
    if rng.random() < 0.5:
        env["LD_LIBRARY_PATH"] = ":".join(f"{root}/{each}" for each in rng.sample(FOLDERS, 2))
    leaves = [file for file in files if not file.needs]
    if leaves and rng.random() < 0.3:
        env["LD_PRELOAD"] = f"{root}/{rng.choice(leaves).member}"
    return files, env


def register(file, root):
    # A package for each file, so that none counts as preloaded by its neighbour's Python.
    name = "entry" if file.number is None else f"{file.folder}{file.number}"
    info = root / f"{name}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "RECORD").write_text(f"{file.member},,\n")


def compare(toolchain, system, seed, change=lambda file: file):
    """What the real loader said, once pinguard has agreed with it."""
    root = toolchain.folder / str(seed)
    files, env = random_graph(random.Random(seed), root)
    for file in map(change, files):
        toolchain.link(file, root / file.member)
        register(file, root)
    command = [toolchain.folder / "open", root / files[0].member]
    real = subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    target = replace(system, env=env, python=replace(system.python, site_packages=(str(root),)))
    result = Checker(target, load_rules()).check(target.files.installed(target.python), ["entry"])

    said = [finding.message for finding in result.findings]
    assert bool(said) == bool(real.returncode), (seed, real.stdout, said)
    causes = ("No such file", "version `", "undefined symbol")
    return next((cause for cause in causes if cause in real.stdout), "loads")


@pytest.mark.parametrize("batch", range(BATCHES))
def test_pinguard_and_glibc_agree_on_every_graph(batch, tmp_path):
    toolchain, system = Toolchain(tmp_path, "gcc"), read_system(python=None)
    seeds = range(batch * GRAPHS, (batch + 1) * GRAPHS)
    seen = Counter(compare(toolchain, system, seed) for seed in seeds)
    assert len(seen) == 4
    assert min(seen.values()) >= 3


@pytest.mark.system
def test_pinguard_and_musl_agree_on_every_graph(tmp_path):
    toolchain, system = Toolchain(tmp_path, need_program("musl-gcc")), read_system(python=None)
    python = replace(system.python, executable=None)
    system = replace(system, libc=Libc("musl", Version("1.2")), python=python, ld_cache={})
    # musl has no symbol versions, and so no symbol has an owner.
    plain = partial(replace, uses=())
    seen = Counter(compare(toolchain, system, seed, plain) for seed in range(GRAPHS))
    assert min(seen["loads"], seen["No such file"]) >= 10
