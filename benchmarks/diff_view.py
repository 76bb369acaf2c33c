"""Times `/diff` on a real terminal, with 500 changed files and 50,000 changed lines.

Run it from the repository's root: python -m benchmarks.diff_view
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.conftest import NO_METADATA
from tests.support.llm import FakeLLM
from tests.support.terminal import ENTER, PI, RIGHT, Terminal
from tests.support.wire import say, use

FILES, LINES = 500, 100  # half of each file's lines are replaced


def make_project(project: Path) -> None:
    for number in range(FILES):
        lines = (
            f"{'old' if line % 20 < 10 else 'same'}_{number}_{line} = f({line})\n" for line in range(LINES)
        )
        (project / f"f{number:03}.py").write_text("".join(lines))
    for command in ("init -q", "add -A", "-c user.name=pi -c user.email=pi@localhost commit -qm all"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)


def milliseconds(terminal: Terminal, keys: str, shown: str) -> float:
    since, started = len(terminal.output), time.perf_counter()
    terminal.send(keys)
    if not terminal.wait_for_output(shown.encode(), since, 30):
        raise SystemExit(f"{shown!r} did not appear:\n{terminal.text}")
    return (time.perf_counter() - started) * 1000


def main() -> None:
    edit = use("bash", command="sed -i s/^old/new/ *.py")
    with tempfile.TemporaryDirectory() as folder, FakeLLM(edit, say("Edited.")) as llm:
        home, project = Path(folder, "home"), Path(folder, "project")
        (config := home / ".pi/agent").mkdir(parents=True)
        project.mkdir()
        make_project(project)
        llm.configure(config)
        env = {"HOME": str(home), "PI_CODING_AGENT_DIR": str(config), "XDG_DATA_HOME": str(home / "data")}
        env |= {"PI_LOCAL_SERVERS": "", "PI_OFFLINE": "1", **NO_METADATA}
        with Terminal([*PI, "chat", "go"], cwd=project, env=env, rows=35) as terminal:
            terminal.expect("Edited.", "500 files")
            print(f"open the session  {milliseconds(terminal, '/diff' + ENTER, 'file 1/500'):6.0f} ms")
            print(f"working tree      {milliseconds(terminal, '3', 'working tree'):6.0f} ms")
            jumps = [milliseconds(terminal, RIGHT, f"file {number}/500") for number in range(2, 52)]
            print(f"next file, median {statistics.median(jumps):6.0f} ms")
            terminal.send("/")
            pasted = "\x1b[200~new_499_89\x1b[201~"
            print(f"search            {milliseconds(terminal, pasted, 'match 1/1'):6.0f} ms")


if __name__ == "__main__":
    main()
