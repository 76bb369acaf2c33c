"""A loopback server that plays scripted replies in four vendors' APIs and records what it is sent."""

import json
import re
import select
import socket
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import rules
from tests.support.wire import ENCODERS, Events, Refusal, say

PATHS = {
    r"/v1/messages": "anthropic-messages",
    r"/v1/projects/.+/models/(?P<model>[^/]+):streamRawPredict": "anthropic-messages",  # as on Vertex
    r"/v1/responses": "openai-responses",
    r"/v1/chat/completions": "openai-completions",
    r"/v1beta/models/(?P<model>[^/]+):streamGenerateContent": "google-generative-ai",
}
KEY = "test-key-0123456789"
LONGEST_STALL = 60


@dataclass
class Request:
    number: int
    api: str
    raw: bytes
    headers: dict[str, str]  # with names in lower case
    client_port: int
    target: str  # the path and query
    received: float = field(default_factory=time.perf_counter)
    ended: float | None = None  # when the reply was complete, or the client hung up
    hung_up: bool = False
    faults: list[str] = field(default_factory=list)

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @cached_property
    def text(self):
        """The whole body with its non-ASCII text unescaped, to search in."""
        return json.dumps(self.body, ensure_ascii=False)


class FakeLLM(ThreadingHTTPServer):
    """Answers each request with the next step, then with `then`. Use it in a `with` block.

    A step is a `Reply`, `Events`, a `Refusal`, or a function from the `Request` to one of them.
    With `strict`, a request that the real service would refuse gets a 400, and fails the `with` block.
    `pages` holds the answers to requests for other paths: JSON data, or a `Refusal`.
    `tls` is a server's `SSLContext`, for HTTPS.
    """

    def __init__(self, *steps, then=None, strict=True, pages=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.then, self.strict = list(steps), then or say("done"), strict
        self.pages = pages or {}
        self.requests = []
        self.connections = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, kind, *_):
        self.shutdown()
        self.server_close()
        assert kind or not self.faults, f"the real service would refuse this: {self.faults[0]}"

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the job; the default prints a traceback for each."""

    @property
    def faults(self):
        return [fault for request in self.requests for fault in request.faults]

    def base_url(self, api):
        return self.url + ("/v1beta" if api == "google-generative-ai" else "/v1")

    def configure(self, folder, api="anthropic-messages", **model):
        """Make this server's `fake/fake-model` the default in a config folder. Other settings stay."""
        model = {"id": "fake-model", "contextWindow": 200_000, "input": ["text", "image"], **model}
        provider = {"api": api, "baseUrl": self.base_url(api), "apiKey": KEY, "models": [model]}
        (folder / "models.json").write_text(json.dumps({"providers": {"fake": provider}}))
        path = folder / "settings.json"
        settings = {"retry": {"baseDelayMs": 10}} | (json.loads(path.read_text()) if path.exists() else {})
        path.write_text(json.dumps(settings | {"defaultProvider": "fake", "defaultModel": model["id"]}))
        return self


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def log_message(self, format, *args):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0], Refusal(404, f"no such path: {self.path}"))
        page = page(self.headers) if callable(page) else page
        if isinstance(page, Refusal):
            self._send(page.status, page.body(), page.headers)
        else:
            self._send(200, json.dumps(page).encode(), {})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        for path, api in PATHS.items():
            if match := re.fullmatch(path, self.path.partition("?")[0]):
                return self._answer(api, raw, match.groupdict().get("model"))
        return self.do_GET()

    def _answer(self, api, raw, model):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            request = Request(len(server.requests), api, raw, headers, self.client_address[1], self.path)
            server.requests.append(request)
            model = model or (request.body["model"] if server.strict else "fake-model")
            request.faults = rules.faults(api, model, request.body) if server.strict else []
            if api == "google-generative-ai" and "alt=sse" not in self.path:
                request.faults.append("without alt=sse the answer is no stream of events")
            if request.faults:
                step = Refusal(400, request.faults[0], "invalid_request_error")
            else:
                step = server.steps.pop(0) if server.steps else server.then
        reply = step(request) if callable(step) else step
        try:
            if isinstance(reply, Refusal):
                self._send(reply.status, reply.body(), reply.headers)
            elif isinstance(reply, Events):
                self._stream(list(reply.frames()))
            else:
                signature = rules.sign(api, request.body) if server.strict else "c2ln"  # lax is for speed
                events = list(ENCODERS[api](reply, model, signature))
                share = reply.cut_at if reply.stall_at is None else reply.stall_at
                kept = events if share is None else events[: int(len(events) * share)]
                self._stream(kept, reply.rate, stall=reply.stall_at is not None, drop=reply.drop)
        except OSError:
            request.hung_up = self.close_connection = True
        request.ended = time.perf_counter()

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, body, headers):
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(body)), **headers})
        self.wfile.write(body)

    def _stream(self, events, rate=0, stall=False, drop=False):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        frames = [b"%x\r\n%b\r\n" % (len(event), event) for event in events]
        if rate:
            start = time.perf_counter()
            for count, frame in enumerate(frames):
                self._pause(start + count / rate - time.perf_counter())
                self.wfile.write(frame)
        else:
            self.wfile.write(b"".join(frames))
        if stall:
            self._pause(LONGEST_STALL)
        if drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _pause(self, seconds):
        """Sleep, but notice at once when the client hangs up."""
        readable, _, _ = select.select([self.connection], [], [], max(seconds, 0))
        if readable and not self.connection.recv(1, socket.MSG_PEEK):
            raise ConnectionResetError
