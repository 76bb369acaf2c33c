"""The session file: its entries, their tree, and the model's context that is derived from them."""
