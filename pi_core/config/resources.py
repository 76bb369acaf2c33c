"""The texts that a session has loaded: instructions, skills and templates."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pi_core.config.files import read_text
from pi_core.config.instructions import as_prompt
from pi_core.config.resource_files import ResourceFile
from pi_core.config.skills import read_skill, skills_section
from pi_core.config.templates import read_template
from pi_core.errors import ConfigError

S = TypeVar("S")
T = TypeVar("T")


class Resources:
    """Of two things with one name, the later file's wins. A broken file becomes a warning."""

    def __init__(
        self,
        files: list[ResourceFile],
        instructions: list[tuple[Path, str]],
        own_files: Callable[[str], list[Path]],
        warn: Callable[[str], None],
    ) -> None:
        """`own_files` gives the user's and then the project's file of a name."""
        self._warn = warn
        skills = self._load(read_skill, (file.path for file in files if file.kind == "skills"))
        self.skills = {skill.name: skill for skill in skills}
        templates = self._load(read_template, (file for file in files if file.kind == "prompts"))
        self.templates = {template.name: template for template in templates}
        self.system_prompt = self._nearest(own_files("SYSTEM.md"))
        self.appended_prompt = self._nearest(own_files("APPEND_SYSTEM.md"))
        self.instruction_files = [path for path, _ in instructions]
        self.sections = {
            "instructions": as_prompt(instructions),
            "skills": skills_section(self.skills.values()),
        }

    def expand(self, text: str) -> str:
        """The prompt that `/template args` or `/skill:name request` stands for; other text as it is."""
        name, rest = split_command(text)
        if name in self.templates:
            return self.templates[name].expand(rest)
        if name.startswith("skill:") and (skill := self.skills.get(name.removeprefix("skill:"))):
            return skill.expand(rest)
        return text

    def _load(self, read: Callable[[S], T], sources: Iterable[S]) -> Iterator[T]:
        for source in sources:
            try:
                yield read(source)
            except ConfigError as error:
                self._warn(f"Skipped a file: {error}")

    def _nearest(self, paths: list[Path]) -> str:
        return next(filter(None, self._load(read_text, reversed(paths))), "").strip()


def split_command(text: str) -> tuple[str, str]:
    """The name and the rest of `/name rest`; an empty name for other text."""
    command = re.match(r"(?s)/(\S*)(.*)", text)
    return (command[1], command[2].strip()) if command else ("", "")
