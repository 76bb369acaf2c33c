"""One module for each wire format, and the HTTP steps that they share with programs' own adapters."""
