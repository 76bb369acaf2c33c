"""Replacing the old part of a conversation with a summary."""
