"""The Textual app behind `pi chat`."""
