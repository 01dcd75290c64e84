"""Tell an MPI's family and GPU support from its files, be they a target's or a wheel's."""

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
    signs = _Signs(files, path, arch)
    abi = mpi_abi(soname) or "unknown"
    family = next((f for f in table("mpi")["families"] if signs.first(f["is"])), None)
    if family is None:
        return Mpi("MPI", abi, soname, path, evidence="its family is not known")
    cuda, cuda_sign = signs.support(family.get("cuda", {}), family.get("core"))
    rocm, rocm_sign = signs.support(family.get("rocm", {}), family.get("core"))
    version = [signs.macro("mpi.h", name) for name in family.get("version", ())]
    return Mpi(
        family["name"],
        abi if abi == "standard" else family.get("abi", abi),
        soname,
        path,
        version=".".join(filter(None, version)) or None,
        cuda=cuda,
        rocm=rocm,
        evidence=", ".join(filter(None, (cuda_sign, rocm_sign))) or signs.silence,
        switch=signs.switch(family.get("switch", {}), env) if cuda or rocm else None,
    )


def describe(files: MpiFiles, soname: str, path: str, arch: str) -> Mpi:
    """For a library of which the catalogue knows only the place."""
    named = identify(files, soname, path, arch, {})
    entries = table("mpi")["described"]
    known: dict[str, Any] = next((e for e in entries if _matching([path], e["paths"])), {})
    return Mpi(
        named.family,
        named.abi,
        soname,
        path,
        cuda=known.get("cuda"),
        rocm=known.get("rocm"),
        evidence=known.get("evidence", "its files were not read"),
    )


class _Signs:
    def __init__(self, files: MpiFiles, path: str, arch: str) -> None:
        self._files = files
        self._path = path
        self._arch = arch
        self._folder = posixpath.dirname(path)
        self._elf = files.elf(path)
        self._needs = self._elf.needed if self._elf else ()

    @cached_property
    def _exports(self) -> Set[str] | None:
        return self._files.exports(self._path)

    @property
    def silence(self) -> str:
        return "no GPU code in its files" if self._elf else "its library was not read"

    def first(self, signs: Mapping[str, Any]) -> str | None:
        """The first that is there, in words."""
        if _matching([self._path], signs.get("paths", ())):
            return "its name"
        if need := _matching(self._needs, signs.get("needs", ())):
            return f"it links {need}"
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
        read = self._elf is not None and not self._elf.inferred
        if "exports" in signs:
            tables = [self._exports]
            if core and (name := _matching(self._needs, [core])):
                tables.append(self._files.exports(self._near(name)))
            if symbol := next(
                (s for s in signs["exports"] for t in tables if s in (t or ())), None
            ):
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
        """A switch with a file is on unless that says otherwise; one without starts off."""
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
