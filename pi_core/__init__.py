"""The engine behind pi, and its Python API."""

__version__ = "0.1.0"
