"""A pi theme as Textual's, so that style sheets can use `$accent`, `$background` and the rest."""

from rich.color import Color
from textual.color import Color as TextualColor
from textual.theme import Theme as TextualTheme

from pi_cli.theme import Theme

_ANSI_NAMES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")


def _css(name: str) -> str:
    color = Color.parse(name)
    if color.is_default:
        return "ansi_default"
    if color.number is not None and color.number < 16:
        return f"ansi_{'bright_' if color.number >= 8 else ''}{_ANSI_NAMES[color.number % 8]}"
    return TextualColor(*color.get_truecolor()).hex


def textual_theme(theme: Theme) -> TextualTheme:
    """Always an ANSI theme: Textual then sends each colour as it is, and blends none."""
    colors = theme.colors
    foreground, background = _css(colors.foreground), _css(colors.background)
    variables = {
        "text": foreground,
        "text-muted": _css(colors.muted),
        "ansi-background": background,
        "ansi-foreground": foreground,
        "input-cursor-background": background,
        "input-cursor-foreground": foreground,
        "input-cursor-text-style": "reverse",
        "input-selection-background": _css(colors.accent),
        "input-selection-foreground": "ansi_black" if colors.background == "default" else background,
    }
    return TextualTheme(
        name=f"pi-{theme.name}",
        ansi=True,
        dark=theme.dark,
        primary=_css(colors.accent),
        secondary=_css(colors.blue),
        accent=_css(colors.accent),
        success=_css(colors.green),
        warning=_css(colors.yellow),
        error=_css(colors.red),
        foreground=foreground,
        background=background,
        surface=background,
        panel=_css(colors.band),
        variables=variables,
    )
