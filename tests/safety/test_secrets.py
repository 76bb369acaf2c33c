import json
import random
import string

import pytest

from pi_core.safety.secrets.masking import Masker
from pi_core.safety.secrets.recognition import Secret
from pi_core.safety.secrets.search import NeedleIndex

VALUE = "q7Zr4mKx92LpWv81TbNc53Hd"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n{VALUE}\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    "name", ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "npm_config_authToken"]
)
@pytest.mark.parametrize("mode", ["plan", "auto"])
async def test_a_command_gets_no_secret_from_the_environment(start, monkeypatch, mode, name):
    monkeypatch.setenv(name, VALUE)
    result = await start(mode=mode).bash(f'echo "length ${{#{name}}}"')
    assert result.text.startswith("length 0") and f"Withheld as secret: {name}" in result.text


@pytest.mark.parametrize(
    ("name", "value", "given"),
    [
        ("DATABASE_URL", "postgres://me:Tr0ub4dor@localhost/app", "postgres://me:Tr0ub4dor@localhost/app"),
        ("DATABASE_URL", "postgres://me:hunter2@db.example/app", "postgres://db.example/app"),
        ("HTTPS_PROXY", "http://me:hunter2@proxy.example", "http://me:hunter2@proxy.example"),
        ("SSH_AUTH_SOCK", "/run/agent", "/run/agent"),
        ("TOKENIZERS_PARALLELISM", "false", "false"),
        ("MAX_TOKENS", "4096", "4096"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "config/dev.json", "config/dev.json"),
        ("DB_URL", "root:Tr0ub4dor@tcp(127.0.0.1:3306)/app", "root:Tr0ub4dor@tcp(127.0.0.1:3306)/app"),
        ("UV_INDEX", "own=https://me:hunter2@mirror.example", "own=https://me:hunter2@mirror.example"),
    ],
)
async def test_a_command_keeps_what_its_programs_need(agent, project, monkeypatch, name, value, given):
    agent.guard.state.config.settings.network = True  # or pi's own proxy would take the user's place
    monkeypatch.setenv(name, value)
    result = await agent.bash(f"printenv {name} | tee seen")
    assert (project / "seen").read_text().strip() == given
    assert "hunter2" not in result.text and "Tr0ub4dor" not in result.text and not agent.questions


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GOOGLE_CREDENTIALS", json.dumps({"type": "service_account", "private_key": PRIVATE_KEY})),
        ("DOCKER_AUTH_CONFIG", json.dumps({"auths": {"images.example": {"auth": VALUE}}})),
        ("DB_URL", f"root:{VALUE}@tcp(db.example:3306)/app"),
        ("DATABASE", f"host=db.example password={VALUE}"),
        ("STORE", f"Server=db.example;Password={VALUE};"),
        ("OTLP_HEADERS", f"Authorization=Bearer {VALUE}"),
        ("SSHPASS", VALUE),
        ("BW_SESSION", VALUE),
        ("DB_PASSWORD", f"${VALUE}"),
    ],
)
async def test_a_secret_inside_a_value_is_withheld_and_masked(start, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # it holds the value too
    assert (await start().bash(f"printenv {name}")).is_error
    shown = (await start(pass_env=[name]).bash(f"printenv {name}")).text
    assert f"[masked:{name}]" in shown and VALUE not in shown


async def test_the_model_can_ask_for_a_variable_and_sees_it_masked(agent, project, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", VALUE)
    monkeypatch.setenv("OTHER_TOKEN", VALUE[::-1])
    command = "echo $GITHUB_TOKEN$OTHER_TOKEN | tee seen"
    assert (await agent.bash(command, allow=["env(GITHUB_TOKEN)"])).is_error
    agent.answers = ["session"]
    for _ in range(2):
        result = await agent.bash(command, allow=["env(GITHUB_TOKEN)"])
        assert result.text.startswith("[masked:GITHUB_TOKEN]")
    assert (project / "seen").read_text() == f"{VALUE}\n"
    assert len(agent.questions) == 2 and "have the secret GITHUB_TOKEN" in repr(agent.questions[0])
    assert "masked" not in (await agent.bash(command)).text


@pytest.mark.parametrize(
    ("settings", "is_given"),
    [
        ({"pass_env": ["GITHUB_TOKEN"]}, True),
        ({"allow": ["env(GITHUB_*)"]}, True),
        ({"mode": "full"}, True),
        ({"allow": ["bash"]}, False),
        ({"allow": ["env(*)"], "deny": ["env(GITHUB_TOKEN)"]}, False),
        ({"mode": "full", "deny": ["env(GITHUB_TOKEN)"]}, False),
    ],
)
async def test_settings_decide_who_gets_a_variable(start, monkeypatch, settings, is_given):
    monkeypatch.setenv("GITHUB_TOKEN", VALUE)
    result = await start(**settings).bash("echo $GITHUB_TOKEN", allow=["env(GITHUB_TOKEN)"])
    assert VALUE not in result.text and ("[masked:GITHUB_TOKEN]" in result.text) == is_given


async def test_a_denied_variable_is_withheld_whatever_it_holds(start, monkeypatch):
    monkeypatch.setenv("CUSTOMER", "acme")
    agent = start(mode="full", deny=["env(CUSTOM*)"], pass_env=["CUSTOMER"])
    assert (await agent.bash("echo ${CUSTOMER:-unset}")).text == "unset"


async def test_a_provider_key_cannot_be_asked_for(start, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", VALUE)
    result = await start(allow=["env(*)"]).bash("echo ${ACME_API_KEY:-unset}", allow=["env(ACME_API_KEY)"])
    assert result.text == "unset"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".envrc", f"export API_TOKEN={VALUE}\n"),
        ("deploy/prod.env", f'NOTE="never closed\nAPI_TOKEN={VALUE}\n'),
        (".dev.vars", f"API_TOKEN = '{VALUE}' # staging\r\n"),
        (".env", f"API_TOKEN={VALUE}\r\n".encode("utf-16")),
        ("prod.tfvars", f'db_password = "{VALUE}"\n'),
        ("credentials.json", f'{{"installed":{{"client_id":"a","client_secret":"{VALUE}"}}}}'),
        ("config/secrets.yml", f"production:\n  secret_key_base: {VALUE}\n"),
        ("config/master.key", f"{VALUE}\n"),
        ("server.pem", PRIVATE_KEY),
        (".netrc", f"machine example.com login me password {VALUE}\n"),
        ("~/.npmrc", f"//mirror.example/:_authToken={VALUE}\n"),
        ("~/.m2/settings.xml", f"<server><id>a</id><password>{VALUE}</password></server>"),
        ("~/.pgpass", f"db.example:5432:app:me:{VALUE}\n"),
    ],
)
async def test_masks_learn_from_every_kind_of_secret_file(agent, project, home, name, content):
    file = home / name[2:] if name.startswith("~/") else project / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    (project / "app.log").write_text(f"sent {VALUE}, and then {VALUE[:20]}...\n")
    shown = (await agent.call("read", path="app.log")).text
    assert shown.count("[masked:") == 2 and VALUE[:8] not in shown


