"""Telling secrets from ordinary values, and keeping them from commands and from the model."""
