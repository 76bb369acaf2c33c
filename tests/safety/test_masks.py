import re
from pathlib import Path

import pytest

from pi_core.agent.tool import ToolContext
from pi_core.safety.secrets.files import secrets_of
from pi_core.tools.output import KEPT_BYTES, Output

TOKEN = "tok-0123456789abcdef"


def shows_a_piece(shown):
    return any(TOKEN[start : start + 4] in repr(shown) for start in range(len(TOKEN) - 3))


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export DB_PASSWORD = 'a b#c'  # note", "a b#c"),
        ('apiKey="abc"', "abc"),
        ("SMTP_PASS=abc # note", "abc"),
        ("DATABASE_URL=postgres://me:hunter2@db/app", "hunter2"),
        ("HOOK=https://example.com/T0a1b2c3d4e5f6g7h8i9j0", "https://example.com/T0a1b2c3d4e5f6g7h8i9j0"),
        ("HOST=database.internal.example", None),
        ("AUTHOR=Somebody Important", None),
        ("TOKEN_URL=https://example.com/token", None),
        ("KEY_FILE=./certs/server.pem", None),
        ("# SECRET=abc", "abc"),
        ("SECRET=", None),
        ("API_KEY: abc", "abc"),
        ('PASSWORD="never closed', "never closed"),
        ("AUTH_USER_MODEL=accounts.CustomUser", None),
        ("CACHE_KEY=user_profile", None),
        ("MAX_TOKENS=4096", None),
        ("PASSWORD=${OTHER}", None),
        ("SSH_KEY=~/.ssh/deploy", None),
    ],
)
def test_only_secret_values_are_picked(line, value):
    assert {secret.value for secret in secrets_of(".env", line + "\nPORT=80\n")} == (
        {value} if value else set()
    )


async def test_long_values_are_masked_anywhere_and_short_ones_beside_their_name(agent, project):
    (project / ".env").write_bytes(f"\ufeffTOKEN={TOKEN}\r\nDB_PASSWORD=postgres\r\n".encode())
    (project / "a").write_text(f'x{TOKEN}x DB_PASSWORD=postgres "DB_PASSWORD": "postgres" use postgres')
    assert (await agent.call("read", path="a")).text == (
        'x[masked:TOKEN]x DB_PASSWORD=[masked:DB_PASSWORD] "DB_PASSWORD": "[masked:DB_PASSWORD]" use postgres'
    )


async def test_updates_details_and_errors_are_masked(start, project):
    agent, updates = start(keys=[TOKEN, "ollama"], mode="full"), []
    (project / "a").write_text(f"{TOKEN}\nollama\n")
    context = ToolContext(cwd=project, update=updates.append)
    shown = [await agent.call("bash", context, command="cat a; sleep 0.2"), *updates]
    shown += [await agent.edit("a", TOKEN[:-1] + "X\nollama", "x"), await agent.edit("a", "ollama", "b")]
    assert updates and "ollama" in shown[0].text
    assert all(TOKEN not in repr(result) and "[masked:" in repr(result) for result in shown)


async def test_nested_new_and_moved_files_are_masked(agent, project):
    (project / "apps/api").mkdir(parents=True)
    (project / "apps/api/.env").write_text(f"TOKEN={TOKEN}\n")
    assert TOKEN not in (await agent.bash("grep -r TOKEN .")).text
    (project / ".env.local").write_text("SECRET=another-long-value\n")
    (project / "job.sh").write_text("mv .env.local moved; cat moved")
    assert (await agent.bash("sh job.sh")).text.strip() == "SECRET=[masked:SECRET]"


async def test_a_mask_is_never_written_back(start, project):
    agent = start(mode="full")
    (project / ".env").write_text(f"TOKEN={TOKEN}\n")
    seen = (await agent.call("read", path=".env")).text
    for result in (await agent.write(".env", seen + "A=1\n"), await agent.bash(f"echo '{seen}' > .env")):
        assert result.is_error and "destroy the real value" in result.text
    assert (project / ".env").read_text() == f"TOKEN={TOKEN}\n"


async def test_a_file_that_speaks_of_masks_can_be_edited(agent, project):
    (project / "a.md").write_text("It shows [masked:NAME].\n")
    assert not (await agent.edit("a.md", "shows [masked:NAME]", "prints [masked:NAME]")).is_error


@pytest.mark.parametrize("mode", ["plan", "auto", "full"])
async def test_commands_get_provider_keys_only_by_a_setting(start, monkeypatch, mode):
    monkeypatch.setenv("ACME_API_KEY", "short")
    command = "echo ${ACME_API_KEY:-unset}"
    assert (await start(mode=mode).bash(command)).text.strip() == "unset"
    assert (await start(mode=mode, pass_env=["ACME_API_KEY"]).bash(command)).text.strip() == "short"


async def test_a_variable_that_holds_a_key_is_withheld_whatever_its_name(start, monkeypatch):
    monkeypatch.setenv("MINE", TOKEN)
    assert (await start(keys=[TOKEN], mode="full").bash("echo ${MINE:-unset}")).text == "unset"


async def test_a_nested_file_is_known_before_any_command(agent, project):
    (project / "api").mkdir()
    for name in ("api/.env", "notes"):
        (project / name).write_text(f"TOKEN={TOKEN}\n")
    assert (await agent.call("read", path="notes")).text == "TOKEN=[masked:TOKEN]\n"


@pytest.mark.parametrize("tool", ["read", "bash", "grep", "edit"])
async def test_no_piece_of_a_secret_shows_wherever_a_line_is_cut(start, project, tool):
    agent, context = start(keys=[TOKEN], mode="full"), ToolContext(cwd=project, max_bytes=1000)
    arguments = {
        "read": {"path": "a"},
        "bash": {"command": "cat a"},
        "grep": {"pattern": "price"},
        "edit": {"path": "a", "oldText": "total = price * 3", "newText": ""},
    }[tool]
    for shift in range(0, len(TOKEN), 3):
        filler = "." * shift + TOKEN * 50 + "." * shift
        (project / "a").write_text(f"{filler} total = price * 2 {filler}\n")
        result = await agent.call(tool, context, **arguments)
        assert "[masked:" in result.text and not shows_a_piece(result.content[0])
        if tool == "read":
            rest = await agent.bash(re.search(r"run: (.*)\. The next", result.text)[1])
            assert "[masked:" in rest.text and not shows_a_piece(rest.text)


async def test_half_a_secret_is_masked_while_the_rest_is_awaited(start, project):
    agent, updates = start(keys=[TOKEN], mode="full"), []
    context = ToolContext(cwd=project, update=lambda part: (updates.append(part), context.interrupt.set()))
    result = await agent.call("bash", context, command=f"printf {TOKEN[:-1]}; sleep 600")
    assert updates[0].text == result.content[0].text == "[masked:API_KEY]…"


async def test_long_output_is_masked_in_its_file_too(start, project):
    agent = start(keys=[TOKEN], mode="full")
    result = await agent.bash(f"yes {TOKEN} | head -3000")
    assert Path(re.search(r" in (.*)\]$", result.text)[1]).read_text() == "[masked:API_KEY]\n" * 3000
    output = Output(agent.guard.mask)
    for chunk in (b"\xff" * KEPT_BYTES, TOKEN[:9].encode(), TOKEN[9:].encode()):
        output.add(chunk)
    spill = Path(re.search(r" in (.*)\]", output.take(100, final=True)[1])[1])
    assert spill.read_bytes() == b"\xff" * KEPT_BYTES + b"[masked:API_KEY]"
