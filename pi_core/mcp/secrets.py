"""The secrets in a server's settings."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import quote, unquote

from pi_core.ai.redaction import SHORTEST_SECRET, is_placeholder, redact
from pi_core.config.secret_values import is_secret_header, variables_in
from pi_core.mcp.settings import McpServerSettings
from pi_core.safety.secrets.recognition import looks_random, secrets_in


def secrets_of(written: McpServerSettings, filled: McpServerSettings) -> set[str]:
    """The values that are named like secrets, or that a command supplied; also as a URL spells them."""
    texts = [written.url or "", *written.args, *written.env.values(), *written.headers.values()]
    named = [(name, os.environ.get(name, "")) for text in texts for name in variables_in(text)]
    named += [(name, filled.env.get(name, "")) for name in written.env]
    found = {secret.value for name, value in named for secret in secrets_in(name, value)}
    found |= {filled.env.get(name, "") for name, text in written.env.items() if text.startswith("!")}
    found |= {*_in_headers(written, filled), *_in_target(filled), filled.oauth.client_secret or ""}
    found = {secret for secret in found if len(secret) >= SHORTEST_SECRET}
    spellings = {spelling for secret in found for spelling in (unquote(secret), quote(secret, safe=""))}
    return found | {spelling for spelling in spellings if len(spelling) >= SHORTEST_SECRET}


def shown_target(written: McpServerSettings) -> str:
    """The address or the command line, with the names of its variables but without its secrets."""
    target = (written.url or "") if written.is_remote else " ".join([written.command or "", *written.args])
    return redact(target, _in_target(written))


def _in_headers(written: McpServerSettings, filled: McpServerSettings) -> Iterator[str]:
    plain = {name.lower() for name, text in written.headers.items() if not text.startswith("!")}
    for name, value in filled.headers.items():
        if name == "cookie":
            cookies = (pair.partition("=")[2].strip(' "') for pair in value.split(";"))
            yield from (cookie for cookie in cookies if not is_placeholder(cookie))
        if is_secret_header(name) or name not in plain:
            yield value.rpartition(" ")[2]
        yield from (secret.value for secret in secrets_in(name, value))


def _in_target(settings: McpServerSettings) -> Iterator[str]:
    named = [("", text) for text in (settings.url or "", *settings.args)]
    named += [(arg.partition("=")[0], arg.partition("=")[2]) for arg in settings.args]
    named += [
        (flag, value)
        for flag, value in pairwise(settings.args)
        if re.fullmatch(r"--[\w-]+", flag) and not value.startswith("-")
    ]
    yield from (secret.value for name, value in named for secret in secrets_in(name, value))
    # Some hosts give each account an address that is its key.
    yield from filter(looks_random, re.split(r"[/?&=#]", settings.url or "")[3:])
