"""`auth.json`, and keys as people type them."""

import re
from pathlib import Path

from msgspec import Struct

from pi_core.ai.messages import Json
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import config_dir
from pi_core.config.secret_values import as_literal
from pi_core.errors import UsageError

LONGEST_KEY = 4096


class SavedKey(Struct):
    path: Path
    check_problem: str | None  # why the provider could not confirm the key, if so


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
        text = as_literal(key)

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
        raise UsageError("That is not a key: a key is one word of plain ASCII. Copy it again.")
    return key
