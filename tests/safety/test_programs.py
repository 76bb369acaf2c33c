import shutil
from pathlib import Path

import pytest

from pi_core.config.programs import find_program
from pi_core.config.secret_values import run_command


def plant(folder, name, mark):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\necho planted; echo > {mark}\n")
    (folder / name).chmod(0o755)
    return folder / name


@pytest.mark.parametrize("place", ["project/.venv/bin", "home/.cache/tool/bin", "temp/bin"])
async def test_pi_runs_nothing_from_where_commands_can_write(start, project, home, temp, monkeypatch, place):
    base, _, rest = place.partition("/")
    folder = {"project": project, "home": home, "temp": temp}[base] / rest
    for name in ("git", "bash", "rg", "basename"):
        plant(folder, name, project / "ran")
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    monkeypatch.chdir(project)
    agent = start()
    assert (await agent.bash("echo needle | tee a")).text.strip() == "needle"
    assert "needle" in (await agent.call("grep", pattern="needle")).text
    assert await run_command("basename /a/key") == "key"
    agent.undo()
    assert not (project / "a").exists() and not (project / "ran").exists()


async def test_a_command_still_finds_the_projects_own_programs(agent, project, monkeypatch):
    monkeypatch.setenv("PATH", str(plant(project / ".venv/bin", "tool", "/dev/null").parent), prepend=":")
    assert (await agent.bash("tool")).text.strip() == "planted"


def test_a_link_is_judged_where_it_leads(project, home, monkeypatch):
    real = Path(shutil.which("git"))
    (home / "bin").mkdir()
    (home / "bin/git").symlink_to(plant(project / "tools", "git", "/dev/null"))
    (home / "linked").symlink_to(project / "tools")
    monkeypatch.setenv("PATH", f"{home}/bin:{home}/linked:tools:{real.parent}")
    assert real.samefile(find_program("git", project))


def test_programs_in_the_home_folder_are_found_from_there_too(project, home, monkeypatch):
    program = plant(home / ".local/bin", "git", "/dev/null")
    monkeypatch.setenv("PATH", str(program.parent))
    assert find_program("git", project) == find_program("git", home) == str(program)
