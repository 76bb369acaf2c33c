import contextlib
import json
import time

import pytest

from pi_cli.tui.dialogs import TYPING_PAUSE
from tests.support.llm import FakeLLM
from tests.support.terminal import ENTER, PI, Terminal, wait_for


class ChatTerminal(Terminal):
    llm: FakeLLM

    def say(self, line):
        self.send(line + ENTER)
        self.wait_until_read()

    def choose(self, keys, *phrases):
        """Answer a question that came unasked, and so waits for typing to pause."""
        self.expect(*phrases)
        time.sleep(TYPING_PAUSE + 0.1)
        self.send(keys)
        self.wait_until_read()

    def request(self, number):
        wait_for(lambda: len(self.llm.requests) > number, lambda: self.text)
        return self.llm.requests[number]

    def idle(self, *phrases):
        """The screen, once it shows `phrases` and the agent has stopped."""
        self.expect(*phrases)
        wait_for(lambda: self.screen.title.startswith("pi"), lambda: self.text)
        self.expect_gone("esc stops")
        return self.text


@pytest.fixture
def llm(config):
    with FakeLLM() as server:
        yield server.configure(config)


@pytest.fixture
def chat(config, project):
    """Starts `pi chat` on a terminal, with a server that plays `steps`."""
    with contextlib.ExitStack() as stack:

        def start(*steps, args=(), ready="context", model=None, connected=True, pages=None, **terminal):
            llm = stack.enter_context(FakeLLM(*steps, pages=pages))
            if connected:
                llm.configure(config, **(model or {}))
            else:
                keyless = {"anthropic": {"baseUrl": llm.url, "apiKey": "$ANTHROPIC_API_KEY"}}
                (config / "models.json").write_text(json.dumps({"providers": keyless}))
            env = {"DISPLAY": "", "WAYLAND_DISPLAY": ""} | terminal.pop("env", {})
            started = stack.enter_context(ChatTerminal([*PI, "chat", *args], env=env, **terminal))
            started.llm = llm
            started.expect(ready)
            return started

        yield start
