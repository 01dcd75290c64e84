"""Tell an MPI's family and GPU support from its files, in a target or in a wheel."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Set
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Protocol

from pinguard.data import table
from pinguard.model.elf import Elf
from pinguard.model.mpi import Mpi

_OFF = ("0", "false", "f", "no", "n", "disabled", "")


class MpiFiles(Protocol):
    """Each method gives None for a file that is absent or was not read."""

    def elf(self, path: str) -> Elf | None: ...

    def exports(self, path: str) -> Set[str] | None: ...

    def text(self, path: str) -> str | None: ...


def mpi_abi(soname: str) -> str | None:
    abis: dict[str, str] = table("mpi")["sonames"]
    return abis.get(soname)


def identify(files: MpiFiles, soname: str, path: str, arch: str, env: Mapping[str, str]) -> Mpi:
    found = _MpiInstallation(files, path, arch)
    abi = mpi_abi(soname) or "unknown"
    family = next((f for f in table("mpi")["families"] if found.first(f["is"])), None)
    if family is None:
        return Mpi("MPI", abi, soname, path, evidence="its family is not known")
    cuda, cuda_sign = found.support(family.get("cuda", {}), family.get("core"))
    rocm, rocm_sign = found.support(family.get("rocm", {}), family.get("core"))
    version = [found.macro("mpi.h", name) for name in family.get("version", ())]
    otherwise = "no GPU code in its files" if found.elf else "its library was not read"
    return Mpi(
        family["name"],
        abi if abi == "standard" else family.get("abi", abi),
        soname,
        path,
        version=".".join(filter(None, version)) or None,
        cuda=cuda,
        rocm=rocm,
        evidence=", ".join(filter(None, (cuda_sign, rocm_sign))) or otherwise,
        switch=found.switch(family.get("switch", {}), env) if cuda or rocm else None,
    )


def describe(files: MpiFiles, soname: str, path: str, arch: str) -> Mpi:
    """For a library that was not read: the catalogue knows only its path."""
    named = identify(files, soname, path, arch, {})
    entries = table("mpi")["described"]
    known: dict[str, Any] = next((e for e in entries if _matching([path], e["paths"])), {})
    evidence = known.get("evidence", "its files were not read")
    cuda, rocm = known.get("cuda"), known.get("rocm")
    return Mpi(named.family, named.abi, soname, path, cuda=cuda, rocm=rocm, evidence=evidence)


class _MpiInstallation:
    def __init__(self, files: MpiFiles, path: str, arch: str) -> None:
        self._files = files
        self._path = path
        self._arch = arch
        self._folder = posixpath.dirname(path)
        self.elf = files.elf(path)
        self._needed = self.elf.needed if self.elf else ()

    @cached_property
    def _exports(self) -> Set[str] | None:
        return self._files.exports(self._path)

    def first(self, signs: Mapping[str, Any]) -> str | None:
        """Describe the first of `signs` that the files show."""
        if _matching([self._path], signs.get("paths", ())):
            return "its name"
        if soname := _matching(self._needed, signs.get("needs", ())):
            return f"it links {soname}"
        for file in signs.get("files", ()):
            if self._files.elf(self._near(file)):
                return f"it has {posixpath.basename(file)}"
        for symbol in signs.get("exports", ()):
            if symbol in (self._exports or ()):
                return f"it exports {symbol}"
        if "macro" in signs and self.macro(signs["header"], signs["macro"]):
            return f"it defines {signs['macro']}"
        return None

    def support(self, signs: Mapping[str, Any], core: str | None) -> tuple[bool | None, str | None]:
        if "macro" in signs and (value := self.macro(signs["header"], signs["macro"])):
            return value != "0", f"{signs['macro']} is {value}"
        if sign := self.first(signs):
            return True, sign
        read = self.elf is not None and not self.elf.inferred
        if "exports" in signs:
            tables = [self._exports]
            if core and (name := _matching(self._needed, [core])):
                tables.append(self._files.exports(self._near(name)))
            for symbol in signs["exports"]:
                if any(symbol in (exports or ()) for exports in tables):
                    return True, f"it exports {symbol}"
            read = read and None not in tables
        return (False if read and not signs.get("may-hide") else None), None

    def macro(self, header: str, name: str) -> str | None:
        pattern = rf'^[ \t]*#[ \t]*define[ \t]+{name}[ \t]+"?([\w.]{{1,40}})'
        for include in table("mpi")["includes"]:
            folder = include.format(leaf=posixpath.basename(self._folder), arch=self._arch)
            text = self._files.text(self._near(f"{folder}/{header}"))
            if match := re.search(pattern, text or "", re.MULTILINE):
                return match[1]
        return None

    def switch(self, switch: Mapping[str, str], env: Mapping[str, str]) -> str | None:
        """The setting that is still needed. GPU support is on by default only if it has a file."""
        if not switch:
            return None
        value = "0"
        if "file" in switch:
            text = self._files.text(self._near(switch["file"])) or ""
            pattern = rf"^[ \t]*{switch['setting']}[ \t]*=[ \t]*(\w+)"
            value = ["1", *re.findall(pattern, text, re.MULTILINE)][-1]
        variable = switch["variable"]
        return f"{variable}=1" if env.get(variable, value).lower() in _OFF else None

    def _near(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._folder, path))


def _matching(names: Iterable[str], patterns: Iterable[str]) -> str | None:
    return next((n for n in names for pattern in patterns if fnmatchcase(n, pattern)), None)
