"""The view of changes that `/diff` opens."""