async def test_a_password_in_a_remote_is_masked(agent, git):
    git("remote", "add", "origin", f"https://me:{VALUE}@git.example/a.git")
    assert "https://me:[masked:URL_PASSWORD]@git.example/a.git" in (await agent.bash("git remote -v")).text


async def test_a_short_password_is_masked_unless_it_could_be_a_word(agent, project):
    (project / ".env").write_text("DB_PASSWORD=Tr0ub4dor&3\nREDIS_PASSWORD=postgres\n")
    (project / "a").write_text("Tr0ub4dor&3 postgres")
    assert (await agent.call("read", path="a")).text == "[masked:DB_PASSWORD] postgres"


async def test_ordinary_names_in_source_code_are_left_alone(agent, project):
    (project / ".env").write_text(
        "AUTH_USER_MODEL=accounts.CustomUser\nCACHE_KEY=user_profile_cache\nAPI_TOKEN=your-token-here\n"
        "# Set the password for the database\nDB_PASSWORD=myapp_development\nTOKEN_EXPIRES_IN=15m\n"
    )
    (project / "locales/en").mkdir(parents=True)
    (project / "locales/en/auth.json").write_text('{"confirmPassword": "Confirm password"}')
    source = """accounts.CustomUser user_profile_cache your-token-here myapp_development TOKEN_EXPIRES_IN=15m
        Enter the password for the user. Confirm password. http://example.com:3000?email=someone@example.com
        postgres://user:password@host/db amqp://u:%(password)s@host postgres://u:#{password}@host
        https://user:personal_access_token@example.com"""
    (project / "a.py").write_text(source)
    assert (await agent.call("read", path="a.py")).text == source


async def test_a_bundle_of_certificates_is_no_secret(agent, project):
    bundle = f"-----BEGIN CERTIFICATE-----\n{KEY_LINE}\n-----END CERTIFICATE-----\n"
    (project / "ca.pem").write_text(bundle)
    assert (await agent.call("read", path="ca.pem")).text == bundle
    (project / "ca.pem").write_text(bundle + PRIVATE_KEY)
    assert (await agent.call("read", path="ca.pem")).is_error


@pytest.mark.parametrize("seed", range(20))
def test_the_index_finds_what_a_plain_search_finds(seed):
    rng = random.Random(seed)
    needles = ["".join(rng.choices("abé0", k=rng.randint(1, 30))) for _ in range(rng.randint(1, 200))]
    text = "".join(rng.choice(needles)[: rng.randint(1, 40)] + "x" * rng.randrange(9) for _ in range(50))
    assert NeedleIndex(needles).found_in(text) == {needle for needle in needles if needle in text}


@pytest.mark.parametrize("seed", range(20))
def test_secrets_go_and_all_else_stays(seed):
    rng = random.Random(seed)
    letters = string.ascii_letters + string.digits
    values = ["k1" + "".join(rng.choices(letters, k=rng.randint(14, 60))) for _ in range(rng.randint(1, 99))]
    masker = Masker(Secret(f"S{index}", value) for index, value in enumerate(values))
    picks = [(rng.randrange(len(values)), "é \n"[: rng.randrange(4)]) for _ in range(40)]
    text = "".join(values[index] + gap for index, gap in picks)
    assert masker.mask(text) == "".join(f"[masked:S{index}]{gap}" for index, gap in picks)
