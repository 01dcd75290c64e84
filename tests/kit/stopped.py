"""stopped.py SIGNAL ARGUMENT...: run the command many times, stopped one write later each time.

Each run starts with the same pins.txt and an empty cache, or with the same $KEPT_FILES and the
given cache. A line of JSON tells what it left.
"""

import itertools
import json
import os
import pkgutil
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

import pinguard
from pinguard.cli.main import main

WRITES = {"execute", "executemany", "commit", "write", "fsync", "chmod", "replace", "unlink"}
WRITERS = ("posix", "sqlite3", "Buffered")


def is_write(function):
    owner = getattr(function, "__self__", None)
    return function.__name__ in WRITES and any(
        name in (getattr(owner, "__name__", None) or str(type(owner))) for name in WRITERS
    )


def run_until(last, how):
    writes = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and is_write(function) and next(writes) == last:
            os.kill(os.getpid(), how)
            time.sleep(0.01)  # Another thread's signal reaches the main one only in its turn.

    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.setprofile(watch)
    sys.setprofile(watch)
    os._exit(main(sys.argv[2:]))


if __name__ == "__main__":
    for module in pkgutil.walk_packages(pinguard.__path__, "pinguard."):
        if module.name.split(".")[1] not in ("__main__", "forge"):
            import_module(module.name)  # Once, for all the runs.
    import_module("httpcore")
    kept = os.environ.get("KEPT_FILES")
    old = {name: Path(name).read_text() for name in (kept or "pins.txt").split()}
    for last in itertools.count():
        if not kept:
            os.environ["PINGUARD_CACHE_DIR"] = f"cache-{last}"
        for name, text in old.items():
            Path(name).write_text(text)
        if not (child := os.fork()):
            run_until(last, int(sys.argv[1]))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        files = {name: Path(name).read_text() for name in old}
        left = {"code": code, "cache": os.environ["PINGUARD_CACHE_DIR"], "files": files}
        print(json.dumps(left), flush=True)
        if code == 0:
            break
