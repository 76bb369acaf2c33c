"""Model Context Protocol servers and their tools."""
