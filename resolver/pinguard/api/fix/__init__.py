"""`pinguard fix`: from failures to checked edits of the user's own files."""
