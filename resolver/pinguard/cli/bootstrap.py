"""The `__main__.py` of the bundle. Even a Python that is too old must parse it, to say so."""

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
    # The bundle is first on the path, but a .pth file may have imported the image's own copy.
    for name in list(sys.modules):
        if name.partition(".")[0] in CARRIED:
            del sys.modules[name]
    from pinguard.cli.bundled import main

    return main()


if __name__ == "__main__":
    sys.exit(_start())
