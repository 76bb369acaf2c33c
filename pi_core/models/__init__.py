"""The catalogue: providers, model families, prices, local servers and keys."""
