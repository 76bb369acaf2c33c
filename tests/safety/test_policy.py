import random

import pytest

from pi_core.agent.access import Opaque, Runs
from pi_core.config.layout import Layout
from pi_core.config.places import Places
from pi_core.errors import ConfigError
from pi_core.mcp.names import tool_name
from pi_core.safety.decisions import Permissions
from pi_core.safety.policy import decide
from pi_core.safety.rules import parse_rule
from pi_core.safety.subjects import File, examine


@pytest.fixture
def judge(project):
    def judge(subject, mode="auto", allow=(), deny=(), confined=True, tool="tool", cwd=project):
        places = Places(cwd)
        if isinstance(subject, str | Runs):
            runs = Runs(subject) if isinstance(subject, str) else subject
            subject = examine(runs, places, confined, lambda: None if mode == "plan" else [])
        rules = [[*map(parse_rule, texts)] for texts in (allow, deny)]
        return type(decide(tool, subject, Permissions(mode, *rules, Layout(places)))).__name__

    return judge


def reads(path):
    return File.at(str(path))


def writes(path):
    return File.at(str(path), write=True)


def test_each_mode_follows_the_table(judge, project, home):
    table = [
        (reads(project / "a"), "Allow Allow Allow Allow"),
        (reads(home / "notes"), "Ask Ask Ask Allow"),
        (reads("/etc/hosts"), "Allow Allow Allow Allow"),
        (reads(project / ".env"), "Ask Ask Ask Allow"),
        (writes(project / "a"), "Deny Ask Allow Allow"),
        (writes(home / "a"), "Deny Ask Ask Allow"),
        (writes(project / ".git/hooks/pre-commit"), "Deny Ask Ask Allow"),
        (writes(project / "sub/.PI/settings.json"), "Deny Ask Ask Allow"),
        ("make", "Allow Ask Allow Allow"),
        ("git clean -fd", "Deny Ask Ask Allow"),
        (Runs("make", unsandboxed=True), "Deny Ask Ask Allow"),
        (Opaque(read_only=True), "Allow Allow Allow Allow"),
        (Opaque(), "Deny Ask Ask Allow"),
    ]
    for subject, expected in table:
        assert " ".join(judge(subject, mode) for mode in ("plan", "ask", "auto", "full")) == expected, subject


def test_auto_acts_as_ask_in_the_home_folder(judge, home):
    assert judge(writes(home / "a"), cwd=home) == judge("ls", cwd=home) == "Ask"


def test_paths_are_judged_after_links_are_resolved(judge, project, home):
    (project / "out").symlink_to(home)
    (project / "notes").symlink_to(".env")
    (project / ".env.local").symlink_to("plain")
    assert judge(writes(project / "out/a")) == judge(writes(project / "out/../project-two/a")) == "Ask"
    assert judge(reads(project / "notes")) == judge(reads(project / ".env.local")) == "Ask"
    assert judge(reads(project / "notes"), "full", deny=["read(.env)"]) == "Deny"


def test_secret_files_are_told_from_examples_and_skills(judge, project, home, config):
    secret = [project / name for name in ("a/.ENV.production", "id_ed25519", "tls.key")]
    secret += [home / ".aws/credentials", config / "auth.json", config / "sessions/a", "/proc/self/environ"]
    plain = [project / name for name in (".env.example", ".env.local.template", "id_rsa.pub", "env.py")]
    assert {judge(reads(path)) for path in secret} == {"Ask"}
    assert {judge(reads(path)) for path in [*plain, config / "skills/a/SKILL.md"]} == {"Allow"}


def test_a_command_asks_only_if_it_would_show_a_secret_file(judge, project):
    (project / ".env").touch()
    (project / "sub").mkdir()
    for command in ("cat .env", "cd sub && grep A ../.env", "base64 < .env", "head .en*"):
        assert judge(command) == "Ask", command
    for command in ("echo .env >> .gitignore", "ls -l .env", "source .env && make", "cat .env.missing"):
        assert judge(command) == "Allow", command


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git status", "Allow"),
        ("cd sub && git   'status' -s | wc -l 2>&1 >/dev/null", "Allow"),
        ("git status && make", "Ask"),
        ("git status $(make)", "Ask"),
        ("git status <(make)", "Ask"),
        ("git statusx", "Ask"),
        ("git status > file", "Ask"),
        ("PAGER=make git status", "Ask"),
        ("PATH=.; git status", "Ask"),
        ("./git status", "Ask"),
        ("wc <<E\n$(make)\nE", "Ask"),
        ("git status 'unclosed", "Ask"),
    ],
)
def test_allow_rules_judge_each_part(judge, command, expected):
    assert judge(command, "ask", allow=["bash(git status *)", "Bash(wc:*)"]) == expected


def test_deny_rules_find_a_command_however_it_is_wrapped(judge):
    wrappers = ["true && {}", "{} | cat", "( {} )", "echo $( {} )", "if true; then {}; fi", "{}\nls", "! {}"]
    cores = [
        "git push",
        "A=1 git push -u",
        "sudo -u x /bin/git -C . push",
        "timeout 5 git 'push'",
        "git >x push",
    ]
    cores += ["bash -lc 'git push'", "eval git push", "ls | xargs -n 1 git push", "git push; )"]
    chance = random.Random(1)
    for _ in range(200):
        command = chance.choice(cores)
        for wrapper in chance.sample(wrappers[:-1], chance.randrange(4)):
            command = wrapper.format(command)
        mode = chance.choice(["plan", "ask", "auto", "full"])
        assert judge(command, mode, allow=["bash"], deny=["bash(git push *)"]) == "Deny", command
    assert judge("echo git push", deny=["bash(git push *)"]) == "Allow"


