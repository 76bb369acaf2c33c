"""Which of pi's environment variables a tool's processes are given."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from pi_core.safety.rules import PermissionRule
from pi_core.safety.secrets.recognition import URL_CREDENTIALS, is_loopback, is_url, secrets_in

WITHHELD = "PI_WITHHELD"  # it names the others, so that a model which looks for one learns why it is missing
# Without these a toolchain would not fail, but go round the proxy or fetch from another registry.
_DOWNLOAD_SETTINGS = (
    r"(?i)\w*_proxy|(pip|uv|poetry|conda|npm_config|yarn|cargo)_\w*(index|url|registry|links)|goproxy"
)
_NEVER_SECRET = r"PWD|OLDPWD|GIT_CONFIG_KEY_\d+|GPG_KEY|STARSHIP_SESSION_KEY|PI_SESSION_(ID|FILE)"


@lru_cache(1024)  # asked of the whole environment for each command
def is_secret_variable(name: str, value: str) -> bool:
    if re.fullmatch(_NEVER_SECRET, name) or not any(secrets_in(name, value)):
        return False
    if "://" in value and re.fullmatch(_DOWNLOAD_SETTINGS, name):
        return False
    return not all(map(is_loopback, re.split(r"[\s,]+", value) if is_url(value) else [value]))


class ProviderKeys(Struct):
    """Asked each time, since a login or a reload changes them."""

    values: Callable[[], set[str]]
    variables: Callable[[], set[str]]


class VariableFilter(Struct):
    keys: ProviderKeys
    passed: Sequence[str]  # by the user's settings
    denied: Sequence[PermissionRule]
    passes_secrets: bool

    def withheld(self, env: Mapping[str, str]) -> list[str]:
        """Those that a command gets only by asking."""
        return self._secret_names(self._obtainable(env))

    def apply(self, env: Mapping[str, str], granted: Container[str] = ()) -> dict[str, str]:
        """A URL stays, less its password: without it, a program would quietly use its default server."""
        kept = self._obtainable(env)
        if names := [name for name in self._secret_names(kept) if name not in granted]:
            kept[WITHHELD] = " ".join(names)
        for name in names:
            anonymous = re.sub(URL_CREDENTIALS, r"://\g<host>", kept.pop(name))
            if is_url(anonymous) and not any(secrets_in(name, anonymous)):
                kept[name] = anonymous
        return kept

    def _secret_names(self, env: Mapping[str, str]) -> list[str]:
        if self.passes_secrets:
            return []
        return sorted(name for name in env if name not in self.passed and is_secret_variable(name, env[name]))

    def _obtainable(self, env: Mapping[str, str]) -> dict[str, str]:
        """Provider keys go by value too, since a key's `!command` may have read it from any variable."""
        values, variables = self.keys.values(), self.keys.variables()
        return {
            name: value
            for name, value in env.items()
            if (name in self.passed or not (name in variables or value in values))
            and not any(rule.matches_name(name) for rule in self.denied)
        }
