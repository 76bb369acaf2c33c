"""What signing in to a provider and to an MCP server share."""
