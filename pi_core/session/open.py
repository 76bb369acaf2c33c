"""`open_session`: finds the log, loads the configuration and chooses the model."""

import errno
from pathlib import Path

from msgspec import structs

from pi_core.ai.model import THINKING_LEVELS, Model
from pi_core.errors import ConfigError
from pi_core.log.file import SessionLog
from pi_core.log.store import find_session, latest_session, sessions_dir
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session

__all__ = ["SessionOptions", "open_session"]


def open_session(options: SessionOptions | None = None) -> Session:
    """Raises `ConfigError` for bad options or files. With no usable model, `Session.model` is `None`."""
    options = options or SessionOptions()
    options = structs.replace(options, cwd=Path(options.cwd).resolve())
    if not options.cwd.is_dir():
        raise ConfigError(f"There is no folder {options.cwd} to work in.")
    warnings: list[str] = []
    log = _open_log(options, warnings)
    try:
        session = Session(options, log)
        _choose_model(session)
        _check_options(session)
    except ConfigError:
        log.close()
        raise
    session.warnings = warnings + session.setup.warnings
    return session


def _open_log(options: SessionOptions, warnings: list[str]) -> SessionLog:
    cwd = options.cwd
    folder = sessions_dir(cwd) if options.save else None
    path = None
    if options.session is not None:
        path = find_session(str(options.session), cwd)
    elif options.resume or options.fork:
        path = latest_session(cwd)
    if path is None:
        return SessionLog.create(cwd, folder)
    try:
        log = None if options.fork or not options.save else _resume(path, warnings)
        log = log or SessionLog.fork(path, cwd, folder)
    except OSError as error:
        raise ConfigError(f"Cannot open the session {path}: {error.strerror}.") from None
    if log.damaged:
        warnings.append(f"Skipped {log.damaged} damaged line(s) of {path}. The rest has loaded.")
    return log


def _resume(path: Path, warnings: list[str]) -> SessionLog | None:
    try:
        return SessionLog.resume(path)
    except OSError as error:
        if error.errno not in (errno.EWOULDBLOCK, errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        cause = "open in another pi" if error.errno == errno.EWOULDBLOCK else "read-only"
        warnings.append(f"That session is {cause}, so this one continues in a copy.")
        return None


def _choose_model(session: Session) -> None:
    options, settings, used = session.options, session.settings, session.conversation.model_used
    logged = next((level for level in THINKING_LEVELS if level == session.conversation.thinking_used), None)
    model, level = options.model, None
    if isinstance(model, str):
        model, level = session.registry.resolve(model)
    session.set_thinking(options.thinking or level or logged or settings.default_thinking_level)
    try:
        session.set_model(model or _usual_model(session))
    except ConfigError as error:
        gone = used and f"This session used {'/'.join(used)}. Choose another model with --model or /model. "
        session.model_problem = f"{gone or ''}{error}"


def _usual_model(session: Session) -> Model:
    if used := session.conversation.model_used:
        return session.registry.get(*used)
    return session.registry.default(session.settings.default_provider, session.settings.default_model)


def _check_options(session: Session) -> None:
    options, known = session.options, session.all_tools
    for name in options.tools or ():
        if name not in known and not name.startswith("mcp__"):  # a server's tools arrive later
            raise ConfigError(f"There is no tool {name!r}. Choose from: {', '.join(known)}.")
    if options.max_cost is not None and session.model and session.model.price is None:
        raise ConfigError(
            f"The price of {session.model.name} is unknown, so a cost limit cannot be kept. "
            "Give it a `cost` in models.json, or use --max-turns."
        )
