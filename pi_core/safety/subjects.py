"""The facts about a call that the policy judges."""

import os
from collections.abc import Callable

from msgspec import Struct, field

from pi_core.agent.access import Fetches, Opaque, Runs
from pi_core.agent.tool import ToolError
from pi_core.config.places import Places
from pi_core.safety import commands
from pi_core.safety.rules import PermissionRule, parse_need
from pi_core.safety.shell import CommandLine, SimpleCommand, parse

MAX_COMMAND_CHARACTERS = 128 * 1024  # Linux's limit for one argument


class File(Struct):
    named: str  # absolute, as the call gave it
    real: str  # with links resolved
    write: bool = False

    @classmethod
    def at(cls, path: str, write: bool = False) -> "File":
        return cls(os.path.normpath(path), os.path.realpath(path), write)


class Command(Struct):
    script: CommandLine
    files: list[File]  # those that it visibly reads or writes
    unsandboxed: bool  # the model asks to leave the sandbox
    confined: bool  # a sandbox works here
    losses: list[tuple[SimpleCommand, str]]  # parts whose effect undo could not restore, with that effect
    needs: list[PermissionRule] = field(default_factory=list)  # what it asks for beyond the sandbox
    unenforced: str = ""  # what this machine's sandbox would not hold it to

    @property
    def runs_confined(self) -> bool:
        return self.confined and not self.unsandboxed

    @property
    def variables(self) -> list[str]:
        return [need.pattern for need in self.needs if need.name == "env"]

    @property
    def publishes(self) -> bool:
        return any(map(commands.publishes, self.script.parts))


Subject = File | Command | Fetches | Opaque


def files_of(subject: Subject) -> list[File]:
    if isinstance(subject, Command):
        return subject.files
    return [subject] if isinstance(subject, File) else []


def changes_things(subject: Subject) -> bool:
    match subject:
        case File():
            return subject.write
        case Command():
            return not commands.changes_nothing(subject.script)
        case Fetches():
            return False
    return not subject.read_only


def examine(runs: Runs, places: Places, confined: bool, unsaved: Callable[[], list[str] | None]) -> Command:
    """`unsaved` lists what undo could not bring back. If it gives `None`, no deletion can be undone."""
    if len(runs.command) > MAX_COMMAND_CHARACTERS:
        raise ToolError("The command is over the limit of 128 KB. Write it to a script, and run that.")
    script = parse(runs.command, places.cwd)
    read = {path: None for part in script.parts for path in commands.files_read(part)}
    written = {path: None for part in script.parts for path in commands.files_written(part)}
    files = [*map(File.at, read), *(File.at(path, write=True) for path in written)]
    losses = [(part, effect) for part in script.parts if (effect := commands.git_loss(part))]
    if deleting := list(filter(commands.discards_files, script.parts)):
        paths = unsaved()
        for part in deleting:
            if paths is None:
                losses.append((part, "discards files"))
            elif path := commands.deleted_among(part, paths, places.git_folders):
                losses.append(
                    (part, f"{'resets' if part.core[0] == 'git' else 'deletes'} {places.show(path)}")
                )
    needs = list({parse_need(text, places.cwd): None for text in runs.needs})
    return Command(script, files, runs.unsandboxed, confined, losses, needs)
