"""The error for anything that the user must put right before pi can run."""


class ConfigError(Exception):
    """Bad usage or configuration. The text gives the cause and the fix."""
