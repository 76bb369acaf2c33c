"""Names and addresses of hosts."""

import ipaddress
import re


def canonical_host(host: str) -> str:
    """Empty if it is no host's name or address."""
    host = host.lower().rstrip(".")
    return host if re.fullmatch(r"[\w.:-]{1,253}", host) else ""


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_link_local(host: str) -> bool:
    """A cloud machine's credentials are served from such an address."""
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_link_local
    except ValueError:
        return False
