"""A loopback site that signs users in as OpenRouter, ChatGPT and an MCP server do, with their checks.

A code works once, and only with its PKCE verifier. Access tokens expire. A refresh token works once, and a
second use ends the sign-in.
"""

import asyncio
import base64
import functools
import hashlib
import json
import secrets
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import plain_mcp


@functools.cache
def signing_key(name):
    return rsa.generate_private_key(65537, 2048)


def query(url):
    return dict(parse_qsl(urlsplit(url).query))


def visit(url):
    """As a browser on this machine. Returns the status."""
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status
    except urllib.error.HTTPError as error:
        return error.code


class User:
    """A `SignInPrompt`. With `pastes`, a function from the redirect to answers, the browser is elsewhere."""

    def __init__(self, site, pastes=None):
        self.site, self.pastes, self.problems = site, pastes, []

    def show(self, url):
        self.page, self.redirect = url, self.site.approve(url)
        self.answers = iter(self.pastes(self.redirect)) if self.pastes else None

    async def ask(self, problem):
        self.problems.append(problem)
        if self.answers:
            return next(self.answers)
        await asyncio.to_thread(visit, self.redirect)
        return await asyncio.Future()


class Site(ThreadingHTTPServer):
    def __init__(self, protected=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.protected = protected  # whether /mcp needs a token
        self.lifetime, self.refresh_pause, self.outages = 3600, 0, 0
        self.claims, self.signer, self.granted_scope, self.call_scope = {}, "own", None, ""
        self.clients = {"registered": "s3cret-of-the-client"}  # their secrets, by id
        self.codes, self.access, self.refresh, self.sessions = {}, {}, {}, set()
        self.spent, self.revoked, self.calls, self.registrations = set(), [], [], []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def approve(self, page):
        """Where the browser goes when the user has agreed."""
        asked, code = query(page), secrets.token_hex(16)
        assert page.startswith(self.url) and asked["code_challenge_method"] == "S256"
        returned = {"code": code} | {name: asked[name] for name in asked.keys() & {"state"}}
        if asked.get("client_id") == "dynamic_agent_client":
            assert asked["agent_name_hint"] and asked["ext_agent_host_id"].startswith("urn:uuid:")
            asked["client_id"] = returned["client_id"] = self.register()
        self.codes[code] = asked
        return f"{asked.get('redirect_uri') or asked['callback_url']}?{urlencode(returned)}"

    def register(self):
        self.clients[client_id := f"client-{len(self.clients)}"] = None
        return client_id

    def redeem(self, form):
        asked = self.codes.pop(form["code"], {})
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        is_proven = base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked.get("code_challenge")
        is_same = all(asked.get(name) == form.get(name) for name in ("client_id", "redirect_uri", "resource"))
        return asked if is_proven and is_same else None

    def token(self, form):
        if self.clients.get(form["client_id"], "unknown") != form.get("client_secret"):
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "authorization_code":
            grant = self.redeem(form)
        else:
            if form["refresh_token"] in self.spent:
                self.access, self.refresh = {}, {}
            self.spent.add(form["refresh_token"])
            grant = self.refresh.pop(form["refresh_token"], None)
            time.sleep(self.refresh_pause)
        if not grant or grant["client_id"] != form["client_id"]:
            return 400, {"error": "invalid_grant"}
        access, refresh = f"access-{secrets.token_hex(16)}", f"refresh-{secrets.token_hex(16)}"
        scope, expiry = self.granted_scope or grant.get("scope", ""), time.time() + self.lifetime
        self.access[access], self.refresh[refresh] = (expiry, scope.split()), grant
        tokens = {
            "access_token": access,
            "refresh_token": refresh,
            "expires_in": self.lifetime,
            "scope": scope,
        }
        if "nonce" in grant:
            claims = {"iss": self.url, "aud": grant["client_id"], "sub": "me", "email": "me@example.com"}
            claims |= {"nonce": grant["nonce"], "exp": time.time() + 60} | self.claims
            tokens["id_token"] = jwt.encode(claims, signing_key(self.signer), "RS256", {"kid": "1"})
        return 200, tokens | {"token_type": "Bearer"}

    def scopes_of(self, authorization):
        """`None` unless the token is good."""
        expiry, scopes = self.access.get((authorization or "").removeprefix("Bearer "), (0, None))
        return scopes if time.time() < expiry else None

    def expire(self):
        self.access = {}

    def metadata(self):
        paths = {
            "authorization": "authorize",
            "token": "token",
            "registration": "register",
            "revocation": "revoke",
        }
        endpoints = {f"{name}_endpoint": f"{self.url}/{path}" for name, path in paths.items()}
        return endpoints | {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/jwks",
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def send(self, status, body=None, headers=()):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        site = self.server
        match self.path:
            case "/.well-known/oauth-protected-resource/mcp" if site.protected:
                about = {"authorization_servers": [site.url], "scopes_supported": ["read"]}
                self.send(200, {"resource": f"{site.url}/mcp", **about})
            case "/.well-known/oauth-authorization-server" | "/.well-known/openid-configuration" if (
                site.protected
            ):
                self.send(200, site.metadata())
            case "/jwks":
                key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("own").public_key(), as_dict=True)
                self.send(200, {"keys": [key | {"kid": "1"}]})
            case _:
                self.send(405 if self.path == "/mcp" else 404)

    do_DELETE = do_GET

    def do_POST(self):
        site, raw = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        body = json.loads(raw) if raw.startswith("{") else dict(parse_qsl(raw))
        if site.outages:
            site.outages -= 1
            return self.send(503)
        match urlsplit(self.path).path:
            case "/register":
                site.registrations.append(body)
                return self.send(
                    201, body | {"client_id": site.register(), "token_endpoint_auth_method": "none"}
                )
            case "/token" | "/api/accounts/oauth/token":
                return self.send(*site.token(body))
            case "/revoke":
                site.revoked.append(body["token"])
                return self.send(200)
            case "/api/v1/auth/keys" if site.redeem(body):
                return self.send(200, {"key": "sk-or-issued-0123456789"})
            case "/mcp":
                return self.serve_mcp(body)
        return self.send(403, {"error": {"message": "Invalid code or code_verifier"}})

    def serve_mcp(self, asked):
        site, is_call = self.server, asked["method"] == "tools/call"
        scopes = site.scopes_of(self.headers["Authorization"])
        if site.protected and scopes is None:
            return self.send(401, headers=[("WWW-Authenticate", "Bearer")])
        if is_call and site.call_scope and site.call_scope not in scopes:
            challenge = f'Bearer error="insufficient_scope", scope="{site.call_scope}"'
            return self.send(403, headers=[("WWW-Authenticate", challenge)])
        session = self.headers["Mcp-Session-Id"]
        if asked["method"] == "initialize":
            site.sessions.add(session := secrets.token_hex(8))
        if session not in site.sessions:
            return self.send(404)
        if "id" not in asked:
            return self.send(202)
        site.calls += [self.headers] if is_call else []
        answer = {"jsonrpc": "2.0", "id": asked["id"], **plain_mcp.answer(asked, {})}
        return self.send(200, answer, [("Mcp-Session-Id", session)])
