import json
import random

import pytest

from pi_core.config.secret_values import as_literal, fill_variables, resolve_value, unset_variables
from pi_core.errors import ConfigError
from pi_core.mcp.content import ContentReader
from pi_core.mcp.prompts import McpPrompt
from pi_core.mcp.settings import read_servers
from pi_core.mcp.tools import McpTool


@pytest.fixture
def read(config, project):
    def read_both(users, projects=None):
        files, warnings = [config / "mcp.json", project / ".mcp.json"], []
        for path, entries in zip(files, (users, projects or {}), strict=True):
            path.write_text(json.dumps({"mcpServers": entries}))
        return read_servers(files, warnings), warnings

    return read_both


def test_other_clients_entries_load(read):
    entries = {
        "claude": {"type": "sse", "url": "${BASE:-https://a.example}/sse", "oauth": {"scopes": "a b"}},
        "cline": {"type": "streamableHttp", "url": "https://a.example", "disabled": False, "autoApprove": []},
        "upstream": {"command": "x", "exposure": "codemode-deferred", "protocol": "auto", "env": None},
    }
    servers, warnings = read({}, entries)
    assert list(servers) == list(entries) and not warnings and all(s.enabled for s in servers.values())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (5, "object"),
        ({"command": "x", "exposure": "hiden"}, "exposure"),
        ({"command": "x", "toolExposure": {"a": "no"}}, "toolExposure"),
        ({"type": "ws", "url": "wss://a.example"}, "WebSocket"),
        ({"url": "a.example"}, "https://"),
        ({"url": "https://a.example", "auth": {"provider": "openai"}}, "allowed only"),
    ],
)
def test_a_bad_entry_costs_only_itself(read, entry, cause):
    servers, (warning,) = read({}, {"bad": entry, "good": {"command": "x"}})
    assert list(servers) == ["good"] and "bad" in warning and cause in warning


def test_a_project_adjusts_or_replaces_a_server_and_never_inherits_its_key(read):
    mine = {"url": "https://a.example", "auth": {"provider": "openai"}}
    servers, warnings = read(
        {"off": mine, "on": mine | {"disabled": True}, "moved": mine, "a-b": mine, "a_b": mine},
        {"off": {"disabled": True}, "on": {"enabled": True}, "moved": {"url": "https://b.example"}},
    )
    assert (servers["off"].enabled, servers["on"].enabled, servers["moved"].auth) == (False, True, None)
    assert "a_b" not in servers and "same names" in warnings[0]


def test_any_text_survives_as_a_literal_and_only_unset_variables_fail():
    rng, env = random.Random(17), {"A": "1"}
    pieces = ["$", "${", "}", ":-", "A", "B", "env:", " ", "!", "$$"]
    for _ in range(2000):
        text = "x" + "".join(rng.choices(pieces, k=rng.randrange(9)))
        assert resolve_value(as_literal(text), env) == text
        assert ":-" in text or fill_variables(text, {}) == text
        if unset_variables(text, env):
            with pytest.raises(ConfigError):
                resolve_value(text, env)
        else:
            assert resolve_value(text, env).startswith("x")


def test_any_json_can_be_a_schema_or_a_result():
    rng, reader = random.Random(17), ContentReader()
    words = ["type", "text", "image", "data", "resource", "blob", "uri", "content"]
    words += ["properties", "required", "anyOf", "items", "$ref", "é"]

    def value(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice([None, True, 5, "", *words])
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return items if rng.random() < 0.3 else {rng.choice(words): item for item in items}

    for _ in range(1000):
        assert reader.tool_result({"content": value(4), "structuredContent": value(2)})
        schema = McpTool(
            "t", "s", "direct", {"name": "t", "inputSchema": value(4)}, None, reader
        ).spec.parameters
        assert schema["type"] == "object" and all(name.isascii() and name for name in schema["properties"])
    reader.close()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a.py", {"file": "a.py"}),
        ('"my file" is x=1\n  right?', {"file": "my file", "focus": "is x=1\n  right?"}),
        ("focus='speed only' a.py", {"file": "a.py", "focus": "speed only"}),
    ],
)
async def test_a_prompts_arguments_go_by_place_or_by_name(line, expected):
    async def request(method, params):
        return {"messages": [{"role": "user", "content": json.dumps(params["arguments"])}]}

    declared = {"name": "review", "arguments": [{"name": "file", "required": True}, {"name": "focus"}]}
    (text,) = await McpPrompt("s", declared, request, ContentReader()).fetch(line)
    assert json.loads(text.text) == expected
