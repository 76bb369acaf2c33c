"""Lets the model record decisions in the session. /decisions shows them; /write-up asks for a document."""

from pi_core import Extension


def setup(pi: Extension) -> None:
    @pi.tool
    def record_decision(decision: str, reason: str) -> str:
        """Record a design decision that the user should know about."""
        pi.store("decision", f"{decision} ({reason})")
        return "Recorded."

    @pi.command
    def decisions(_: str) -> None:
        """Show the decisions so far."""
        pi.notify("\n".join(pi.stored("decision")) or "No decisions yet.")

    @pi.command
    def write_up(path: str) -> str:
        """Have the decisions written to a file."""
        return f"Write these decisions up in {path or 'DECISIONS.md'}:\n" + "\n".join(pi.stored("decision"))
