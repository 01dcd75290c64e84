"""The shell in a RUN: grammar, expansion and control flow. It knows no program."""
