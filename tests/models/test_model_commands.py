"""`pi models`, `pi login` and `pi logout`."""

import subprocess

import pytest

from tests.support.llm import FakeLLM
from tests.support.models import write_providers
from tests.support.terminal import PI, Terminal
from tests.support.wire import Refusal

GOOD = "good-key-0123456789"


def pi(*args, stdin=b""):
    done = subprocess.run([*PI, *args], input=stdin, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.fixture
def groq():
    def models(headers):
        key = headers["authorization"]
        return {"data": []} if key == f"Bearer {GOOD}" else Refusal(401, f"bad key: {key}")

    with FakeLLM(pages={"/v1/models": models}) as llm:
        write_providers(groq={"baseUrl": f"{llm.url}/v1"})
        yield llm


def test_a_piped_key_is_checked_saved_and_removed(groq, config):
    status, output = pi("login", "groq", stdin=b"wrong-key-0123456789")
    assert status == 2 and "refused" in output and "wrong-key" not in output
    assert not (config / "auth.json").exists()
    assert pi("login", "Groq", stdin=f"\ufeff{GOOD}\r\n".encode())[0] == 0
    assert f'"{GOOD}"' in (config / "auth.json").read_text()
    assert pi("logout")[0] == 0 and GOOD not in (config / "auth.json").read_text()


def test_a_typed_key_is_not_echoed(groq, config):
    with Terminal([*PI, "login"]) as terminal:
        terminal.expect("Provider (")
        terminal.send("groq\r")
        terminal.expect("Groq key")
        terminal.send(f"{GOOD}\r")
        assert terminal.wait() == 0
    assert GOOD.encode() not in terminal.output and GOOD in (config / "auth.json").read_text()


def test_the_table_shows_names_as_text_and_an_unknown_price_as_unknown():
    models = [{"id": "[/b]odd\x1b[31m"}, {"id": "priced", "cost": {"input": 1.5, "output": 6}}]
    write_providers(mine={"api": "openai-completions", "baseUrl": "https://llm.example", "models": models})
    status, output = pi("models")
    assert status == 0 and [line.split()[:5] for line in output.splitlines()[1:]] == [
        ["mine/[/b]odd", "128k", "16k", "?", "?"],
        ["mine/priced", "128k", "16k", "1.5", "6"],
    ]
    assert "odd" not in pi("models", "PRICED")[1]
