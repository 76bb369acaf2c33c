"""What a tool's processes may touch."""
