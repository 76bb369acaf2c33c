"""The facade that front ends hold, and the wiring behind it."""
