"""What a conda environment holds: its channels, its solve, and the files of its packages."""
