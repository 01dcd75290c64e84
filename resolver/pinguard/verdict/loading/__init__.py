"""A model of ld.so: which files of a package would load, and why the others would not."""
