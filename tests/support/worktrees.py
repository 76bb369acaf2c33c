"""A real repository for tests of worktrees."""

import subprocess


def shell(command, folder):
    return subprocess.run(
        ["sh", "-ec", command], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit_project(project):
    """Returns the folder in which its worktrees will be."""
    shell("git init -q; git config user.name t; git config user.email t@example.invalid", project)
    shell("echo old > a.txt; echo '*.log' > .gitignore; git add .; git commit -qm first", project)
    return project.resolve().with_name(f"{project.name}.pi-worktrees")
