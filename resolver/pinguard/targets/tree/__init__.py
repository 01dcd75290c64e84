"""One view of an image's files, whether they lie in a folder or in memory."""
