"""Agent Skills: the model sees a line about each, and reads the file when it needs it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from pi_core.config.markdown import list_folder, read_document, text_field
from pi_core.errors import ConfigError

MAX_DEPTH = 5
MAX_DESCRIPTION = 1024


class Skill(Struct):
    name: str
    description: str
    path: Path
    listed: bool  # false if only the user may invoke it

    @property
    def places(self) -> list[str]:
        """What the model must be able to read: its file, and its folder if it has one of its own."""
        folders = [self.path.parent] if self.path.stem.lower() == "skill" else []
        return [os.path.realpath(path) for path in (self.path, *folders)]

    def expand(self, request: str) -> str:
        if not os.path.isfile(self.path):
            raise ConfigError(f"The skill's file {self.path} is gone. Put it back, or reload.")
        body = read_document(self.path)[1]
        head = f'<skill name="{self.name}" location="{self.path}">'
        skill = f"{head}\nIts paths are relative to {self.path.parent}.\n\n{body}\n</skill>"
        return f"{skill}\n\n{request}".strip()


def as_typed(prompt: str) -> str:
    """The inverse of `Skill.expand`, for showing a prompt. Any other comes back as it is."""
    skill = re.match(r'(?s)<skill name="([^"\s]+)" location=.*?\n</skill>\s*', prompt)
    return f"/skill:{skill[1]} {prompt[skill.end() :]}".rstrip() if skill else prompt


def skill_files(folder: Path, depth: int = 0, entered: set[str] | None = None) -> Iterator[Path]:
    """Links are followed, but no folder is entered twice."""
    entered = set() if entered is None else entered
    children = list_folder(folder)
    if not children or (real := os.path.realpath(folder)) in entered:
        return
    entered.add(real)
    if own := [path for path in children if path.name.lower() == "skill.md"]:
        yield own[0]
        return
    for path in children:
        if depth == 0 and path.suffix.lower() == ".md" and path.stem.lower() != "readme":
            yield path
        elif depth < MAX_DEPTH and path.name != "node_modules" and os.path.isdir(path):
            yield from skill_files(path, depth + 1, entered)


def read_skill(path: Path) -> Skill:
    front, _ = read_document(path)
    description = text_field(front, "description")
    if not description:
        raise ConfigError(f"{path} has no `description` in its front matter. Say there when to use it.")
    name = text_field(front, "name") or (path.parent.name if path.stem.lower() == "skill" else path.stem)
    listed = text_field(front, "disable-model-invocation").lower() != "true"
    return Skill("-".join(name.split()), description[:MAX_DESCRIPTION], path, listed)


def skills_section(skills: Iterable[Skill]) -> str:
    lines = [f"- {skill.name} ({skill.path}): {skill.description}" for skill in skills if skill.listed]
    lead = "When a job fits one of these skills, read its file first. Paths in it are relative to its folder."
    return "\n".join(("<skills>", lead, *lines, "</skills>")) if lines else ""
