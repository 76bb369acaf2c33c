"""The way to a host for commands and tools: through the user's proxy, or straight to its addresses."""

import asyncio
import socket
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from pi_core.system.hosts import is_link_local, is_loopback


def users_proxy(scheme: str, host: str, port: int) -> SplitResult | None:
    proxies = getproxies_environment()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or is_loopback(host) or proxy_bypass_environment(f"{host}:{port}", proxies):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def addresses_of(host: str, port: int) -> list[str]:
    """Connect to these and not to the name, whose next look-up may differ. Raises `OSError`."""
    name = "localhost" if host.endswith(".localhost") else host
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if any(map(is_link_local, addresses)) and not is_link_local(host):
        raise OSError("its name stands for a link-local address")
    return addresses
