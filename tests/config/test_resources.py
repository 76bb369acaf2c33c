import pytest

from pi_core.config.templates import Template
from pi_core.errors import ConfigError
from tests.support.resources import load_resources

SKILL = "---\nname: deploy\ndescription: >\n  Ship it\n  safely\n---\nSKILL BODY\n"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def test_instructions_come_from_the_user_and_then_from_each_folder_downward(config, project):
    put(config / "AGENTS.md", "USER")
    put(project.parent / "CLAUDE.md", "ABOVE")
    put(project / "agents.md", b"\xef\xbb\xbfROOT\r\n")
    put(project / "CLAUDE.md", "TWIN")
    put(project / "sub/AGENTS.md", "HIDDEN")
    put(project / "sub/AGENTS.override.md", "NEAR")
    text = load_resources(project / "sub", trusted=False).sections["instructions"]
    assert [line for line in text.split("\n") if line and "<" not in line] == [
        "USER",
        "ABOVE",
        "ROOT",
        "NEAR",
    ]


def test_a_projects_instructions_cannot_be_a_link_to_a_private_file(home, project):
    put(home / ".ssh/id_ed25519", "PRIVATE")
    (project / "AGENTS.md").symlink_to(home / ".ssh/id_ed25519")
    resources = load_resources(project, trusted=False)
    assert not resources.sections["instructions"] and "AGENTS.md" in resources.warnings[0]


@pytest.mark.parametrize("place", ["agent/skills/group/deploy/SKILL.md", ".agents/skills/deploy/skill.md"])
@pytest.mark.parametrize("data", [SKILL.encode(), b"\xef\xbb\xbf\r\n" + SKILL.replace("\n", "\r\n").encode()])
def test_a_skill_is_listed_briefly_and_loaded_on_demand(home, project, place, data):
    put(home / place, data)
    resources = load_resources(project, trusted=False)
    assert "Ship it safely" in resources.sections["skills"] and "BODY" not in resources.sections["skills"]
    expanded = resources.expand("/skill:deploy to staging")
    assert "SKILL BODY" in expanded and expanded.endswith("to staging")


def test_a_skill_for_the_user_alone_is_not_listed(project):
    put(project / ".agents/skills/x/SKILL.md", "---\ndescription: d\ndisable-model-invocation: true\n---\nb")
    resources = load_resources(project, trusted=True)
    assert not resources.sections["skills"] and list(resources.skills) == ["x"]


def test_a_trusted_project_overrides_the_user_and_an_untrusted_one_is_ignored(config, project):
    for folder, word in ((config, "user"), (project / ".pi", "project")):
        put(folder / "prompts/review.md", word)
        put(folder / "SYSTEM.md", word)
    for trusted, word in ((False, "user"), (True, "project")):
        resources = load_resources(project, trusted)
        assert resources.expand("/review") == resources.system_prompt == word


@pytest.mark.parametrize("data", [b"---\nname: [\n---\n", b"no description", "---\n".encode("utf-16")])
def test_a_broken_file_is_named_and_the_rest_load(config, project, data):
    put(config / "skills/bad/SKILL.md", data)
    put(config / "skills/deploy/SKILL.md", SKILL)
    resources = load_resources(project, trusted=False)
    assert list(resources.skills) == ["deploy"] and "bad/SKILL.md" in resources.warnings[0]


def test_upstreams_argument_hints_need_no_quotes(config, project):
    put(
        config / "prompts/fix.md",
        "---\ndescription: Fix: an issue\nargument-hint: [issue] [focus]\n---\nFix $1",
    )
    assert load_resources(project).templates["fix"].description == "Fix: an issue"


@pytest.mark.parametrize(
    ("body", "line", "expected"),
    [
        ("$1|$2|$3", 'a "b c"', "a|b c|"),
        ("$@ = $ARGUMENTS", "a  b", "a b = a b"),
        ("${1:-x} ${2:-y z} ${@:-w}", "a", "a y z a"),
        ("${@:2} / ${@:2:1}", "a b c", "b c / b"),
        ("$1|$2", "doesn't \"open", "doesn't|\"open"),
        ("$1", r'"the \"fast\" path"', 'the "fast" path'),
        ("$1 $2", "$2 b", "$2 b"),
        ("Fix $@", 'if x:\n    print "a"', 'Fix if x:\n    print "a"'),
        ("${1:-$HOME}", "", "$HOME"),
        ("No places.", "but keep  this", "No places.\n\nbut keep  this"),
    ],
)
def test_template_arguments(body, line, expected):
    assert Template("t", "", body, None).expand(line) == expected


def test_text_that_names_no_template_is_left_alone(project):
    assert load_resources(project, trusted=False).expand("/usr/bin is odd") == "/usr/bin is odd"


def test_links_and_aliases_cannot_multiply_a_projects_skills(project):
    folder = project / ".agents/skills"
    aliases = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    put(
        folder / "x/SKILL.md",
        "\n".join(["---", "k0: &k0 a", *aliases, "name: *k11", "description: d", "---"]),
    )
    for number in range(30):
        (folder / f"loop{number}").symlink_to(".")
    assert list(load_resources(project, trusted=True).skills) == ["x"]


def test_a_skill_whose_file_has_gone_is_not_sent_empty(config, project):
    put(config / "skills/deploy/SKILL.md", SKILL)
    resources = load_resources(project, trusted=False)
    (config / "skills/deploy/SKILL.md").unlink()
    with pytest.raises(ConfigError, match="gone"):
        resources.expand("/skill:deploy")
