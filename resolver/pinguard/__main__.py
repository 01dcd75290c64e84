"""The program's entry. It imports nothing before Ctrl-C is caught."""

import sys


def start() -> int:
    try:
        from pinguard.cli.main import main

        return main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(start())
