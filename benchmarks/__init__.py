"""Run from the root of a clone, on Linux: `python -m benchmarks.race` and `python -m benchmarks.features`."""
