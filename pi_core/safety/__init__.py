"""The permission decision, secrets and project trust."""
