"""Signing in to a provider from the browser."""
