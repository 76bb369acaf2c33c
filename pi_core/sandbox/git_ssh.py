"""Runs `ssh` for a sandboxed git, with the user's keys and settings, and only for git's own services."""

import asyncio
import re
import shlex
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path

import msgspec

from pi_core.config.programs import find_program, trusted_environment
from pi_core.sandbox.git_ssh_client import EXIT, FAILED, FRAME, STDERR, STDOUT
from pi_core.sandbox.terms import Gate
from pi_core.sandbox.upstream import CHUNK_BYTES, copy

# The last argument goes to a shell on the server, so nothing in it may mean anything to one.
_REQUEST = r"""(?x)
    (?:-o\0SendEnv=GIT_PROTOCOL\0 | -[46]\0 | -p\0\d+\0 | --\0 | -oControl\w+=[^\0]*\0)*
    (?P<destination>(?:\w[\w.-]*@)?(?P<host>\w[\w.:-]*))\0
    (?P<command>
        git-(?P<service>upload-pack|receive-pack|lfs-authenticate)
        \ (?P<quote>'?)(?P<path>[\w/~.][\w/~.+@%\ -]*?)(?P=quote)(?P<direction>\ upload|\ download)?
    )
"""


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, gate: Gate, cwd: str) -> None:
    protocol, *arguments = msgspec.json.decode(await reader.readline(), type=list[str])
    request = re.fullmatch(_REQUEST, "\0".join(arguments))
    pushes = request is not None and (
        request["service"] == "receive-pack" or request["direction"] == " upload"
    )
    if not (request and await gate.admits_git(request["host"].lower(), request["path"], pushes)):
        complaint = b"pi's sandbox refused this use of SSH.\n"
        writer.write(FRAME.pack(STDERR, len(complaint)) + complaint + FRAME.pack(EXIT, FAILED))
        return
    env = trusted_environment(Path(cwd)) | {"GIT_PROTOCOL": protocol if protocol == "version=2" else ""}
    options = ["-o", "SendEnv=GIT_PROTOCOL", "-o", "BatchMode=yes"]
    options += arguments[arguments.index("-p") :][:2] if "-p" in arguments else []
    words = shlex.join([*options, request["destination"], request["command"]])
    line = f"{await _ssh_command(cwd, env)} {words}"
    ssh = await asyncio.create_subprocess_shell(
        line, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd="/", env=env, start_new_session=True
    )
    assert ssh.stdin and ssh.stdout and ssh.stderr
    sending = asyncio.create_task(copy(reader, ssh.stdin))
    try:
        await asyncio.gather(_relay(ssh.stdout, STDOUT, writer), _relay(ssh.stderr, STDERR, writer))
        writer.write(FRAME.pack(EXIT, await ssh.wait() & FAILED))
    finally:
        sending.cancel()
        with suppress(ProcessLookupError):
            ssh.kill()


async def _ssh_command(cwd: str, env: dict[str, str]) -> str:
    """As git would choose it. Commands cannot set `core.sshCommand`."""
    if command := env.get("GIT_SSH_COMMAND"):
        return command
    git = find_program("git", Path(cwd)) or "false"
    query = await asyncio.create_subprocess_exec(
        git, "config", "core.sshCommand", stdout=PIPE, stderr=PIPE, cwd=cwd, env=env
    )
    return (await query.communicate())[0].decode().strip() or shlex.quote(env.get("GIT_SSH") or "ssh")


async def _relay(source: asyncio.StreamReader, channel: int, writer: asyncio.StreamWriter) -> None:
    while chunk := await source.read(CHUNK_BYTES):
        writer.write(FRAME.pack(channel, len(chunk)) + chunk)
        await writer.drain()
