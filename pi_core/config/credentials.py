"""Keys: `auth.json`, and values that name a variable or a command in place of the secret."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pi_core.ai.messages import Json
from pi_core.config.errors import ConfigError
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import config_dir

LONGEST_KEY = 4096
COMMAND_SECONDS = 60  # enough to unlock a password manager
_REFERENCE = r"\$(?:([$!])|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))"


def variables_in(text: str) -> list[str]:
    names = (braced or bare for _, braced, bare in re.findall(_REFERENCE, text)) if "$" in text else ()
    return [] if text.startswith("!") else list(filter(None, names))


def unset_variables(text: str, env: Mapping[str, str] = os.environ) -> list[str]:
    return [name for name in variables_in(text) if not env.get(name)]


def resolve_value(text: str, env: Mapping[str, str] = os.environ) -> str:
    """The output of `!command`; else the text with `$NAME`, `${NAME}`, `$$` and `$!` filled in."""
    if text.startswith("!"):
        with ThreadPoolExecutor(1) as thread:  # this thread may be running an event loop
            return thread.submit(asyncio.run, run_command(text[1:])).result()
    if unset := unset_variables(text, env):
        raise ConfigError(f"The variable {unset[0]} is not set. Set it, or write $$ for a plain $.")
    return re.sub(_REFERENCE, lambda m: m[1] or env[m[2] or m[3]], text) if "$" in text else text


async def run_command(command: str) -> str:
    """The secret that a command prints. Errors name only the program: its arguments may be secret too."""
    quiet = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_shell(
        command, stdin=quiet, stdout=asyncio.subprocess.PIPE, stderr=quiet, start_new_session=True
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), COMMAND_SECONDS)
        problem = f"exited with {process.returncode}" if process.returncode else "printed nothing"
    except TimeoutError:
        output, problem = b"", f"took over {COMMAND_SECONDS} s"
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode or not output.strip():
        program = next((word for word in command.split() if "=" not in word), "")
        raise ConfigError(f"The command `{program}` that supplies a secret {problem}. Try it in a shell.")
    return output.decode(errors="replace").strip()


class KeyFile:
    """`auth.json`. Entries of other kinds, such as OAuth tokens, are kept but not used."""

    def __init__(self) -> None:
        self.path: Path = config_dir() / "auth.json"
        entries = {name: entry for name, entry in read_json(self.path).items() if isinstance(entry, dict)}
        saved = {name: entry for name, entry in entries.items() if entry.get("type") == "api_key"}
        self.keys: dict[str, str] = {name: e["key"] for name, e in saved.items() if _is_text(e.get("key"))}
        self.variables: dict[str, dict[str, str]] = {  # they win over the environment, for their provider
            name: {variable: value for variable, value in entry["env"].items() if _is_text(value)}
            for name, entry in saved.items()
            if isinstance(entry.get("env"), dict)
        }
        self.subscriptions = {name for name, entry in entries.items() if entry.get("type") == "oauth"}
        tokens = (entry.get(name) for entry in entries.values() for name in ("access", "refresh"))
        self.tokens = {token for token in tokens if isinstance(token, str)}

    def save(self, provider: str, key: str) -> None:
        """Store the key so that it reads back as it is, even with a `$` or `!` in it."""
        text = re.sub(r"\$|^!", r"$\g<0>", key)

        def store(data: Json) -> None:
            old = data.get(provider)
            kept = old if isinstance(old, dict) and old.get("type") == "api_key" else {}
            data[provider] = kept | {"type": "api_key", "key": text}

        update_json(self.path, store)
        self.keys[provider] = text

    def remove(self, provider: str) -> bool:
        if provider not in self.keys:
            return False
        update_json(self.path, lambda data: data.pop(provider, None))
        del self.keys[provider]
        return True


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def clean_key(text: str) -> str:
    """A typed or piped key without the blanks, line end or BOM around it."""
    key = text.lstrip("\ufeff").strip()
    if len(key) > LONGEST_KEY or not re.fullmatch(r"[!-~]+", key):
        raise ConfigError("That is not a key: a key is one word of plain ASCII. Copy it again.")
    return key
