"""`git clone`, and the commands that change what a clone holds."""

import re
from dataclasses import replace

from pinguard.dockerfile.commands.edits import apply_patches
from pinguard.dockerfile.commands.settings import without_unknown_login
from pinguard.dockerfile.paths import url_name
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import QUIET, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import Hosted, Opaque


def _git(call: Call) -> CommandResult:
    head = call.parse(leading=True)
    command, *words = head.operands or [Text()]
    call = replace(call, cwd=call.path(head.last("C") or "."))
    arguments = parse(words, "git")
    if command.value in ("apply", "am"):
        return apply_patches(call, parse(words, "patch").names or ["-"], strip=1)
    if command.value == "clone" and (names := arguments.names):
        path = call.path(names[1] if names[1:] else url_name(names[0]).removesuffix(".git"))
        ref = arguments.last("branch") or arguments.last("revision")
        url = without_unknown_login(names[0])
        call.tree.clone(path, url, ref)
        if isinstance(call.tree.get(path), Opaque):
            _take_working_copy(call, path, url)
        return QUIET
    if (clone := call.tree.clone_around(call.cwd)) and "--" not in call.values:
        _move(call, *clone, command.value, arguments)
    return call.assumed_success()


def _take_working_copy(call: Call, path: str, url: str) -> None:
    """Many a Dockerfile clones its own repository, whose files are at hand without a network."""
    if top := call.tree.context.checkout_of(url):
        call.tree.context.checkouts.add(top)
        call.tree.put(path, Hosted((top,)))
        call.unchecked(f"{url} was not fetched, so the working copy is judged in its place")


def _move(call: Call, path: str, url: str, command: str, arguments: Arguments) -> None:
    names = arguments.names
    if command in ("merge", "cherry-pick", "revert", "rebase") or (command == "pull" and names[1:]):
        ref = None
    elif command in ("checkout", "switch") or (command == "reset" and arguments.has("hard")):
        if not names or names[0] in (".", "HEAD"):
            return
        ref = re.sub("^origin/", "", names[0])
    else:
        return
    if ref in (None, "FETCH_HEAD") or call.shell.uncertain:
        call.tree.put(path, Opaque(f"in a clone of {url}, which `git {command}` changes"))
    else:
        call.tree.clone(path, url, ref)


HANDLERS: dict[str, Handler] = {"git": _git}
