"""Turns messages and events into styled rows. Needs Rich, but no Textual."""
