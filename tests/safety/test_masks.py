import pytest

from pi_core.agent.tool import ToolContext
from pi_core.safety.masks import env_secrets

TOKEN = "tok-0123456789abcdef"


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
        ("# SECRET=abc", None),
        ("SECRET=", None),
    ],
)
def test_only_secret_values_are_picked(line, value):
    assert {found for _, found in env_secrets(line + "\nPORT=80\n")} == ({value} if value else set())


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
