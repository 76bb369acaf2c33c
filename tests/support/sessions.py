"""Small helpers for tests that drive a session or the `pi` command."""

import asyncio
import json
import subprocess

import msgspec

from pi_core.ai.messages import ToolResultMessage
from tests.support.terminal import PI


async def until(condition, timeout=20):
    async with asyncio.timeout(timeout):
        while not condition():
            await asyncio.sleep(0.005)


def seen(session, kind):
    return [event for event in session.events if isinstance(event, kind)]


def results(session):
    return [message for message in session.messages() if isinstance(message, ToolResultMessage)]


def as_text(messages):
    """Messages as one string to search in."""
    return msgspec.json.encode(messages).decode()


def records(text):
    return [json.loads(line) for line in text.split("\n") if line]


def session_files(config):
    return sorted((config / "sessions").glob("*/*.jsonl"))


def pi(*args, stdin="", **options):
    return subprocess.run([*PI, *args], input=stdin, capture_output=True, text=True, timeout=60, **options)


def start_pi(*args, **options):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*PI, *args], **{"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe, **options}
    )
