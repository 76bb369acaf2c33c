"""Loopback stand-ins for the clouds. They check signatures, scopes and expiry by the published rules."""

import base64
import hashlib
import hmac
import json
import re
import struct
import threading
import time
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.wire import ENCODERS, say

CLOCK_SKEW = 300
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class Refused(Exception):
    """With a status and a message."""


@dataclass
class Received:
    target: str
    headers: dict[str, str]
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


class FakeCloud(ThreadingHTTPServer):
    """Answers with `steps`, then "done", each request that `check` lets through. Use it in a `with` block."""

    def __init__(self, *steps):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.requests = list(steps), []
        self.keys = {}  # the value that each header may have
        self.tokens = {}  # when each expires
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        """The content type and the body."""
        self.requests.append(request)
        self.check(request)
        return "text/event-stream", b"".join(self.events(request))

    def check(self, request):
        if self.keys and all(request.headers.get(name) == key for name, key in self.keys.items()):
            return
        if self.tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "), 0) < time.time():
            raise Refused(401, "The token is unknown or has expired.")

    def events(self, request):
        routes = {
            ":streamGenerateContent": "google-generative-ai",
            "/responses": "openai-responses",
            "/chat/completions": "openai-completions",
        }
        api = next((api for path, api in routes.items() if path in request.target), "anthropic-messages")
        return ENCODERS[api](self.steps.pop(0) if self.steps else say("done"), "model", "c2ln")


class FakeBedrock(FakeCloud):
    def __init__(self, *steps, region="us-east-1"):
        super().__init__(*steps)
        self.region = region
        self.accounts = {}  # by key id: the secret, the session token and when they expire
        self.failure = None  # the name of an exception to send after the first event

    def answer(self, request):
        self.requests.append(request)
        self.check(request)
        if {"model", "stream"} & request.body.keys() or "anthropic_version" not in request.body:
            raise Refused(400, "Malformed input request")
        payloads = [re.search(rb"data: (.*)", event)[1] for event in self.events(request)]
        chunk = {":message-type": "event", ":event-type": "chunk"}
        frames = [_frame(chunk, {"bytes": base64.b64encode(data).decode(), "p": "abc"}) for data in payloads]
        if self.failure:
            frames[1:] = [
                _frame({":message-type": "exception", ":exception-type": self.failure}, {"message": "no"})
            ]
        return "application/vnd.amazon.eventstream", b"".join(frames)

    def check(self, request):
        """Signature Version 4, written from AWS's description and without botocore."""
        headers = request.headers
        form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        if not (match := re.fullmatch(form, headers.get("authorization", ""))):
            return super().check(request)
        key_id, scope, names, signature = match.groups()
        secret, token, expires = self.accounts.get(key_id, ("", None, 0))
        stamp = headers["x-amz-date"]
        signed_at = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
        if expires < time.time() or abs(signed_at - time.time()) > CLOCK_SKEW:
            raise Refused(403, "The security token included in the request is expired")
        lines = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
        digest = hashlib.sha256(request.raw).hexdigest()
        canonical = "\n".join(["POST", quote(request.target), "", lines, names, digest])
        text = "\n".join(["AWS4-HMAC-SHA256", stamp, scope, hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"AWS4{secret}".encode()
        for part in (stamp[:8], self.region, "bedrock", "aws4_request", text):
            key = hmac.digest(key, part.encode(), "sha256")
        if key.hex() != signature or "host" not in names or headers.get("x-amz-security-token") != token:
            raise Refused(403, f"The signature does not match. The canonical string was {canonical}")
        return None


class FakeVertex(FakeCloud):
    """Also Google's token service, which trades a service account's signed claim for a token."""

    private_key = rsa.generate_private_key(65537, 2048)
    lifetime = 3600

    def service_account(self, key=None):
        pem = (key or self.private_key).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "service_account",
            "project_id": "acme",
            "client_email": "pi@acme.example",
            "private_key": pem.decode(),
            "token_uri": f"{self.url}/token",
        }

    def answer(self, request):
        if request.target != "/token":
            return super().answer(request)
        (assertion,) = parse_qs(request.raw.decode())["assertion"]
        try:
            audience = "https://oauth2.googleapis.com/token"
            key = jwt.Key.load(self.private_key.public_key(), "RS256")
            claims = jwt.decode(assertion, key, ["RS256"], audience=audience)
        except jwt.InvalidTokenError as error:
            raise Refused(400, str(error)) from None
        if claims["scope"] != GOOGLE_SCOPE:
            raise Refused(400, "invalid_scope")
        token = f"google-token-number-{len(self.tokens)}"
        self.tokens[token] = time.time() + self.lifetime
        return "application/json", json.dumps({"access_token": token, "expires_in": self.lifetime}).encode()


def _frame(headers, payload):
    """One message of AWS's binary event stream."""
    fields = b"".join(
        bytes([len(name)]) + name.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for name, value in headers.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(fields) + len(data) + 16, len(fields))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + fields + data
    return message + struct.pack(">I", zlib.crc32(message))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format, *args):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        try:
            status, (kind, body) = 200, self.server.answer(request)
        except Refused as refusal:
            status, message = refusal.args
            kind, body = "application/json", json.dumps({"error": message, "message": message}).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        pieces = [body[start : start + 97] for start in range(0, len(body), 97)]  # so frames arrive split
        self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""]))
