"""What the files, folders and requirements on a command line install."""
