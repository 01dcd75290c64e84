"""The `__main__.py` of the bundle. Old Pythons must be able to parse it, to print the error."""

import os
import sys

OLDEST_PYTHON = (3, 10)
CARRIED = ("pinguard", "packaging", "elftools", "tomli")


def _start():  # type: () -> int
    sys.dont_write_bytecode = True
    if sys.version_info < OLDEST_PYTHON:
        sys.stderr.write(
            "error: pinguard.pyz needs Python 3.10 or newer, not " + sys.version.split()[0] + "\n"
            " hint: run it with a newer one, and add --python " + sys.executable + "\n"
        )
        return 2
    if any(name in sys.modules for name in CARRIED):
        # A .pth file has imported the image's own copy, so start again without .pth files. The
        # packages to check are found from sys.executable and the environment, which stay the same.
        os.execl(sys.executable, sys.executable, "-BS", os.path.dirname(__file__), *sys.argv[1:])
    try:
        from pinguard.cli.bundled import main

        return main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(_start())
