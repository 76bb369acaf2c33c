"""What is left on the terminal when pi ends: what changed, what it took, and how to go on."""

import shlex

from pi_cli.render.changes import Changes
from pi_cli.render.plain import clean, one_line
from pi_cli.worktree import worktree_name
from pi_core.agent.job_end import SHOWN_COMMAND
from pi_core.log.store import sessions_dir, short_id
from pi_core.session.session import Session


def exit_lines(session: Session, changes: Changes | None = None) -> list[str]:
    """None for a session in which nothing happened."""
    totals, log = session.totals, session.log
    count = f"{totals.tokens / 1000:,.0f}k" if totals.tokens >= 1000 else str(totals.tokens)
    facts = changes.summary() if changes else "", f"{count} tokens" if totals.tokens else "", cost_of(session)
    lines = [" · ".join(filter(None, facts))]
    lines += stopped_jobs(session)
    if log.path and log.saved:
        is_listed = log.path.parent == sessions_dir(session.cwd)
        reference = short_id(session.id) if is_listed else str(log.path)
        place = f"--worktree {shlex.quote(name)} " if (name := worktree_name(session.cwd)) else ""
        lines.append(f"Resume: pi chat {place}--session {shlex.quote(reference)}")
    return [clean(line) for line in lines if line]


def stopped_jobs(session: Session) -> list[str]:
    """Those that closing the session has stopped."""
    jobs = (job for job in session.state.jobs if job.was_cut_off)
    return [f"Stopped job {job.id}: {one_line(session.mask(job.command)[:SHOWN_COMMAND])}" for job in jobs]


def cost_of(session: Session) -> str:
    """Such as `$0.04`, with a plus sign if some price is unknown; empty if nothing has been spent."""
    totals = session.totals
    if not totals.cost:
        return "" if totals.cost_known else "cost unknown"
    return f"${totals.cost:.{2 if totals.cost >= 0.01 else 4}f}{'' if totals.cost_known else '+'}"
