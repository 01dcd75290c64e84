"""The real command, under a cap on its memory and on its processor time."""

import subprocess
import sys

MEGABYTES = 512
SECONDS = 30


def capped(*command):
    """Past the first cap an allocation fails; past the second the process is killed."""
    limits = f'ulimit -d {MEGABYTES << 10} && ulimit -t {SECONDS} && exec "$@"'
    done = subprocess.run(
        ["sh", "-c", limits, "sh", *map(str, command)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return done.returncode, done.stdout


def pinguard(*arguments):
    return capped(sys.executable, "-m", "pinguard", *arguments)
