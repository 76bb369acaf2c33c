"""What the sandbox adds to a command, and what a snapshot of 20,000 files takes."""

import asyncio
import os
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from pi_core.agent.tool import ToolContext
from pi_core.config.settings import Mode, PermissionSettings
from pi_core.safety.guard import Guard
from pi_core.safety.journal import Journal
from pi_core.tools.toolbox import Toolbox


async def report(name: str, work: Callable[[], Awaitable[object]], runs: int) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        await work()
        times.append((time.perf_counter() - start) * 1000)
    print(f"{name}: first {times[0]:.0f} ms, then a median of {statistics.median(times[1:]):.1f} ms")


async def time_command(project: Path, mode: Mode, command: str, runs: int) -> None:
    toolbox, guard = Toolbox(), Guard(project, PermissionSettings(mode), set, set(), print)
    bash, context = toolbox.tools["bash"], ToolContext(cwd=project)
    args = bash.parse({"command": command})
    guard.begin_prompt("session", "prompt", "")
    await report(f"`{command}` in {mode} mode", lambda: guard.run(bash, args, context), runs)
    await toolbox.close()
    guard.close()


async def main(folder: Path) -> None:
    project = folder / "project"
    for name in ("project", "home/.ssh", "temp"):
        (folder / name).mkdir(parents=True)
    os.environ.update(HOME=f"{folder}/home", PI_CODING_AGENT_DIR=f"{folder}/home/pi", TMPDIR=f"{folder}/temp")
    await time_command(project, "auto", "true", 50)
    await time_command(project, "full", "true", 50)
    for number in range(20_000):
        path = project / f"{number // 800}/{number // 20}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(random.randbytes(1500).hex())
    journal = Journal(str(project))
    with journal.locked():
        await report("snapshot of 20,000 files", lambda: asyncio.to_thread(journal.snapshot), 10)
    await time_command(project, "auto", "date >> changed", 10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
