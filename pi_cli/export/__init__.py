"""A conversation as a file to read or share."""
