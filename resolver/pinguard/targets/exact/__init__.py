"""Read a target from a tree: its system, toolkits, Pythons and installed packages."""
