"""An MCP server without the SDK, as sloppy as its plan says. Run with the plan as JSON, it serves stdio."""

import json
import os
import signal
import sys
import time

LOOKUP = {"name": "lookup", "inputSchema": {"type": "object"}}


def entry(**plan):
    """For mcp.json."""
    return {"command": sys.executable, "args": ["-IS", __file__, json.dumps(plan)]}


def answer(asked, plan):
    """A request's `result` or `error`. A call is answered with its arguments, or with their `result`."""
    params = asked.get("params") or {}
    arguments = params.get("arguments") or {}
    greeting = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "plain"},
    }
    results = {
        "initialize": greeting,
        "tools/list": {"tools": plan.get("tools", [LOOKUP])},
        "tools/call": arguments.get("result", {"content": [{"type": "text", "text": json.dumps(arguments)}]}),
    } | plan.get("results", {})
    if results.get(asked["method"]) is not None:
        return {"result": results[asked["method"]]}
    return {"error": {"code": -32601, "message": "no such method"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def act(arguments, token, plan):
    if "exit" in arguments:
        sys.exit(arguments["exit"])
    for step in range(arguments.get("steps", 0)):
        time.sleep(0.1)
        if not arguments.get("silently"):
            send(method="notifications/progress", params={"progressToken": token, "progress": step})
    if "tools" in arguments:
        plan["tools"] = arguments["tools"]
        send(method="notifications/tools/list_changed")


def main(plan):
    with open("started", "w") as file:
        json.dump({"pid": os.getpid(), "env": dict(os.environ), "args": sys.argv[2:]}, file)
    if plan.get("hangs"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
    for line in sys.stdin:
        asked = json.loads(line)
        with open("asked", "a") as file:
            print(asked.get("method"), file=file)
        if "id" not in asked:
            continue
        params = asked.get("params") or {}
        if asked["method"] == "tools/call":
            act(params["arguments"], params["_meta"]["progressToken"], plan)
        print(plan.get("banner", ""), end="")
        send(id=asked["id"], **plan.get("extra", {}), **answer(asked, plan))
        if plan.get("storms") and asked["method"] == "tools/list":
            send(method="notifications/tools/list_changed")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
