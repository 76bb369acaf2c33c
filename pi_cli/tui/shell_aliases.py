"""Lets a `!` command begin with one of the user's aliases."""

import asyncio
from functools import cache
from pathlib import Path

from pi_core.config.programs import trusted_environment
from pi_core.system.aliases import expand_alias, read_aliases


@cache
def _aliases(cwd: Path) -> dict[str, str]:
    return read_aliases(trusted_environment(cwd))


async def with_alias_expanded(command: str, cwd: Path) -> str:
    """The transcript and the model then see what really ran."""
    return expand_alias(command, await asyncio.to_thread(_aliases, cwd))
