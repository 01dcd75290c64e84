"""Container images as they are stored: in a registry or in an archive."""
