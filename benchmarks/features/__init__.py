"""Times what the race does not, on large inputs, through this environment's pi."""
