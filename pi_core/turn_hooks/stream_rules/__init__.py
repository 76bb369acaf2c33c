"""Rules that cost no context until a reply breaks them."""