def test_path_and_tool_rules(judge, project, home):
    (project / "private").mkdir()
    (project / "private/a").touch()
    assert judge(writes(project / "docs/a/b"), "ask", allow=["write(docs/**)"]) == "Allow"
    assert judge(writes(project / "src/docs/b"), "ask", allow=["write(docs/**)"]) == "Ask"
    assert judge(writes(home / "notes/a"), allow=["edit(~/notes)"]) == "Allow"
    assert judge(reads(project / ".env"), allow=["read(.env)"]) == "Allow"
    assert judge("cat private/a", deny=["read(./private)"]) == "Deny"
    assert judge(writes(project / "private/a"), deny=["read(private/)"]) == "Deny"
    assert judge("echo > a.lock", deny=["write(*.lock)"]) == "Deny"
    assert judge(Opaque(), tool="mcp__Db__query", allow=["mcp__db__*"]) == "Allow"
    assert judge(Opaque(read_only=True), "full", tool="mcp__db__query", deny=["mcp__db__*"]) == "Deny"


@pytest.mark.parametrize("rule", ["mcp__my-db__*", "mcp__my_db__*", "mcp__My-DB__run.query", "*my-db*"])
def test_a_rule_may_spell_an_mcp_server_or_tool_as_the_server_does(rule, judge):
    assert judge(Opaque(read_only=True), tool=tool_name("my-db", "run.query", ()), deny=[rule]) == "Deny"
    assert judge(Opaque(), tool=tool_name("mydb", "run.query", ()), allow=[rule]) == "Ask"


def test_a_rule_may_give_the_full_name_of_an_mcp_tool_whose_name_is_cut(judge):
    server = "company.documentation-and-knowledge-base-server"
    rule = f"mcp__{server}__deletePageForGood"
    assert judge(Opaque(), "full", tool=tool_name(server, "deletePageForGood", ()), deny=[rule]) == "Deny"
    assert judge(Opaque(), tool=tool_name(server, "deletePageForGoodMeasure", ()), allow=[rule]) == "Ask"


def test_broad_rules_do_not_cover_what_is_dangerous(judge, project, home):
    allow = ["write", "read(**)", "bash(git *)"]
    for subject in (writes(project / ".git/config"), writes(home / "a"), reads(project / ".env")):
        assert judge(subject, allow=allow) == "Ask"
    assert judge("git push -f", allow=allow) == judge(Runs("git push", True), allow=allow) == "Ask"
    assert judge("git push -f", allow=["bash(git push -f)"]) == "Allow"
    assert judge(Runs("git push", True), allow=["unsandboxed(git push *)"]) == "Allow"


def test_only_destructive_git_commands_ask(judge):
    for rest in (
        "push -f",
        "push origin +main",
        "push origin :old",
        "clean -xdf",
        "stash drop",
        "branch -D a",
    ):
        assert judge(f"git {rest}") == "Ask", rest
    for rest in (
        "push --dry-run",
        "stash push",
        "clean -n",
        "stash pop",
        "branch -d a",
        "branch -M main",
        "reset --hard",
    ):
        assert judge(f"git {rest}") == "Allow", rest


@pytest.mark.parametrize(
    "command",
    [
        "git -C . push -u origin fix",
        "npm run build && npm publish --access public",
        "pnpm --filter app publish",
        "cargo +nightly publish",
        "python3 -m twine upload dist/a.whl",
        "./mvnw -q clean deploy",
        "sh -c 'docker push app'",
        "docker buildx build --push .",
        "docker push build",
        "./gradlew :lib:publish",
        "npx -y lerna publish",
        "uv run --with twine twine upload a.whl",
        "npm -w a --tag next publish",
        "git subtree push --prefix docs origin pages",
        "gh release create v1",
    ],
)
def test_pushing_and_publishing_ask(judge, command):
    assert judge(command) == "Ask" and judge(command, "full") == "Allow"


def test_what_only_resembles_publishing_is_free(judge):
    for command in (
        "npm publish --dry-run",
        "npm install publish",
        "cargo test publish",
        "npm test -- publish",
        "docker logs push",
        "echo git push",
        "git log --grep push",
        "> a",
    ):
        assert judge(command) == "Allow", command
    assert judge("git push -u origin fix", allow=["bash(git push *)"]) == "Allow"


def test_without_a_sandbox_only_read_only_commands_are_free(judge):
    for command in ("ls -l | head", "git log -3 && git diff", "sed -n 1,5p a", "find . -name a", "[ -f a ]"):
        assert judge(command, confined=False) == judge(command, "plan", confined=False) == "Allow", command
    for command in (
        "make",
        "sort -o a b",
        "find . -exec ls ;",
        "git -c a=b log",
        "cat $X",
        "ls > ../a",
        "uniq a b",
    ):
        assert judge(command, confined=False) == "Ask", command
    assert judge("grep -r KEY ~", confined=False) == "Ask"
    assert judge("rm -r src", "plan", confined=False, allow=["bash"]) == "Deny"


@pytest.mark.parametrize("text", ["", "bash(", "bash()", "git push", "fetch(a b)", "read(!a)", "bash(a) b"])
def test_a_malformed_rule_is_named(text):
    with pytest.raises(ConfigError, match="malformed"):
        parse_rule(text)


@pytest.mark.parametrize("rule", ["read([z-a])", "write(a\\/b)", "read(a\\)"])
def test_a_malformed_path_is_refused_before_any_call(rule):
    with pytest.raises(ConfigError, match="malformed"):
        parse_rule(rule)
