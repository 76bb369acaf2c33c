"""Refreshing a sign-in. A refresh token works once, and a second use ends the sign-in, so pis take turns."""

import asyncio
import contextlib

from pi_core.ai.errors import ProviderError
from pi_core.config.paths import config_dir
from pi_core.errors import ConfigError
from pi_core.models.key_file import KeyFile
from pi_core.models.sign_in.chatgpt import refresh
from pi_core.models.sign_in.offers import SIGN_INS
from pi_core.models.sign_in.saved import PlanTokens
from pi_core.models.sign_in.site import SiteUnavailableError
from pi_core.models.sign_in.spare import SpareTokens
from pi_core.oauth.http import REQUEST_SECONDS
from pi_core.oauth.prompt import SignInError
from pi_core.system.locks import lock_file


def refreshed(provider: str, old: PlanTokens) -> PlanTokens:
    """The tokens that replace `old`, whichever pi got them. Blocks. Raises `ProviderError`."""
    account = SIGN_INS[provider].account
    try:
        # Beside the real file, which several configuration folders may link to.
        with lock_file(
            (config_dir() / "auth.json").resolve().with_name(".refresh.lock"), 2 * REQUEST_SECONDS
        ):
            return _refresh_in_turn(provider, old)
    except (SiteUnavailableError, OSError) as error:
        if old.seconds_left > 0:
            return old
        raise ProviderError(f"Cannot refresh the {account} sign-in. {error}", "transient") from None
    except (SignInError, ConfigError) as error:
        raise ProviderError(
            f"The {account} sign-in has ended. {error} Run `pi login {provider}`.", "auth"
        ) from None


def _refresh_in_turn(provider: str, old: PlanTokens) -> PlanTokens:
    file = KeyFile()
    if not (saved := file.plans.get(provider)):
        raise SignInError(f"It is no longer in {file.path}.")
    spare = SpareTokens(file.path, saved)
    tokens = spare.newest()
    if tokens.access == old.access or tokens.is_due():
        spare.reserve()
        tokens = asyncio.run(refresh(SIGN_INS[provider], tokens))
        spare.keep(tokens)
    if tokens != saved:
        with contextlib.suppress(ConfigError):  # the next turn finds the spare ones, and tries again
            file.save_plan(provider, tokens, replacing=saved)
            spare.discard()
    return tokens
