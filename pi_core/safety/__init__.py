"""Permissions, the sandbox, secrets, checkpoints and project trust."""
