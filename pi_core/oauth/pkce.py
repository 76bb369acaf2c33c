"""Proof Key for Code Exchange (RFC 7636): a stolen code is useless without the verifier."""

import base64
import hashlib
import secrets


def new_pkce() -> tuple[str, dict[str, str]]:
    """The verifier to keep, and the parameters that challenge it."""
    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    return verifier, {"code_challenge": challenge.decode(), "code_challenge_method": "S256"}
