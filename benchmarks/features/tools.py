"""Commands, the network and MCP servers."""

import contextlib
import json
import random
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from benchmarks import samples
from benchmarks.agents import Agent
from benchmarks.features.timing import Rows, Scaled, bare_ms, tool_ms
from tests.support import plain_mcp
from tests.support.wire import use

PLANNED_SERVER = "import json, runpy, sys; runpy.run_path(sys.argv[1])['main'](json.load(open(sys.argv[2])))"


def shell(agent: Agent, scaled: Scaled) -> Rows:
    for mode, name in (("auto", "in the sandbox"), ("full", "with no sandbox")):
        steps = [use("bash", command=f"true {number}") for number in range(21)]
        yield (
            f"a turn that runs `true` {name}",
            median(tool_ms(agent, *steps, options=("--permissions", mode))),
        )
    count = scaled(10_000_000)
    yield f"a command that prints {count:,} lines", tool_ms(agent, use("bash", command=f"seq {count}"))[0]


@contextlib.contextmanager
def _site(piece: bytes) -> Iterator[str]:
    """The path `/N` is a page of N such pieces."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            count = int(self.path[1:])
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(count * len(piece)))
            self.end_headers()
            for _ in range(count):
                self.wfile.write(piece)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def proxy(agent: Agent, scaled: Scaled) -> Rows:
    """Loopback is normally reached directly. Here curl is told to tunnel to it, as it would for HTTPS."""
    size, count = scaled(2000), scaled(1000)
    curl = "curl -sSf --proxytunnel --noproxy '' --config urls > /dev/null"
    with _site(bytes(10**6)) as url:
        for name, paths in ((f"a download of {size:,} MB", [size]), (f"{count:,} connections", [0] * count)):
            (agent.project / "urls").write_text("".join(f"url={url}/{path}\n" for path in paths))
            yield f"{name} through the sandbox's proxy", tool_ms(agent, use("bash", command=curl))[0]
            yield f"{name} without pi", bare_ms(agent, curl)


def fetch(agent: Agent, scaled: Scaled) -> Rows:
    lines = samples.markdown(10_000, random.Random(0)).splitlines()
    piece = "".join(f'<div><p>{line} <a href="/{n}">link</a></p></div>' for n, line in enumerate(lines))
    size = scaled(4000)
    with _site(piece.encode()) as url:
        page = f"{url}/{size * 1000 // len(piece)}"
        first, second = tool_ms(agent, use("fetch", url=page), use("fetch", url=page, page=2))
    yield f"`fetch` of {size:,} KB of HTML", first
    yield "its second page", second


def mcp(agent: Agent, scaled: Scaled) -> Rows:
    rng, count = random.Random(0), scaled(2000)
    fields = {word: {"type": "string", "description": f"The {word} to use."} for word in samples.WORDS[:6]}
    schema = {"type": "object", "properties": fields}
    tools = [
        {
            "name": f"tool_{n}",
            "description": " ".join(rng.choices(samples.WORDS, k=40)),
            "inputSchema": schema,
        }
        for n in range(count)
    ]
    (plan := agent.project / "plan.json").write_text(json.dumps({"tools": tools}))  # too long for an argument
    server = {"command": sys.executable, "args": ["-ISc", PLANNED_SERVER, plain_mcp.__file__, str(plan)]}
    (agent.config / "mcp.json").write_text(json.dumps({"mcpServers": {"many": server}}))
    yield f"{count:,} MCP tools: `pi run` with a one-word answer", agent.run("ping").ms
    searches = use("tool_search", query="retry the parser"), use("tool_search", query="tool_7")
    calls = (use("mcp__many__tool_7", cache=str(number)) for number in range(21))
    search, _, *later = tool_ms(agent, *searches, *calls, options=("--allow", "mcp__many__*"))
    yield f"{count:,} MCP tools: a search among them", search
    yield f"{count:,} MCP tools: a turn that calls one", median(later)


GROUPS = shell, proxy, fetch, mcp
