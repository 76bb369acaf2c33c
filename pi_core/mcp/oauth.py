"""Signing in to a server. The SDK discovers, registers, stores and refreshes, safely between processes."""

import dataclasses
import re
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    AuthorizationServerMetadata,
    Challenge,
    Discovery,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    UserAuth,
)

from pi_core.mcp.requests import McpFailure
from pi_core.mcp.settings import (
    LOOPBACK_HOSTS,
    McpOAuthSettings,
    McpServerSettings,
    is_protected,
    token_folder,
)
from pi_core.mcp.transports import HttpRefusal
from pi_core.oauth.http import routed_client
from pi_core.oauth.prompt import APP_NAME, SignInError, SignInPrompt
from pi_core.oauth.redirect import RedirectListener

# A path for each issuer keeps one authorization server from being handed another's code.
_OWN_REDIRECT = "http://127.0.0.1/{issuer_hash}/callback"


class GivenMetadata(OAuthSteps):
    """For a server that advertises the wrong authorization server, or none."""

    def __init__(self, url: str) -> None:
        self._url = url

    async def discover(self, ctx: StepContext, /) -> Discovery:
        if not is_protected(self._url):
            raise OAuthError("`oauth.authServerMetadataUrl` must be HTTPS, or on this machine")
        try:
            async with routed_client() as http:
                document = (await http.get(self._url)).raise_for_status().content
            server = AuthorizationServerMetadata.model_validate_json(document)
        except (httpx2.HTTPError, ValueError):
            raise OAuthUnavailableError("There is no metadata at `oauth.authServerMetadataUrl`") from None
        return Discovery(authorization_server=server, resource=ctx.server_url)


async def saved_auth(name: str, settings: McpServerSettings) -> UserAuth:
    """Sends the saved token, and refreshes it. It never opens a browser."""
    try:
        tokens = await _auth(name, settings).get_tokens()
    except OAuthError as error:
        raise McpFailure(f"Cannot read the sign-ins in {token_folder()}. {_reason(error)}") from None
    return _auth(name, settings, issuer=tokens.authorization_server.issuer if tokens else None)


async def sign_in(
    name: str, settings: McpServerSettings, prompt: SignInPrompt, challenge: Challenge | None
) -> None:
    """Does nothing if the server neither asks for a sign-in nor offers one. Raises `SignInError`."""
    try:
        issuer = None
        if settings.oauth.client_id:
            issuer = (await _auth(name, settings).discover()).authorization_server.issuer
        async with RedirectListener(_redirect_uri(settings.oauth)) as listener:
            auth = _auth(name, settings, issuer, listener.uri)
            begun = await auth.start_authorization(challenge, session_id=name)
            await auth.finish_authorization(
                await listener.wait(begun.url, prompt, begun.state), session_id=name
            )
    except PreRegistrationRequiredError:
        raise SignInError(
            f"The MCP server {name} does not let pi register itself. Register an app with its provider, "
            "and give `oauth.clientId` and `oauth.callbackPort` in mcp.json."
        ) from None
    except (OAuthError, ValueError) as error:
        if isinstance(error, OAuthError) and error.reason == "metadata_not_found" and not challenge:
            return
        raise SignInError(f"The sign-in to {name} failed. {_reason(error)}") from None


async def sign_out(name: str, settings: McpServerSettings) -> bool:
    """Forget the tokens, and ask their issuer to revoke them. False if there were none."""
    auth = await saved_auth(name, settings)
    had_tokens = await auth.get_tokens() is not None
    await auth.delete_tokens()
    return had_tokens


def explain_refusal(error: BaseException, settings: McpServerSettings) -> McpFailure:
    """Any failure that is not the connection's. Most are about credentials."""
    match error:
        case AuthorizationRequiredError():
            return _needs_sign_in(error.challenge)
        case OAuthError():
            is_passing = isinstance(error, OAuthUnavailableError)
            return McpFailure(_reason(error), "transient" if is_passing else "needs-auth")
        case HttpRefusal() if challenge := Challenge.from_response(error.response, settings.url or ""):
            if settings.uses_oauth:
                return _needs_sign_in(challenge)
            if settings.auth:
                return McpFailure(
                    f"It refused the key. Run `pi login {settings.auth.provider}`.", "needs-auth"
                )
            return McpFailure(f"{error}. Check its `headers`.")
    return McpFailure(str(error) or type(error).__name__, "refused")


def _needs_sign_in(challenge: Challenge | None) -> McpFailure:
    lacking = " ".join(challenge.scopes) if challenge and challenge.insufficient_scope else ""
    text = f"It needs a sign-in with the scope {lacking}." if lacking else "It needs a sign-in."
    return McpFailure(text, "needs-auth", challenge)


def _reason(error: Exception) -> str:
    """Without the SDK's advice, which is for programmers."""
    sentences = [each for each in str(error).split(". ") if not re.search(r"ServerSettings|\w=", each)]
    cause = error.__cause__ if isinstance(error.__cause__, httpx2.ConnectError) else ""
    return f"{'. '.join(sentences).rstrip('.') or error}. {cause}".strip()


def _redirect_uri(oauth: McpOAuthSettings) -> str:
    if not (oauth.callback_url or oauth.callback_port or oauth.client_id):
        return _OWN_REDIRECT
    parts = urlsplit(oauth.callback_url or "http://127.0.0.1/callback")
    if parts.scheme != "http" or parts.hostname not in LOOPBACK_HOSTS:
        raise SignInError("`oauth.callbackUrl` must be an http:// address on localhost, 127.0.0.1 or [::1].")
    if oauth.callback_port and not parts.port:
        parts = parts._replace(netloc=f"{parts.netloc}:{oauth.callback_port}")
    return parts.geturl()


def _auth(
    name: str, settings: McpServerSettings, issuer: str | None = None, redirect_uri: str | None = None
) -> UserAuth:
    """Tokens belong to a name and a URL, so two entries for one server can hold two accounts."""
    oauth, url = settings.oauth, settings.url or ""
    chosen = ServerSettings(
        scopes=oauth.scope.split() if oauth.scope else None,
        redirect_uri=redirect_uri,
        allow_fixed_redirect_uri=True,
        assume_pkce_support=True,  # Microsoft Entra has it, and does not say so
    )
    if oauth.client_id and issuer:
        secret = oauth.client_secret or None
        client = RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=secret)
        chosen = dataclasses.replace(chosen, client=client)
    app = OAuthApp(
        oauth.client_name or APP_NAME,
        store=FileOAuthStore(token_folder(), encryption_key=None),
        server_settings={url: chosen},
        steps=GivenMetadata(oauth.auth_server_metadata_url) if oauth.auth_server_metadata_url else None,
        http_client_factory=routed_client,
    )
    return app.auth(url, user_id="local", account=name)
