"""One module for each format of lock file."""
