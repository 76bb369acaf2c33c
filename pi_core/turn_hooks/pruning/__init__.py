"""Replacing old calls and results with one line each."""
