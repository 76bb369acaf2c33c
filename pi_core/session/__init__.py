"""A conversation on disk, and everything that keeps it going."""
