"""HTTP for sign-ins and MCP servers, under the same proxy and certificate rules as for models."""

import httpx2

from pi_core.ai.errors import ProviderError
from pi_core.ai.providers.http import open_plain_client, proxy_for
from pi_core.oauth.prompt import APP_NAME

REQUEST_SECONDS = 30


class RoutedTransport(httpx2.AsyncBaseTransport):
    """Chooses the route for each host, since one sign-in visits several."""

    def __init__(self) -> None:
        self._routes: dict[str, httpx2.AsyncClient] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        try:
            if origin not in self._routes:
                self._routes[origin] = open_plain_client(origin)
            return await self._routes[origin].send(request, stream=True)
        except ProviderError as error:
            raise httpx2.ConnectError(str(error)) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise httpx2.ConnectError(_unreachable(origin, str(error) or type(error).__name__)) from None

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


def _unreachable(origin: str, detail: str) -> str:
    text = f"Cannot reach {origin}{' through the proxy' if proxy_for(origin) else ''} ({detail})."
    is_untrusted = "CERTIFICATE_VERIFY_FAILED" in detail
    return f"{text} To trust a private authority, set SSL_CERT_FILE." if is_untrusted else text


def routed_client() -> httpx2.AsyncClient:
    """Follows no redirect."""
    headers = {"user-agent": APP_NAME}
    return httpx2.AsyncClient(transport=RoutedTransport(), timeout=REQUEST_SECONDS, headers=headers)
