"""Print the last result of a command again, if nothing that it read has changed.

This is the whole of such a run, so it imports little.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from pinguard.cache_location import RESULT, cache_location
from pinguard.recording import Recording, stamp

_OF_THE_COMMIT = ("GIT_AUTHOR_DATE", "GIT_INDEX_FILE")
"""git gives the hooks of each commit new values."""


def run_or_repeat(run: Callable[[], int]) -> int:
    """Only under --max-age, with which the user says how old an answer may be."""
    has_age = any(word.partition("=")[0] == "--max-age" for word in sys.argv)
    if not (os.name == "posix" and has_age and sys.argv[1] in ("check", "pin")):
        return run()
    for name in _OF_THE_COMMIT if "PRE_COMMIT" in os.environ else ():
        os.environ.pop(name, None)  # They are no input if the run cannot see them.
    try:
        command, process = (os.getcwd(), sys.argv), _process()
        # Three digits bound the number of files.
        path = os.path.join(cache_location(), RESULT.format(_digest(command)[:3]))
    except (OSError, AttributeError):  # The working folder is gone, or a stream is closed.
        return run()
    key = _digest(command, process)
    with suppress(OSError, ValueError, TypeError, RecursionError):
        if (code := _repeat(path, key)) is not None:
            return code
    recording = Recording()
    code = run()
    if (expires := recording.finish()) and code in (0, 1) and os.path.isabs(path):
        _store(path, key, recording, expires, code)
    return code


def _process() -> object:
    streams = [(each.isatty(), each.encoding) for each in (sys.stdout, sys.stderr)]
    python = sys.executable, sys.version, sys.path, tuple(sys.flags), os.uname().machine
    return sorted(os.environ.items()), os.geteuid(), os.getegid(), os.getgroups(), streams, python


def _digest(*values: object) -> str:
    return sha256(json.dumps(values).encode()).hexdigest()


def _repeat(path: str, key: str) -> int | None:
    with open(path, "rb") as file:
        stored_key, result, digest = json.load(file)
    started, expires, paths, output, code = result
    if stored_key != key or not started <= time.time() < expires:
        return None
    if digest != _digest(result, [stamp(*each) for each in paths]):
        return None
    for name, text in output:
        print(text, end="", file=getattr(sys, name), flush=True)
    return int(code)


def _store(path: str, key: str, recording: Recording, expires: float, code: int) -> None:
    from pathlib import Path

    from pinguard.atomic import write_atomically
    from pinguard.model.errors import PinguardError

    stamps = dict(recording.stamps)
    result = recording.started, expires, list(stamps), recording.output, code
    content = json.dumps([key, result, _digest(result, list(stamps.values()))])
    with suppress(PinguardError):
        write_atomically(Path(path), content.encode(), mode=0o600)
