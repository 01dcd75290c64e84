"""Write the samples and the recorded files. README.md says when, and with which pinguard."""

import inspect
import itertools
import json
import os
import shutil
import tempfile
import typing
from pathlib import Path

import pinguard
from tests.kit.images import Image
from tests.kit.roots import write_root
from tests.released import interface, project
from tests.released.project import CACHE, COMMANDS, EVERY_FACT, HERE, INDEXES, SAMPLES, Project

SUBCOMMANDS = "check pin releases inspect info init pr snapshot bundle cache"
MAY_CHANGE = {
    *(
        "message",
        "detail",
        "hint",
        "reason",
        "notes",
        "warnings",
        "origin",
        "where",
        "text",
        "evidence",
    ),
    *("pinguard", "bytes_downloaded", "ruleIndex"),
}
"""Keys whose values are wording, or differ from one run or release to the next."""


def reachable(hint, found):
    """Add the classes that a type names, and those that their fields and methods name."""
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        reachable(inner, found)
    if inspect.isfunction(hint):
        reachable(list(typing.get_type_hints(hint).values()), found)
    elif isinstance(hint, type) and interface.is_ours(hint) and hint not in found:
        found.add(hint)
        members = interface.own_members(hint).values()
        functions = [getattr(each, "fget", getattr(each, "func", each)) for each in members]
        reachable([*typing.get_type_hints(hint).values(), *functions], found)
        if issubclass(hint, Exception):
            reachable([hint.__init__], found)
    return found


def python_interface(results):
    exported = {name: getattr(pinguard, name) for name in dir(pinguard) if name[0] != "_"}
    functions = {name: each for name, each in exported.items() if not isinstance(each, type)}
    errors = inspect.getmodule(pinguard.PinguardError)
    raised = [each for each in vars(errors).values() if isinstance(each, type)]
    classes = reachable([*map(inspect.unwrap, exported.values()), *raised], set())
    return {
        "exports": {name: interface.path_of(each) for name, each in exported.items()},
        "functions": {name: interface.parameters(each) for name, each in functions.items()},
        "classes": {
            interface.path_of(cls): interface.describe_class(cls)
            for cls in sorted(classes, key=interface.path_of)
        },
        "results": {
            name: sorted(map(interface.path_of, interface.classes_in(result) & classes))
            for name, result in results.items()
        },
    }


def write_samples(new_project, scratch):
    Image(project.image_files(), env=["CUDA_VERSION=12.9.0"]).save(scratch / "image.tar")
    for command, written, sample in (
        ("snapshot ../image.tar -o new.json", "new.json", "snapshot.json"),
        (f"pin Dockerfile -o new.txt {INDEXES}", "new.txt", "constraints.txt"),
        ("init Dockerfile --gpu H100 --build-arg A=b --yes", "pinguard.toml", "from-init.toml"),
        (EVERY_FACT, f"cache/{CACHE}", CACHE),
    ):
        each = new_project()
        print(each.run(command).stderr, end="")
        shutil.copyfile(each.folder / written, SAMPLES / sample)


def command_flags(each):
    names = ["", *SUBCOMMANDS.split()]
    found = {f"pinguard {name}".strip(): each.run(f"{name} --help") for name in names}
    each.run("bundle")
    for name in ("", "check", "info"):
        found[f"pinguard.pyz {name}".strip()] = each.run(f"{name} --help", program=["pinguard.pyz"])
    return {name: interface.flags(done.stdout) for name, done in found.items()}


def lasting(value):
    """`"*"` stands for any value."""
    if isinstance(value, list):
        return list(map(lasting, value))
    if not isinstance(value, dict):
        return value
    changing = MAY_CHANGE | ({"version"} if "rules" in value else set())
    return {
        key: "*" if key in changing and not isinstance(item, dict) else lasting(item)
        for key, item in value.items()
    }


def dumps(value, indent=""):
    """JSON in which a flat list or object stays on one line."""
    line, inner = json.dumps(value), f"{indent} "
    if isinstance(value, dict) and (len(line) > 400 or line.count("{") > 1):
        rows = [f"{inner}{json.dumps(key)}: {dumps(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        rows = [inner + dumps(item, inner) for item in value]
    else:
        return line
    return "\n".join([line[0], ",\n".join(rows), indent + line[-1]])


def main(scratch):
    wheels = project.build_wheels(scratch)
    root = write_root(scratch / "root", project.image_files())
    numbers = itertools.count()
    with project.index_proxy(wheels) as proxy:

        def new_project():
            return Project(scratch / f"project-{next(numbers)}", root, proxy)

        write_samples(new_project, scratch)
        outputs = {name: lasting(new_project().result(line)) for name, line in COMMANDS.items()}
        flags = command_flags(new_project())
        os.chdir(new_project().folder)
    os.environ["PINGUARD_CACHE_DIR"] = str(scratch / "cache")
    recorded = python_interface(project.call_each_function(wheels)) | {"flags": flags}
    (HERE / "interface.json").write_text(dumps(recorded) + "\n")
    (HERE / "outputs.json").write_text(dumps(outputs) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
