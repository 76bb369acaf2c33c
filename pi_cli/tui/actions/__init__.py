"""All that a key or a slash command can do. `table` lists it, and each action works through `Ui`."""
