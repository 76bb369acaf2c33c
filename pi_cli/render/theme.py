"""Themes: a JSON file names a few colours, and every role on the screen takes its style from them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, field, structs
from rich.color import Color, ColorParseError, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.errors import StyleSyntaxError
from rich.style import Style

from pi_cli.render.key_names import KeyNames
from pi_cli.render.upstream_themes import translated
from pi_core.config.files import read_json, validate
from pi_core.errors import ConfigError

DEFAULT = "system"
_SHIPPED = Path(__file__).parents[1] / "themes"
# For a dark and a light background: a colour, how much of it to mix in, and the nearest of the 256.
_TINTS = {
    "band": (("#ffffff", 0.07, 235), ("#000000", 0.055, 255)),
    "added": (("#2ea043", 0.18, 22), ("#2ec04f", 0.15, 194)),
    "added_word": (("#2ea043", 0.45, 28), ("#2ec04f", 0.38, 157)),
    "removed": (("#f85149", 0.16, 52), ("#f85149", 0.13, 224)),
    "removed_word": (("#f85149", 0.38, 88), ("#f85149", 0.35, 217)),
}
# For a dark and a light terminal that does not report its background: a guess at it, and text to go on it.
_GUESSES = ((ColorTriplet(22, 24, 29), "#d7dae0"), (ColorTriplet(255, 255, 255), "#24292f"))


class Colors(Struct, forbid_unknown_fields=True, rename="camel"):
    """What a file leaves out is the terminal's own colour, or a tint of the background."""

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
    band: str = "auto"
    added: str = "auto"
    added_word: str = "auto"
    removed: str = "auto"
    removed_word: str = "auto"


class _ThemeFile(Struct, forbid_unknown_fields=True):
    colors: Colors = field(default_factory=Colors)
    styles: dict[str, str] = field(default_factory=dict)


class Theme(Struct, eq=False):
    """A style for each role. All but `text` are meant to be laid over `text`."""

    name: str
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
    keys: KeyNames  # for hints; only the chat has any


def _roles(colors: Colors, ink: str) -> dict[str, str]:
    """`ink` is the colour of plain text on a band or on a row of a diff."""

    def on(tint: str, otherwise: str = "none", text: str = ink) -> str:
        return otherwise if tint == "default" else f"{text} on {tint}"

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
        "added_word": on(colors.added_word, "bold underline", text=""),
        "removed": on(colors.removed, colors.red),
        "removed_word": on(colors.removed_word, "bold underline", text=""),
        "selection": "reverse",
        "match": f"bold reverse {colors.yellow}",
        "keyword": colors.magenta,
        "string": colors.green,
        "number": colors.yellow,
        "comment": f"italic {muted}",
        "function": colors.blue,
        "type": colors.cyan,
    }


def _with_shipped(files: Sequence[Path]) -> list[Path]:
    return [*sorted(_SHIPPED.glob("*.json")), *files]


def theme_names(files: Sequence[Path] = ()) -> list[str]:
    """The shipped themes and those in `files`, the default first."""
    return sorted(
        {path.stem.lower() for path in _with_shipped(files)}, key=lambda name: (name != DEFAULT, name)
    )


def theme_or_default(
    name: str | None,
    files: Sequence[Path],
    warn: Callable[[str], None],
    background: ColorTriplet | None = None,
) -> Theme:
    try:
        return load_theme(name, files, background)
    except ConfigError as error:
        warn(str(error))
        return load_theme(background=background)


def load_theme(
    name: str | None = None, files: Sequence[Path] = (), background: ColorTriplet | None = None
) -> Theme:
    """`light/dark` names a theme for each kind of terminal. `background` is the terminal's, if known."""
    for_light, _, for_dark = (name or DEFAULT).lower().partition("/")
    hinted_light = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    on_light = _is_light(background) if background else hinted_light
    name = (for_light if on_light or not for_dark else for_dark).strip()
    file, path = _read(name, files)
    ink = ""
    if background is None and _takes_guess(file.colors):
        # The tints bring their own text colour, so they can be read even if the guess is wrong.
        background, ink = _GUESSES[on_light]
    styles = _styles(_tinted(file.colors, background, path), file.styles, path, ink)
    if os.environ.get("NO_COLOR"):
        plain = _styles(_tinted(Colors(), None, path), {}, path)
        styles = {role: style.without_color for role, style in plain.items()}
    return Theme(name, highlights=not os.environ.get("NO_COLOR"), keys=KeyNames(), **styles)


def _takes_guess(colors: Colors) -> bool:
    has_own_colors = colors.background != "default" or colors.foreground != "default"
    return not has_own_colors and all(getattr(colors, key) in ("auto", "default") for key in _TINTS)


def _read(name: str, files: Sequence[Path]) -> tuple[_ThemeFile, Path]:
    """A later file wins. Those of the TypeScript pi hold their name."""
    for path in reversed(_with_shipped(files)):
        if path.stem.lower() == name:
            data = read_json(path)
            return validate(translated(data, path) if "name" in data else data, _ThemeFile, path), path
    raise ConfigError(f"There is no theme {name!r}. Choose one of: {', '.join(theme_names(files))}.")


def _is_light(color: ColorTriplet) -> bool:
    return 0.3 * color.red + 0.59 * color.green + 0.11 * color.blue > 128


def _tinted(colors: Colors, terminal: ColorTriplet | None, path: Path) -> Colors:
    """`colors`, checked, with each `auto` mixed from the background."""
    for key, color in zip(Colors.__struct_encode_fields__, structs.astuple(colors), strict=True):
        try:
            Color.parse("default" if color == "auto" and key.removesuffix("Word") in _TINTS else color)
        except ColorParseError:
            fault = f"{path}: colors.{key} is {color!r}, which is no colour."
            raise ConfigError(f'{fault} Write one like "#5fafd7" or "blue".') from None
    background = terminal if colors.background == "default" else Color.parse(colors.background).triplet
    tints = {key: _tint(key, background) for key in _TINTS if getattr(colors, key) == "auto"}
    return structs.replace(colors, **tints)


def _tint(key: str, background: ColorTriplet | None) -> str:
    if background is None:
        return "default"
    for_dark, for_light = _TINTS[key]
    color, share, number = for_light if _is_light(background) else for_dark
    if os.environ.get("COLORTERM") in ("truecolor", "24bit"):
        return blend_rgb(background, Color.parse(color).get_truecolor(), share).hex
    has_256 = os.environ.get("TERM", "").endswith(("256color", "kitty", "ghostty", "alacritty", "foot"))
    return f"color({number})" if has_256 else "default"


def _styles(colors: Colors, own: dict[str, str], path: Path, ink: str = "") -> dict[str, Style]:
    roles = _roles(colors, ink)
    styles = {}
    for role, words in (roles | own).items():
        if role not in roles:
            raise ConfigError(f"{path}: styles.{role} is no role. The roles are: {', '.join(roles)}.")
        try:
            styles[role] = Style.parse(words)
        except StyleSyntaxError:
            raise ConfigError(
                f'{path}: styles.{role} is {words!r}, which is no style. Write one like "bold red on black".'
            ) from None
    return styles
