"""One request to a provider's sign-in site."""

import re
from typing import Any, TypeVar

import httpx2
import msgspec

from pi_core.ai.redaction import redact
from pi_core.oauth.http import routed_client
from pi_core.oauth.prompt import SignInError

T = TypeVar("T")


class SiteUnavailableError(SignInError):
    """The site has not judged the request, so it is worth trying again."""


async def ask_site(method: str, url: str, shape: type[T], **content: Any) -> T:
    """Raises `SignInError`, which never holds what was sent."""
    host = httpx2.URL(url).host
    try:
        async with routed_client() as http:
            response = await http.request(method, url, **content)
    except httpx2.HTTPError as error:
        raise SiteUnavailableError(str(error) or f"{host} did not answer.") from None
    if not response.is_success:
        said = re.search(r'"(?:error|code|message)": ?"([^"]{1,200})"', response.text)
        text = f"{host} answered HTTP {response.status_code}{f' ({said[1]})' if said else ''}."
        sent = content.get("data") or content.get("json") or {}
        text = redact(text, (value for name, value in sent.items() if not name.endswith(("type", "hint"))))
        raise (SignInError if response.status_code in (400, 401, 403) else SiteUnavailableError)(text)
    try:
        return msgspec.json.decode(response.content or b"{}", type=shape, strict=False)
    except msgspec.DecodeError:
        raise SiteUnavailableError(f"{host} sent an answer that pi cannot read.") from None
