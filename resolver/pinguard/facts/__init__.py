"""What can be read from the files of a distribution, wherever they lie."""
