"""Prompt templates: Markdown files that become slash commands."""

import re

from msgspec import Struct

from pi_core.config.markdown import read_document, text_field
from pi_core.config.resource_files import ResourceFile

_ARGUMENT = r"""(["'])((?:\\\1|(?!\1).)*)\1|\S+"""
_KEY = r"(\d{1,9}|@|ARGUMENTS)"
_PLACEHOLDER = rf"\${_KEY}|\$\{{{_KEY}(?::-((?:[^}}$]|\$(?!\{{))*)|:(\d{{1,9}})(?::(\d{{1,9}}))?)?\}}"


class Template(Struct):
    name: str
    description: str
    body: str
    file: ResourceFile

    def expand(self, line: str) -> str:
        """The body with the arguments in `line` filled in, or after it if it has no place for them."""
        arguments = [
            match[2].replace("\\" + match[1], match[1]) if match[1] else match[0]
            for match in re.finditer(_ARGUMENT, line, re.DOTALL)
        ]

        def value(match: re.Match[str]) -> str:
            key, default, first, count = match[1] or match[2], *match.group(3, 4, 5)
            if key.isdigit():
                chosen = arguments[int(key) - 1 : int(key)]
            elif first is None and "\n" in line:  # pasted code keeps its lines and quotes
                chosen = [line]
            else:
                chosen = arguments[max(int(first or 1) - 1, 0) :][: int(count) if count else None]
            return " ".join(chosen) or default or ""

        text, places = re.subn(_PLACEHOLDER, value, self.body)
        return text if places or not line else f"{text}\n\n{line}"


def read_template(file: ResourceFile) -> Template:
    front, body = read_document(file.path)
    description = text_field(front, "description") or body.partition("\n")[0]
    return Template(file.name or file.path.stem, description, body, file)
