"""What binutils' readelf says about a file: the oracle for pinguard's own reading."""

import re
import subprocess

from pinguard.model.elf import Import, Symbols, VersionNeed

_SYMBOL = re.compile(
    r"^ *\d+: \w+ +\w+ (?:<.*?>: \d+|\w+) +(<.*?>: \d+|\w+) +(\w+)(?: \[.*?\])? +(\w+) "
    r"([^@\s]+)(?:@@?(\S+))?(?: \((\d+)\))?$",
    re.MULTILINE,
)


def _readelf(path, *options):
    command = ["readelf", "--wide", *options, str(path)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _needs(text):
    """Under their numbers."""
    needs = {}
    for file, entries in re.findall(r"File: (\S+) +Cnt: \d+\n((?:.*Name:.*\n)*)", text):
        for name, flags, number in re.findall(
            r"Name: (\S+) +Flags: (.*?) +Version: (\d+)", entries
        ):
            needs[number] = VersionNeed(file, name, "WEAK" in flags)
    return needs


def facts(path):
    """Fields of `Elf`."""
    text = _readelf(path, "--dynamic", "--version-info", "--program-headers")

    def tag(name):
        return re.findall(rf"\({name}\) .*?: \[(.*)\]", text)

    stack = re.search(r"GNU_STACK(?: +0x\w+){5} (...)", text)
    return {
        "soname": next(iter(tag("SONAME")), None),
        "needed": tuple(dict.fromkeys(tag("NEEDED"))),
        "rpath": tuple(folder for value in tag("RPATH") for folder in value.split(":")),
        "runpath": tuple(folder for value in tag("RUNPATH") for folder in value.split(":")),
        "version_needs": tuple(_needs(text).values()),
        "version_defs": tuple(
            dict.fromkeys(re.findall(r"Index: \d+ +Cnt: \d+ +Name: (\S+)", text))
        ),
        "executable_stack": stack is None or "E" in stack[1],
    }


def symbols(path):
    text = _readelf(path, "--version-info")
    needs = _needs(text)
    defined = re.findall(r"Flags: (?!BASE)\w+ +Index: \d+ +Cnt: \d+ +Name: (\S+)", text)
    imports, exports = [], set()
    for bind, visibility, section, name, version, number in _SYMBOL.findall(
        _readelf(path, "--dyn-syms")
    ):
        if section == "UND" and bind == "GLOBAL":
            imports.append(Import(name, version, needs[number].library) if number else Import(name))
        elif section != "UND" and bind != "LOCAL" and visibility in ("DEFAULT", "PROTECTED"):
            # readelf leaves the version off the symbol that stands for a version.
            version = version or (name if section == "ABS" and name in defined else "")
            exports.update((name, f"{name}@{version}"))
    return Symbols(tuple(imports), frozenset(exports))
