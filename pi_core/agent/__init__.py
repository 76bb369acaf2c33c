"""The turn loop: ask the model, run its tool calls, repeat."""
