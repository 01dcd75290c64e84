"""What each program that matters would do to the image, one family of programs a module."""
