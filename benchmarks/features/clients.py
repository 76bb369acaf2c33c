"""The least that a program needs to drive pi through RPC or ACP."""

import json
import subprocess
from typing import Self

from benchmarks.agents import Agent


class Client:
    def __init__(self, agent: Agent, *args: object) -> None:
        pipe = subprocess.PIPE
        command = [agent.program.path, *args]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=agent.project, env=agent.env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def exchange(self, record: dict, start: bytes) -> dict:
        """Only the line that begins with `start` is parsed, so that the time is pi's."""
        self.process.stdin.write(json.dumps(record).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(next(line for line in self.process.stdout if line.startswith(start)))


class Rpc(Client):
    def __init__(self, agent: Agent, *args: object) -> None:
        super().__init__(agent, "--mode", "rpc", *args)

    def ask(self, command: str, /, **fields: object) -> None:
        response = self.exchange({"type": command, **fields}, b'{"type":"response"')
        assert response["success"], response

    def prompt(self) -> None:
        settled = self.exchange({"type": "prompt", "message": "go"}, b'{"type":"agent_settled"')
        assert settled["reason"] == "done", settled


class Acp(Client):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent, "acp")
        self._place = {"cwd": str(agent.project), "mcpServers": []}
        self._thread = ""

    def ask(self, method: str, **params: object) -> dict:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.exchange(request, b'{"jsonrpc":"2.0","id":1,')["result"]

    def initialize(self) -> None:
        self.ask("initialize", protocolVersion=1)

    def open(self, thread: str = "") -> None:
        if thread:
            self.ask("session/load", sessionId=thread, **self._place)
        self._thread = thread or self.ask("session/new", **self._place)["sessionId"]

    def prompt(self) -> None:
        self.ask("session/prompt", sessionId=self._thread, prompt=[{"type": "text", "text": "go"}])
