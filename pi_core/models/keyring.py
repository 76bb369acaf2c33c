"""Which key and headers each provider has."""

import asyncio
import math
import os
from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property

from pi_core.ai.errors import ProviderError
from pi_core.ai.redaction import is_placeholder
from pi_core.config.secret_values import (
    as_literal,
    is_secret_header,
    resolve_value,
    run_command,
    unset_variables,
    variables_in,
)
from pi_core.errors import ConfigError, UsageError
from pi_core.models.key_file import KeyFile, clean_key
from pi_core.models.models_file import ProviderEntry
from pi_core.models.providers import Provider
from pi_core.models.sign_in.offers import SIGN_INS
from pi_core.models.sign_in.saved import PlanTokens
from pi_core.oauth.prompt import SignInPrompt
from pi_core.system.imports import importing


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

    def billing_warning(self, provider: str) -> str:
        """A saved sign-in suggests that a plan pays, so a key that pays in its place is pointed out."""
        is_passed_over = provider in self.file.subscriptions and self._is_at_home(provider)
        if not is_passed_over or self._given.get(provider) or not self.source(provider):
            return ""
        return (
            f"Requests are billed to your API key: pi cannot use the {SIGN_INS[provider].account} sign-in in "
            f"{self.file.path}. Run `pi login {provider}` to sign in again."
        )

    async def key(self, provider: str, required: bool) -> str:
        source = self.source(provider)
        if required and not source:
            raise ProviderError(self.advice(provider), "auth")
        if self.plan(provider):
            return (await self.fresh_plan(provider)).access
        return await self._resolve(provider, source or "", once=provider in self.file.keys)

    async def key_for_another_host(self, provider: str) -> str:
        """For an MCP server that the user has told to take it."""
        if provider not in self._providers:
            raise ProviderError(f"There is no provider {provider!r}.", "auth")
        if self.plan(provider):
            raise ProviderError(f"The sign-in to {provider} is good only for its own API.", "auth")
        return await self.key(provider, required=True)

    def plan(self, provider: str) -> PlanTokens | None:
        """The sign-in that pays for the provider's requests, if no key does."""
        is_used = self._is_at_home(provider) and not self._given.get(provider)
        return self.file.plans.get(provider) if is_used else None

    async def fresh_plan(self, provider: str, seconds: float = 0) -> PlanTokens:
        """Refreshed if it would expire within `seconds`. Raises `ProviderError`."""
        tokens = self.file.plans[provider]
        if tokens.is_due(seconds):
            with importing("pi_core.models.plan_refresh"):
                from pi_core.models.plan_refresh import refreshed

            # In a thread, since an abort must not come between getting the tokens and saving them.
            fresh = await asyncio.to_thread(refreshed, provider, tokens)
            if provider in self.file.plans:
                self.file.use_plan(provider, fresh)
            return fresh
        return tokens

    async def sign_in(self, provider: str, prompt: SignInPrompt, new_account: bool = False) -> None:
        """Through the browser. Raises `UsageError`."""
        if provider not in SIGN_INS:
            raise UsageError(f"Only these have a sign-in: {', '.join(SIGN_INS)}. The others take a key.")
        if not self._is_at_home(provider):
            raise UsageError(
                f"The sign-in is good only for {SIGN_INS[provider].api}, and {provider} is set to another "
                "address. Use a key there."
            )
        with importing("pi_core.models.sign_in.flows"):
            from pi_core.models.sign_in.flows import sign_in

        granted = await sign_in(provider, prompt, new_account)
        if isinstance(granted, str):
            self.file.save(provider, clean_key(granted))
        else:
            self.file.save_plan(provider, granted)

    async def sign_out(self, provider: str) -> bool:
        """Remove a saved key or sign-in, and ask for the sign-in to be revoked. False if there was none."""
        tokens = KeyFile().plans.get(provider)  # another pi may have refreshed ours
        removed = await asyncio.to_thread(self.file.remove, provider)
        if removed and tokens:
            with importing("pi_core.models.sign_in.chatgpt"):
                from pi_core.models.sign_in.chatgpt import revoke
            with importing("pi_core.models.sign_in.spare"):
                from pi_core.models.sign_in.spare import SpareTokens

            spare = SpareTokens(self.file.path, tokens)
            tokens = spare.newest()
            spare.discard()
            await revoke(SIGN_INS[provider], tokens)
        return removed

    async def renew(self, provider: str) -> bool:
        """Refresh a sign-in, or run a saved key's command again. False if that can bring nothing new."""
        if refused := self.plan(provider):
            return await self.fresh_plan(provider, math.inf) != refused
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
            values |= {env[name] for name in variables.intersection(env)}
            values |= {resolve_value(text, env) for text in plain if not unset_variables(text, env)}
        words = {value.strip().rpartition(" ")[2] for value in values}
        return {word for word in words if not is_placeholder(word)}

    def variables(self) -> set[str]:
        return self._usual_variables | {name for text in self._written() for name in variables_in(text)}

    @cached_property
    def _usual_variables(self) -> set[str]:
        providers = self._providers.values()
        return {name for p in providers for name in p.key_variables if name not in p.shared_variables}

    def _is_at_home(self, provider: str) -> bool:
        return (
            provider in SIGN_INS and self._providers[provider].base_url.rstrip("/") == SIGN_INS[provider].api
        )

    def _env(self, provider: str) -> Mapping[str, str]:
        return ChainMap(self.file.variables.get(provider, {}), os.environ)

    def _candidates(self, provider: str) -> list[str]:
        variables = (f"${name}" for name in self._providers[provider].key_variables)
        given = as_literal(self._given.get(provider, ""))
        saved = (
            None if provider in self.file.plans and not self.plan(provider) else self.file.keys.get(provider)
        )
        written = saved, self._entries[provider].api_key
        return list(filter(None, (given, *written, *variables)))

    def _written(self) -> list[str]:
        """Every key in the two files, and every header that is named like one."""
        return [*self.file.keys.values(), *self._in_models_file]

    @cached_property
    def _in_models_file(self) -> list[str]:
        entries = self._entries.values()
        models = [model for entry in entries for model in (*entry.models, *entry.model_overrides.values())]
        tables = [entry.headers for entry in entries] + [model.headers for model in models]
        headers = [pair for table in tables for pair in table.items()]
        named = [text for name, text in headers if is_secret_header(name)]
        return [*(entry.api_key for entry in entries if entry.api_key), *named]

    async def _resolve(self, provider: str, text: str, once: bool) -> str:
        try:
            if not text.startswith("!"):
                return resolve_value(text, self._env(provider)).strip()
            if not (once and text in self._outputs):
                self._outputs[text] = await run_command(text[1:])
        except ConfigError as error:
            raise ProviderError(str(error), "auth") from None
        return self._outputs[text]
