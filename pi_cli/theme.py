"""Themes: a JSON file names a few colours, and every role on the screen takes its style from them."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field, structs
from rich.color import Color, ColorParseError
from rich.errors import StyleSyntaxError
from rich.style import Style

from pi_core.config.errors import ConfigError
from pi_core.config.files import read_json, validate

DEFAULT = "system"
_SHIPPED = Path(__file__).parent / "themes"


class Colors(Struct, forbid_unknown_fields=True, rename="camel"):
    """What a file leaves out is the terminal's own colour."""

    background: str = "default"
    foreground: str = "default"
    muted: str = "default"
    accent: str = "cyan"
    red: str = "red"
    green: str = "green"
    yellow: str = "yellow"
    blue: str = "blue"
    magenta: str = "magenta"
    cyan: str = "cyan"
    band: str = "default"
    added: str = "default"
    added_word: str = "default"
    removed: str = "default"
    removed_word: str = "default"


class _ThemeFile(Struct, forbid_unknown_fields=True):
    dark: bool = True
    colors: Colors = field(default_factory=Colors)
    styles: dict[str, str] = field(default_factory=dict)


class Theme(Struct, eq=False):
    """A style for each role. All but `text` are meant to be laid over `text`."""

    name: str
    dark: bool
    colors: Colors
    text: Style  # the screen's foreground and background
    muted: Style  # hints, gutters, figures
    accent: Style  # the prompt mark, spinners, the chosen row
    success: Style
    warning: Style
    error: Style
    user: Style  # the user's messages
    thinking: Style
    tool: Style  # a tool's name
    heading: Style
    link: Style
    quote: Style
    code: Style  # within a sentence
    block: Style  # behind a block of code
    added: Style  # rows of a diff, and the changed words in them
    added_word: Style
    removed: Style
    removed_word: Style
    selection: Style
    match: Style  # what a search found
    keyword: Style  # this and the rest: syntax
    string: Style
    number: Style
    comment: Style
    function: Style
    type: Style
    highlights: bool  # false spares the loading of lexers


def _roles(colors: Colors) -> dict[str, str]:
    def on(tint: str, otherwise: str = "none") -> str:
        return otherwise if tint == "default" else f"on {tint}"

    muted = "dim" if colors.muted == "default" else colors.muted
    return {
        "text": f"{colors.foreground} on {colors.background}".replace("default on default", "none"),
        "muted": muted,
        "accent": colors.accent,
        "success": colors.green,
        "warning": colors.yellow,
        "error": colors.red,
        "user": on(colors.band, "bold"),
        "thinking": f"italic {muted}",
        "tool": "bold",
        "heading": f"bold {colors.accent}",
        "link": f"underline {colors.blue}",
        "quote": "italic",
        "code": colors.cyan,
        "block": on(colors.band),
        "added": on(colors.added, colors.green),
        "added_word": on(colors.added_word, "bold underline"),
        "removed": on(colors.removed, colors.red),
        "removed_word": on(colors.removed_word, "bold underline"),
        "selection": "reverse",
        "match": f"bold reverse {colors.yellow}",
        "keyword": colors.magenta,
        "string": colors.green,
        "number": colors.yellow,
        "comment": f"italic {muted}",
        "function": colors.blue,
        "type": colors.cyan,
    }


def _files(folders: Sequence[Path]) -> dict[str, Path]:
    places = [_SHIPPED, *(folder / "themes" for folder in folders)]
    return {path.stem.lower(): path for place in places for path in sorted(place.glob("*.[jJ][sS][oO][nN]"))}


def theme_names(folders: Sequence[Path] = ()) -> list[str]:
    """The shipped themes and those in each folder's `themes/`, the default first."""
    return sorted(_files(folders), key=lambda name: (name != DEFAULT, name))


def load_theme(name: str | None = None, folders: Sequence[Path] = ()) -> Theme:
    """The theme called `name`; a later folder's wins. `light/dark` names one for each kind of terminal."""
    for_light, _, for_dark = (name or DEFAULT).lower().partition("/")
    on_light = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    name = (for_light if on_light or not for_dark else for_dark).strip()
    path = _files(folders).get(name)
    if path is None:
        raise ConfigError(f"There is no theme {name!r}. Choose one of: {', '.join(theme_names(folders))}.")
    file = validate(read_json(path), _ThemeFile, path)
    styles = _styles(file, path)
    if os.environ.get("NO_COLOR"):
        plain = {role: style.without_color for role, style in _styles(_ThemeFile(), path).items()}
        return Theme(name, file.dark, Colors(), highlights=False, **plain)
    return Theme(name, file.dark, file.colors, highlights=True, **styles)


def _styles(file: _ThemeFile, path: Path) -> dict[str, Style]:
    for key, color in zip(Colors.__struct_encode_fields__, structs.astuple(file.colors), strict=True):
        try:
            Color.parse(color)
        except ColorParseError:
            raise ConfigError(
                f'{path}: colors.{key} is {color!r}, which is no colour. Write one like "#5fafd7" or "blue".'
            ) from None
    roles = _roles(file.colors)
    styles = {}
    for role, words in (roles | file.styles).items():
        if role not in roles:
            raise ConfigError(f"{path}: styles.{role} is no role. The roles are: {', '.join(roles)}.")
        try:
            styles[role] = Style.parse(words)
        except StyleSyntaxError:
            raise ConfigError(
                f'{path}: styles.{role} is {words!r}, which is no style. Write one like "bold red on black".'
            ) from None
    return styles
