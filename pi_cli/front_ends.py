"""Starting the front end that the command line asks for. Only that one is imported."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from pi_cli.startup import defer_own_imports
from pi_cli.stderr import say
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions

if TYPE_CHECKING:
    from pi_cli.options import OutputOptions


def open_chat(
    options: SessionOptions,
    words: list[str],
    joins_words: bool = True,
    pick: bool = False,
    verbose: bool = False,
    worktree: str | None = None,
) -> int:
    defer_own_imports()
    from pi_cli.run.prompt_input import read_words
    from pi_cli.tui.launch import chat

    prompts = read_words(words, joins_words, requires_files=False)
    if verbose:
        options.settings["quietStartup"] = False
    with _workplace(worktree, options) as warning:
        while (ending := chat(options, prompts, pick, warning)).sequel and not ending.status:
            if ending.sequel == "demo":
                from pi_cli.demo import demo

                if status := demo():
                    return status
                pick = False
    return ending.status


def answer(
    options: SessionOptions,
    output: "OutputOptions",
    words: list[str],
    worktree: str | None,
    joins_words: bool,
) -> int:
    if output.mode == "rpc":
        if words:
            raise UsageError("RPC mode takes no prompt or file here. Send it with the `prompt` command.")
        from pi_cli.rpc.server import serve

        with _workplace(worktree, options):
            return serve(options)
    from pi_cli.run.command import run
    from pi_cli.run.prompt_input import read_prompts

    prompts = read_prompts(words, joins_words)
    if worktree is not None and output.file:
        output.file = output.file.absolute()
    with _workplace(worktree, options) as warning:
        if warning:
            say(warning)
        return run(options, output, prompts)


def _workplace(worktree: str | None, options: SessionOptions) -> AbstractContextManager[str]:
    if worktree is None:
        return nullcontext("")
    from pi_cli.commands.worktree import working_in

    return working_in(worktree, options)


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def require_terminal() -> None:
    if not has_terminal():
        raise UsageError('The chat needs a terminal. In a pipe or a script, use `pi run "PROMPT"`.')
