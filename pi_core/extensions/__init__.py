"""Python extensions."""
