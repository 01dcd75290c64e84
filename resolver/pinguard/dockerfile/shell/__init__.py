"""The shell in a RUN: its grammar, its expansions and its control flow."""
