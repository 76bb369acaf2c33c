"""Reads a theme in the TypeScript pi's format as one in ours."""

import re
from pathlib import Path

from pi_core.ai.messages import Json
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

# Ours, each with upstream's name for it.
_COLORS = {
    "foreground": "text",
    "muted": "muted",
    "accent": "accent",
    "red": "error",
    "green": "success",
    "yellow": "warning",
    "band": "userMessageBg",
}
_STYLES = {
    "thinking": ("thinkingText", "italic"),
    "tool": ("toolTitle", "bold"),
    "heading": ("mdHeading", "bold"),
    "link": ("mdLink", "underline"),
    "quote": ("mdQuote", "italic"),
    "code": ("mdCode", ""),
    "keyword": ("syntaxKeyword", ""),
    "string": ("syntaxString", ""),
    "number": ("syntaxNumber", ""),
    "comment": ("syntaxComment", "italic"),
    "function": ("syntaxFunction", ""),
    "type": ("syntaxType", ""),
}


def translated(data: Json, path: Path) -> Json:
    colors, variables = data.get("colors"), data.get("vars", {})
    if not (isinstance(colors, dict) and isinstance(variables, dict)):
        raise ConfigError(f'{path} has a "name", as the TypeScript pi\'s themes do, but no "colors" object.')

    def color(name: str) -> str:
        value = colors[name]
        for _ in variables:  # one may name another
            value = variables.get(value, value) if isinstance(value, str) else value
        try:
            return _as_ours(value)
        except ValueError:
            raise ConfigError(f"{path}: colors.{name} is {value!r}, which is no colour.") from None

    return {
        "colors": {ours: color(name) for ours, name in _COLORS.items() if name in colors},
        "styles": {role: f"{look} {color(name)}" for role, (name, look) in _STYLES.items() if name in colors},
    }


def _as_ours(value: object) -> str:
    if isinstance(value, int):
        return f"color({value})"
    if not value or re.fullmatch(r"#[0-9a-fA-F]{6}", str(value)):
        return str(value or "default")
    with importing("coloraide"):
        from coloraide import Color
    with importing("coloraide.spaces.okhsl"):
        from coloraide.spaces.okhsl import Okhsl

    Color.register(Okhsl(), overwrite=True)
    return (
        Color(str(value).replace("okhsl(", "color(--okhsl ")).convert("srgb").to_string(hex=True, alpha=False)
    )
