"""`pi run`: one prompt, for scripts and pipes."""
