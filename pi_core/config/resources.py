"""Gathers instructions, skills and templates from the user's folder and the project."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pi_core.config.files import read_text
from pi_core.config.markdown import MARKDOWN_SUFFIXES, markdown_files
from pi_core.config.paths import config_dir, project_root
from pi_core.config.skills import read_skill, skill_files, skills_section
from pi_core.config.templates import read_template
from pi_core.errors import ConfigError

T = TypeVar("T")
SHARED_SKILLS = ".agents/skills"  # other agents read it too
INSTRUCTION_FILES = ("agents.override.md", "agents.md", "claude.md")  # a folder's first wins


class Resources:
    """Of two things with one name, the one nearer to the work wins. A broken file becomes a warning."""

    def __init__(self, cwd: Path, trusted: bool) -> None:
        root = project_root(cwd)
        self.folders = config_folders(cwd, trusted)
        self.warnings: list[str] = []
        skill_folders = [Path.home() / SHARED_SKILLS, *(project_skill_folders(cwd) if trusted else [])]
        skill_folders += [folder / "skills" for folder in self.folders]
        skills = self._load(read_skill, (path for folder in skill_folders for path in skill_files(folder)))
        self.skills = {skill.name: skill for skill in skills}
        files = (path for folder in self.folders for path in markdown_files(folder / "prompts"))
        self.templates = {template.name: template for template in self._load(read_template, files)}
        self.system_prompt = self._nearest("SYSTEM.md")
        self.appended_prompt = self._nearest("APPEND_SYSTEM.md")
        instructions = instruction_files([*self.folders, *reversed(cwd.parents), cwd])
        unasked = [] if trusted else outward_links(cwd)
        self.sections = {
            "instructions": self._instructions([path for path in instructions if path not in unasked], root),
            "skills": skills_section(self.skills.values()),
        }

    def commands(self) -> dict[str, str]:
        """The slash commands that `expand` knows, with their descriptions."""
        skills = {f"skill:{name}": skill.description for name, skill in self.skills.items()}
        return {name: template.description for name, template in self.templates.items()} | skills

    def expand(self, text: str) -> str:
        """The prompt that `/template args` or `/skill:name request` stands for; other text as it is."""
        name, rest = split_command(text)
        if name in self.templates:
            return self.templates[name].expand(rest)
        if name.startswith("skill:") and (skill := self.skills.get(name.removeprefix("skill:"))):
            return skill.expand(rest)
        return text

    def _load(self, read: Callable[[Path], T], paths: Iterable[Path]) -> Iterator[T]:
        for path in paths:
            try:
                yield read(path)
            except ConfigError as error:
                self.warnings.append(f"Skipped a file: {error}")

    def _nearest(self, name: str) -> str:
        texts = self._load(read_text, (folder / name for folder in reversed(self.folders)))
        return next(filter(None, texts), "").strip()

    def _instructions(self, files: list[Path], root: Path) -> str:
        def read(path: Path) -> str:
            # A cloned project must not be able to send a private file to the model through a link.
            target = Path(os.path.realpath(path))
            if path.is_relative_to(root) and path.is_symlink() and not _is_markdown(target):
                raise ConfigError(f"{path} links to {target}, which is not a Markdown file.")
            text = (read_text(path) or "").strip()
            return text and f'<instructions path="{path}">\n{text}\n</instructions>'

        return "\n\n".join(filter(None, self._load(read, files)))


def config_folders(cwd: Path, trusted: bool) -> list[Path]:
    return list(dict.fromkeys([config_dir(), *([project_root(cwd) / ".pi"] if trusted else [])]))


def instruction_files(folders: Iterable[Path]) -> list[Path]:
    chosen = []
    for folder in dict.fromkeys(folders):
        present = {path.name.lower(): path for path in reversed(markdown_files(folder))}
        chosen += [present[name] for name in INSTRUCTION_FILES if name in present][:1]
    return chosen


def project_skill_folders(cwd: Path) -> list[Path]:
    return [folder / SHARED_SKILLS for folder in _project_folders(cwd)]


def outward_links(cwd: Path) -> list[Path]:
    """The project's instruction files that are links to Markdown outside it, which may be private."""
    links = filter(os.path.islink, instruction_files(_project_folders(cwd)))
    targets = {link: Path(os.path.realpath(link)) for link in links}
    root = os.path.realpath(project_root(cwd))
    return [
        link for link, target in targets.items() if _is_markdown(target) and not target.is_relative_to(root)
    ]


def _project_folders(cwd: Path) -> list[Path]:
    """From the project's root down to `cwd`. What lies in the home folder itself is the user's own."""
    downward = [*reversed(cwd.parents), cwd]
    homes = (Path.home(), Path.home().resolve())
    return [folder for folder in downward[downward.index(project_root(cwd)) :] if folder not in homes]


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() in MARKDOWN_SUFFIXES


def split_command(text: str) -> tuple[str, str]:
    """The name and the rest of `/name rest`; an empty name for other text."""
    command = re.match(r"(?s)/(\S*)(.*)", text)
    return (command[1], command[2].strip()) if command else ("", "")
