"""What each command does. `pi_cli.app` declares their options."""
