"""A wheel as a zip file, read in part."""
