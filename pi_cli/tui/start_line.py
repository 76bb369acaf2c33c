"""What the start screen says of the files that have loaded."""

from pathlib import Path

from pi_cli.render.plain import counted, one_line
from pi_cli.tui.lines import short_path
from pi_core.session.state import SessionState

MAX_NAMED = 3


def loaded_line(state: SessionState, cwd: Path) -> str:
    """Such as `AGENTS.md · 3 skills · 1 MCP server`; empty if there is nothing to say."""
    loaded = state.loaded
    names = [
        str(path.relative_to(cwd)) if path.is_relative_to(cwd) else short_path(path)
        for path in loaded.instructions
    ]
    counts = {
        "skill": len(loaded.skills),
        "template": len(loaded.templates),
        "rule": len(loaded.rules),
        "extension": len(loaded.extensions),
        "MCP server": sum(server.state != "disabled" for server in state.mcp_servers),
    }
    parts = [", ".join(names) if len(names) <= MAX_NAMED else counted(len(names), "instruction file")]
    parts += [counted(count, noun) for noun, count in counts.items() if count]
    if state.untrusted_files and not state.asks_for_trust:
        parts.append(f"{counted(len(state.untrusted_files), 'untrusted file')} left out")
    return one_line(" · ".join(filter(None, parts)))
