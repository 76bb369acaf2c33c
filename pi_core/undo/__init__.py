"""Snapshots of the project, the journal of what each prompt changed, and restoring."""
