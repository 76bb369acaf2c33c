"""The policies that watch a run, one module each. `session/turn_hooks.py` lists them."""
