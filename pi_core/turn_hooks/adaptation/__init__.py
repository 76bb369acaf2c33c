"""Sends requests differently when a server refuses something that pi can do another way."""
