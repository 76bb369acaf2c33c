"""OpenRouter's sign-in, which needs no registration and gives an ordinary key."""

import secrets
from urllib.parse import urlencode

from msgspec import Struct

from pi_core.models.sign_in.offers import SignInOffer
from pi_core.models.sign_in.site import ask_site
from pi_core.oauth.pkce import new_pkce
from pi_core.oauth.prompt import SignInPrompt
from pi_core.oauth.redirect import RedirectListener, query_of


class IssuedKey(Struct):
    key: str


async def obtain_key(offer: SignInOffer, prompt: SignInPrompt) -> str:
    verifier, challenge = new_pkce()
    async with RedirectListener(f"http://127.0.0.1/callback/{secrets.token_hex(8)}") as listener:
        page = f"{offer.site}/auth?{urlencode({'callback_url': listener.uri, **challenge})}"
        code = query_of(await listener.wait(page, prompt, state=None))["code"]
    proof = {"code": code, "code_verifier": verifier, "code_challenge_method": "S256"}
    return (await ask_site("POST", f"{offer.api}/auth/keys", IssuedKey, json=proof)).key
