"""Slash commands. Each takes the chat and the rest of its line; `table` lists them."""
