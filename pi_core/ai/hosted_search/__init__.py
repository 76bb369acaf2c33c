"""Web search that a provider runs itself."""
