"""The program's entry. It imports nothing before Ctrl-C is caught."""

import sys


def start() -> int:
    try:
        from pinguard.cli.stored_result import run_or_repeat

        return run_or_repeat(_run)
    except KeyboardInterrupt:
        return 130


def _run() -> int:
    from pinguard.cli.main import main

    return main()


if __name__ == "__main__":
    sys.exit(start())
