"""The official slim images keep Python's `_tkinter`, and drop the Tk that it links."""

from collections.abc import Mapping

from pinguard.facts.table import ELF
from pinguard.model.elf import Elf
from pinguard.model.target import Python
from pinguard.targets.exact.platform import Platform
from pinguard.targets.tree.base import FileTree, join


def lacks_tk(tree: FileTree, python: Python, platform: Platform, env: Mapping[str, str]) -> bool:
    if not (python.executable or "").startswith("/usr/local/bin/"):
        return False
    modules = f"/usr/local/lib/python{python.minor}/lib-dynload"
    name = next((name for name in tree.names(modules) if name.startswith("_tkinter.")), "")
    elf = file.fact(ELF) if name and (file := tree.file(join(modules, name))) else None
    if not isinstance(elf, Elf) or elf.rpath or elf.runpath:
        return False
    search_path = env.get("LD_LIBRARY_PATH", "").split(":")
    folders = ("/usr/local/lib", *platform.default_folders, *filter(None, search_path))
    return any(
        soname.startswith("libtk")
        and soname not in platform.ld_cache
        and not any(tree.file(join(folder, soname)) for folder in folders)
        for soname in elf.needed
    )
