"""Gathers a session's state from its parts."""

from pi_core.session.parts import SessionParts
from pi_core.session.state import JobStatus, SessionState


def state_of(parts: SessionParts) -> SessionState:
    configuration = parts.setup.configuration
    return SessionState(
        name=parts.conversation.name,
        model=parts.choice.model,
        model_problem=parts.choice.problem,
        thinking=parts.choice.thinking,
        mode=parts.guard.mode,
        working_mode=parts.guard.state.working_mode,
        protection=parts.guard.label,
        added_folders=list(parts.options.add_dirs),
        settings=parts.setup.settings,
        settings_sources=configuration.sources,
        config_folders=configuration.folders,
        loaded=parts.setup.loaded,
        tools=list(parts.tools.offered),
        statuses=parts.setup.extensions.statuses,
        untrusted_files=configuration.untrusted,
        asks_for_trust=configuration.asks_for_trust,
        jobs=list(map(JobStatus.of, parts.tools.built_in.jobs.all())),
        runs_command=bool(parts.tools.built_in.jobs.foreground()),
        running_subagents=parts.subagents.running,
        subagents=lambda: parts.subagents.all(
            parts.conversation, parts.options.cwd, configuration.sessions_folder
        ),
        mcp_servers=parts.setup.mcp.statuses(),
    )
