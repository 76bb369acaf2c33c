"""`auth.json`, and keys as people type them."""

import re
from pathlib import Path

from msgspec import Struct, to_builtins

from pi_core.ai.messages import Json
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import config_dir
from pi_core.config.secret_values import as_literal
from pi_core.errors import UsageError
from pi_core.models.sign_in.offers import SIGN_INS
from pi_core.models.sign_in.saved import PlanTokens, usable_tokens

LONGEST_KEY = 4096


class SavedKey(Struct):
    path: Path
    check_problem: str | None  # why the provider could not confirm the key, if so


class KeyFile:
    """`auth.json`. Entries of other kinds, such as another program's sign-ins, are kept but not used."""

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
        self.plans: dict[str, PlanTokens] = {}  # of these, `keys` holds the access token
        self.subscriptions: set[str] = set()  # the sign-ins that pi may not use
        for name, entry in entries.items():
            if entry.get("type") == "oauth":
                self._read_sign_in(name, entry)
        tokens = (entry.get(name) for entry in entries.values() for name in ("access", "refresh"))
        self.tokens = {token for token in tokens if isinstance(token, str)}

    def save(self, provider: str, key: str) -> None:
        text = as_literal(key)

        def store(data: Json) -> None:
            old = data.get(provider)
            kept = old if isinstance(old, dict) and old.get("type") == "api_key" else {}
            data[provider] = kept | {"type": "api_key", "key": text}

        update_json(self.path, store)
        self._forget(provider)
        self.keys[provider] = text

    def save_plan(self, provider: str, tokens: PlanTokens, replacing: PlanTokens | None = None) -> None:
        """With `replacing`, the file is left alone if a login or a logout has changed it meanwhile."""

        def store(data: Json) -> None:
            old = data.get(provider)
            if not replacing or (isinstance(old, dict) and old.get("refresh") == replacing.refresh):
                data[provider] = {"type": "oauth", **to_builtins(tokens)}

        update_json(self.path, store)
        self.use_plan(provider, tokens)

    def use_plan(self, provider: str, tokens: PlanTokens) -> None:
        self._forget(provider)
        self.plans[provider], self.keys[provider] = tokens, as_literal(tokens.access)
        self.tokens = self.tokens | {tokens.access, tokens.refresh}

    def remove(self, provider: str) -> bool:
        if provider not in self.keys and provider not in self.subscriptions:
            return False
        update_json(self.path, lambda data: data.pop(provider, None))
        self._forget(provider)
        return True

    def _forget(self, provider: str) -> None:
        self.keys.pop(provider, None)
        self.plans.pop(provider, None)
        self.subscriptions.discard(provider)

    def _read_sign_in(self, provider: str, entry: Json) -> None:
        if tokens := usable_tokens(provider, entry):
            self.plans[provider], self.keys[provider] = tokens, as_literal(tokens.access)
        elif entry.get("refresh") == "" and provider in SIGN_INS and _is_text(entry.get("access")):
            self.keys[provider] = as_literal(entry["access"])  # how upstream saves OpenRouter's ordinary key
        else:
            self.subscriptions.add(provider)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def clean_key(text: str) -> str:
    """A typed or piped key without the blanks, line end or BOM around it."""
    key = text.lstrip("\ufeff").strip()
    if len(key) > LONGEST_KEY or not re.fullmatch(r"[!-~]+", key):
        raise UsageError("That is not a key: a key is one word of plain ASCII. Copy it again.")
    return key
