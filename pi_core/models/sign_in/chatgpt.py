"""Sign in with ChatGPT, as OpenAI publishes it for open-source apps that run on the user's machine."""

import contextlib
import math
import secrets
import time
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from pi_core.ai.messages import Json
from pi_core.models.sign_in.offers import RegisteredAccount, SignInOffer
from pi_core.models.sign_in.saved import MARGIN_SECONDS, PlanTokens
from pi_core.models.sign_in.site import ask_site
from pi_core.oauth.pkce import new_pkce
from pi_core.oauth.prompt import APP_NAME, SignInError, SignInPrompt
from pi_core.oauth.redirect import RedirectListener, query_of
from pi_core.system.imports import importing

FIRST_CLIENT_ID = "dynamic_agent_client"  # every app begins with it, and the redirect brings its own
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPES = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
REDIRECT_URI = "http://127.0.0.1:1455/auth/callback"  # only the port may differ
CLOCK_SKEW_SECONDS = 300
USUAL_LIFETIME = 3600  # if the site names none; a token that is refused sooner is refreshed then


class TokenAnswer(Struct):
    access_token: str
    refresh_token: str | None = None
    id_token: str | None = None
    # The old refresh token is used up by now, so nothing odd in these may cost the answer.
    expires_in: Any = None
    scope: Any = None
    earliest_refresh_at: Any = None

    @property
    def scopes(self) -> list[str]:
        return self.scope.split() if isinstance(self.scope, str) else []


class SiteMetadata(Struct):
    jwks_uri: str
    revocation_endpoint: str = ""


async def authorize(
    offer: SignInOffer, prompt: SignInPrompt, host_id: str, known: RegisteredAccount | None
) -> tuple[RegisteredAccount, PlanTokens]:
    """Signs in to the `known` account again, or registers pi with a new one. Raises `SignInError`."""
    verifier, challenge = new_pkce()
    state, nonce = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    if known:
        client = {"client_id": known.client_id} | ({"login_hint": known.email} if known.email else {})
    else:
        client = {"client_id": FIRST_CLIENT_ID, "agent_name_hint": APP_NAME}
    async with RedirectListener(REDIRECT_URI, may_move=True) as listener:
        asked = {
            "response_type": "code",
            "redirect_uri": listener.uri,
            "resource": offer.api,
            "scope": SCOPES,
        }
        asked |= client | challenge | {"ext_agent_host_id": host_id, "state": state, "nonce": nonce}
        page = f"{offer.site}/api/accounts/authorize?{urlencode(asked)}"
        returned = query_of(await listener.wait(page, prompt, state))
    client_id = known.client_id if known else returned.get("client_id", FIRST_CLIENT_ID)
    if client_id == FIRST_CLIENT_ID or returned.get("client_id", client_id) != client_id:
        raise SignInError("ChatGPT did not return pi's client id. Sign in again, as for a new account.")
    proof = {"code": returned["code"], "code_verifier": verifier, "redirect_uri": listener.uri}
    answer = await _request_tokens(offer, client_id, grant_type="authorization_code", **proof)
    claims = await _verified_claims(offer, answer.id_token or "", client_id, nonce)
    if known and claims["sub"] != known.subject:
        raise SignInError("That is not the account that pi is registered with. Sign in as for a new account.")
    if PLAN_SCOPE not in answer.scopes or not answer.refresh_token:
        raise SignInError(
            "ChatGPT did not let pi use your plan. Allow that when you sign in, or use an API key."
        )
    account = RegisteredAccount(client_id, claims["sub"], str(claims.get("email") or ""))
    return account, _tokens_of(answer, PlanTokens("", "", 0, client_id))


async def refresh(offer: SignInOffer, old: PlanTokens) -> PlanTokens:
    """It uses up the old refresh token."""
    answer = await _request_tokens(
        offer, old.client_id, grant_type="refresh_token", refresh_token=old.refresh
    )
    return _tokens_of(answer, old)


async def revoke(offer: SignInOffer, tokens: PlanTokens) -> None:
    """A logout goes ahead even if the site cannot be told."""
    form = {"token": tokens.refresh, "token_type_hint": "refresh_token", "client_id": tokens.client_id}
    with contextlib.suppress(SignInError):
        if (url := (await _metadata(offer)).revocation_endpoint).startswith(f"{offer.site}/"):
            await ask_site("POST", url, object, data=form)


async def _request_tokens(offer: SignInOffer, client_id: str, **grant: str) -> TokenAnswer:
    form = grant | {"client_id": client_id, "resource": offer.api}
    return await ask_site("POST", f"{offer.site}/api/accounts/oauth/token", TokenAnswer, data=form)


async def _metadata(offer: SignInOffer) -> SiteMetadata:
    return await ask_site("GET", f"{offer.site}/.well-known/openid-configuration", SiteMetadata)


async def _verified_claims(offer: SignInOffer, id_token: str, client_id: str, nonce: str) -> Json:
    with importing("jwt"):
        import jwt

    published = await ask_site("GET", (await _metadata(offer)).jwks_uri, Json)
    try:
        claims = jwt.decode(
            id_token,
            jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(id_token)["kid"]].key,
            algorithms=["RS256"],
            audience=client_id,
            issuer=offer.site,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
        if claims.get("nonce") != nonce:
            raise jwt.InvalidTokenError("It is from another sign-in")
    except (jwt.PyJWTError, KeyError) as error:
        raise SignInError(
            f"ChatGPT's ID token is not valid ({error}). Check the clock, and try again."
        ) from None
    return claims


def _tokens_of(answer: TokenAnswer, old: PlanTokens) -> PlanTokens:
    return PlanTokens(
        answer.access_token,
        answer.refresh_token or old.refresh,
        int((time.time() + (_seconds(answer.expires_in) or USUAL_LIFETIME) - MARGIN_SECONDS) * 1000),
        old.client_id,
        answer.scopes or old.scopes,
        _seconds(answer.earliest_refresh_at),
        APP_NAME,
    )


def _seconds(value: Any) -> float:
    """A number, or a date as the time since the epoch; else 0."""
    with contextlib.suppress(TypeError, ValueError):
        return float(value) if math.isfinite(float(value)) else 0
    with contextlib.suppress(TypeError, ValueError):
        return datetime.fromisoformat(value).timestamp()
    return 0
