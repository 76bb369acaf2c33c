"""Python extensions and MCP servers."""
