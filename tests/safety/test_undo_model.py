"""Random prompts, git commands, hand edits, kills, undos and redos, against the states that were seen.

`UNDO_SEQUENCES=1000 pytest` runs more of them.
"""

import os
import random
import stat
import subprocess
from unittest import mock

import pytest

from pi_core.undo.scanning import Scanning
from pi_core.undo.tracker import Tracker
from tests.support.machine import on_linux

NAMES = ["a", "b", "c", "a/a", "a/b", "b/a", "data/x", "data"]
FILE_COMMANDS = [
    "echo {n} > {a}",
    "echo {n} >> {a}",
    "mkdir -p {a}",
    "rm -rf {a}",
    "mv {a} {b}",
    "cp -a {a} {b}",
    "ln -sfn {n} {a}",
    "ln -f {a} {b}",
    "chmod 700 {a}",
    "sed -i s/^/{n}/ {a}",
    "rm -rf {a}; mkdir -p {a}; echo {n} > {a}/a",
    "mv {a} $TMPDIR/{n}; mv $TMPDIR/{n} {b}",
]
GIT_COMMANDS = [
    "git add -A",
    "git add -A; git commit -qm {n}",
    "git commit -q --amend --allow-empty -m {n}",
    "git checkout -qB {branch}",
    "git checkout -q {branch}",
    "git checkout -q --detach",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git stash -qu",
    "git stash pop",
    "git merge -q --no-ff {branch}",
    "git merge --abort",
    "git rebase -q {branch}",
    "git rebase --abort",
    "git branch -D {branch}",
    "git tag -f t",
    "git pack-refs --all",
    "git clean -qfd",
]
NESTED_COMMANDS = [
    "git init -q lib; git -C lib commit -q --allow-empty -m {n}",
    "[ -d lib/.git ] && echo {n} > lib/f && git -C lib add f && git -C lib commit -qm {n}",
    "rm -rf lib",
    "rm -rf lib2; mv lib lib2",
]
GIT_STATE = """
for top in . lib lib2; do [ -d $top/.git ] && (cd $top; echo $top; cat .git/HEAD; git for-each-ref
git stash list --format='%H %gs'; git ls-files -s; ls .git | grep -E '^(MERGE_HEAD|rebase-)'); done
"""


def shell(script, cwd):
    return subprocess.run(["sh", "-c", script], cwd=cwd, capture_output=True, text=True).stdout


def state_of(project):
    """All but the user's own files."""
    state = {"git": shell(GIT_STATE, project)}
    for folder, folders, files in os.walk(project):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (project / folder / name for name in folders + files if not name.startswith("mine")):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            state[str(path.relative_to(project))] = mode, content
    return state


class Trial:
    def __init__(self, seed, project, start):
        self.chance, self.project = random.Random(seed), project
        self.start = lambda: start(mode="full" if seed % 3 == 0 else "auto")
        self.agent = self.start()
        self.done, self.undone = [state_of(project)], []
        self.mine, self.story, self.count = {}, [], 0

    def script(self):
        chance, lines = self.chance, []
        for _ in range(chance.randint(1, 4)):
            self.count += 1
            (commands,) = chance.choices([FILE_COMMANDS, GIT_COMMANDS, NESTED_COMMANDS], [6, 5, 1])
            a, b = chance.sample(NAMES, 2)
            lines.append(chance.choice(commands).format(a=a, b=b, n=self.count, branch=chance.choice("mxy")))
        self.story.append(lines)
        (self.project.parent / "temp/job.sh").write_text("\n".join(lines))
        return "sh $TMPDIR/job.sh"

    async def prompt(self, killed=False):
        self.agent.prompt(str(self.count))
        if self.chance.random() < 0.3:
            self.story.append("write")
            await self.agent.write(f"new{self.count}/file", "text")
        if self.chance.random() < 0.5:
            await self.agent.bash(self.script())
            self.edit_by_hand()
        if killed:  # nothing more is written, and its locks go
            with mock.patch.object(Tracker, "settle"), mock.patch.object(Scanning, "_end"):
                await self.agent.bash(self.script())
            recorder = self.agent.guard._recorder
            with recorder._lock:
                recorder._step = None
                recorder._held.close()
            self.agent = self.start()
            if self.agent.guard.mode == "full":  # a snapshot cannot tell an edit just after a kill
                self.agent.checkpoints.plan_undo()
        else:
            await self.agent.bash(self.script())
            await self.agent.guard.end_prompt()
        if (state := state_of(self.project)) != self.done[-1]:
            self.done.append(state)
            self.undone = []

    async def kill(self):
        await self.prompt(killed=True)

    def edit_by_hand(self):
        name = f"mine{self.chance.randrange(3)}"
        self.mine[name] = f"by hand {self.count}"
        (self.project / name).write_text(self.mine[name])

    def look_by_hand(self):
        shell(self.chance.choice(["git status", "git pack-refs --all", "git repack -q"]), self.project)

    def undo(self):
        if len(self.done) > 1:
            plan = self.agent.undo()
            self.undone.append(self.done.pop())
            assert not plan.conflicts, plan.notes

    def undo_past_an_edit(self):
        """The edited file stays, and goes back too once it is as the prompt left it."""
        plan = self.agent.checkpoints.plan_undo() if len(self.done) > 1 else None
        paths = [self.project / file.path for file in plan.files if file.action == "restore"] if plan else []
        for path in [each for each in paths if not each.is_symlink() and each.stat().st_nlink == 1][:1]:
            old = path.read_bytes()
            path.write_text("edited by hand")
            assert self.agent.undo().conflicts and path.read_text() == "edited by hand"
            path.write_bytes(old)
            self.agent.undo()
            self.done.pop()
            self.undone = []

    def redo(self):
        if self.undone:
            assert not self.agent.redo().conflicts
            self.done.append(self.undone.pop())

    async def run(self):
        moves = [
            self.prompt,
            self.kill,
            self.edit_by_hand,
            self.look_by_hand,
            self.undo,
            self.undo_past_an_edit,
            self.redo,
        ]
        planned = self.chance.choices(moves, [7, 1, 1, 1, 3, 1, 2], k=14)
        while planned or len(self.done) > 1:
            move = planned.pop() if planned else self.undo
            self.story.append(move.__name__)
            if waiting := move():
                await waiting
            now, expected = state_of(self.project), self.done[-1]
            mine = {path.name: path.read_text() for path in self.project.glob("mine*")}
            wrong = sorted(now.items() - expected.items()), sorted(expected.items() - now.items())
            assert wrong == ([], []) and mine == self.mine, f"{self.story} {wrong}"
        assert "missing" not in shell("git fsck 2>&1", self.project)


@on_linux
@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEQUENCES", 6))))
async def test_undo_and_redo_lead_back_to_the_states_that_there_were(seed, project, git, start):
    (project / ".git/info/exclude").write_text("mine*\ndata\nlib\nlib2\n")
    shell(
        "echo 0 > c; mkdir a data; cp c a/a; cp c data/x; git checkout -qb m; git add .; git commit -qm 0",
        project,
    )
    await Trial(seed, project, start).run()
