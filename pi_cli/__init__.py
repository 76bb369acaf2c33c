"""The front ends: commands, one-shot output, the chat app and ACP."""
