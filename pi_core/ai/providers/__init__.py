"""One adapter for each API: wire format in, `Reply` calls out."""
