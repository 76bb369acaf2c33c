"""Which key and headers each provider has."""

import os
import re
from collections import ChainMap
from collections.abc import Mapping

from pi_core.ai.errors import ProviderError
from pi_core.config.secret_values import as_literal, resolve_value, run_command, unset_variables, variables_in
from pi_core.errors import ConfigError
from pi_core.models.key_file import KeyFile
from pi_core.models.models_file import ProviderEntry
from pi_core.models.providers import Provider

SHORTEST_SECRET = 12  # shorter keys are placeholders such as "ollama", and masking them would garble text


class Keyring:
    """A key is one `given` for this process, else from `auth.json`, `models.json` or the variables."""

    def __init__(
        self,
        providers: dict[str, Provider],
        entries: dict[str, ProviderEntry],
        outputs: dict[str, str],
        given: Mapping[str, str],
    ) -> None:
        self.file = KeyFile()
        self._providers = providers
        self._entries = entries
        self._given = given
        self._outputs = outputs  # the latest of each command

    def source(self, provider: str) -> str | None:
        """The key as it is written down; finding it runs no command."""
        env = self._env(provider)
        return next((text for text in self._candidates(provider) if not unset_variables(text, env)), None)

    def advice(self, provider: str) -> str:
        env = self._env(provider)
        wanted = [name for text in self._candidates(provider) for name in unset_variables(text, env)]
        variable = f"Set {wanted[0]}, or run" if wanted else "Run"
        unusable = ", and pi cannot use its OAuth login" if provider in self.file.subscriptions else ""
        return f"{self._providers[provider].name} has no key{unusable}. {variable} `pi login {provider}`."

    async def key(self, provider: str, required: bool) -> str:
        source = self.source(provider)
        if required and not source:
            raise ProviderError(self.advice(provider), "auth")
        return await self._resolve(provider, source or "", once=provider in self.file.keys)

    async def renew(self, provider: str) -> bool:
        """Run a saved key's command again, which is otherwise run once. False if the key has no command."""
        source = self.file.keys.get(provider, "")
        return source.startswith("!") and bool(await self._resolve(provider, source, once=False))

    def wants_bearer(self, provider: str) -> bool:
        return self._entries[provider].auth_header

    async def headers(self, provider: str, model_headers: dict[str, str]) -> dict[str, str]:
        variables, env = self._providers[provider].header_variables, self._env(provider)
        usual = {name: f"${variable}" for name, variable in variables.items() if env.get(variable)}
        written = usual | self._entries[provider].headers | model_headers
        return {name: await self._resolve(provider, text, once=False) for name, text in written.items()}

    def secrets(self) -> set[str]:
        values = {*self._outputs.values(), *self.file.tokens, *self._given.values()}
        variables = self.variables()
        plain = [text for text in self._written() if not text.startswith("!")]
        for env in (os.environ, *map(self._env, self.file.variables)):
            values |= {env.get(name, "") for name in variables}
            values |= {resolve_value(text, env) for text in plain if not unset_variables(text, env)}
        words = {value.strip().rpartition(" ")[2] for value in values}
        return {word for word in words if len(word) >= SHORTEST_SECRET}

    def variables(self) -> set[str]:
        usual = {name for provider in self._providers.values() for name in provider.key_variables}
        return usual | {name for text in self._written() for name in variables_in(text)}

    def _env(self, provider: str) -> Mapping[str, str]:
        return ChainMap(self.file.variables.get(provider, {}), os.environ)

    def _candidates(self, provider: str) -> list[str]:
        variables = (f"${name}" for name in self._providers[provider].key_variables)
        given = as_literal(self._given.get(provider, ""))
        written = self.file.keys.get(provider), self._entries[provider].api_key
        return list(filter(None, (given, *written, *variables)))

    def _written(self) -> list[str]:
        """Every key in the two files, and every header that is named like one."""
        entries = self._entries.values()
        models = [model for entry in entries for model in (*entry.models, *entry.model_overrides.values())]
        tables = [entry.headers for entry in entries] + [model.headers for model in models]
        headers = [pair for table in tables for pair in table.items()]
        named = [text for name, text in headers if re.search(r"(?i)auth|key|token|secret|cookie", name)]
        return [*self.file.keys.values(), *(entry.api_key or "" for entry in entries), *named]

    async def _resolve(self, provider: str, text: str, once: bool) -> str:
        try:
            if not text.startswith("!"):
                return resolve_value(text, self._env(provider)).strip()
            if not (once and text in self._outputs):
                self._outputs[text] = await run_command(text[1:])
        except ConfigError as error:
            raise ProviderError(str(error), "auth") from None
        return self._outputs[text]
