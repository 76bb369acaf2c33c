import json

import pytest
from msgspec import structs
from rich.color_triplet import ColorTriplet
from rich.style import Style

from pi_cli.render.theme import load_theme, theme_names, theme_or_default
from pi_core.errors import ConfigError


def files_in(*folders):
    return [path for folder in folders for path in (folder / "themes").iterdir()]


def save(folder, text, name="mine"):
    (folder / "themes").mkdir(parents=True, exist_ok=True)
    (folder / "themes" / f"{name}.json").write_text(text, encoding="utf-8")


def colors_of(theme):
    styles = [style for style in structs.astuple(theme) if isinstance(style, Style)]
    return [color for style in styles for color in (style.color, style.bgcolor) if color]


def luminance(color):
    red, green, blue = (((part + 0.055) / 1.055) ** 2.4 for part in color.get_truecolor().normalized)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


def test_the_default_uses_only_the_terminals_own_colours(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLORTERM", "")
    theme = load_theme()
    assert theme.name == theme_names()[0] == "system"
    assert all(color.is_default or color.number < 16 for color in colors_of(theme))
    assert theme.text.bgcolor is None


@pytest.mark.parametrize("name", theme_names()[1:])
def test_shipped_themes_are_legible(name):
    theme = load_theme(name)
    for style in (theme.text, theme.muted, theme.accent, theme.error, theme.keyword, theme.string):
        low, high = sorted(map(luminance, (style.color, theme.text.bgcolor)))
        assert high / low > 3.5


def test_a_users_theme_sets_colours_and_roles_and_a_later_folder_wins(config, project):
    save(config, '{"colors": {"accent": "red"}}', "dark")
    save(
        project, "\ufeff" + json.dumps({"colors": {"accent": "#102030"}, "styles": {"code": "bold"}}), "Dark"
    )
    theme = load_theme("DARK", files_in(config, project))
    assert (theme.heading, theme.code) == (Style.parse("bold #102030"), Style(bold=True))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{", "not valid JSON"),
        ('{"colors": {"acent": "red"}}', "acent"),
        ('{"colors": {"addedWord": "#12"}}', "colors.addedWord"),
        ('{"colors": {"red": 5}}', "colors.red"),
        ('{"styles": {"title": "bold"}}', "styles.title"),
        ('{"styles": {"code": "shiny"}}', "styles.code"),
    ],
)
def test_a_bad_file_names_its_fault(config, text, fault):
    save(config, text)
    with pytest.raises(ConfigError, match=rf"mine\.json.*{fault}"):
        load_theme("mine", files_in(config))


def test_an_unknown_name_lists_the_themes():
    with pytest.raises(ConfigError, match=r"no theme 'pink'.*system, .*dark"):
        load_theme("pink")


def test_a_pair_follows_the_terminal(monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;15")
    assert load_theme("light/nord").name == "light"
    monkeypatch.delenv("COLORFGBG")
    assert load_theme("light/nord").name == "nord"
    assert load_theme("light/nord", background=ColorTriplet(253, 246, 227)).name == "light"


@pytest.mark.parametrize(
    ("colorterm", "term", "tint"),
    [("truecolor", "xterm", "#081c0c"), ("", "xterm-256color", "color(22)"), ("", "linux", None)],
)
def test_tints_are_mixed_from_the_background_in_colours_that_the_terminal_has(
    monkeypatch, colorterm, term, tint
):
    monkeypatch.setenv("COLORTERM", colorterm)
    monkeypatch.setenv("TERM", term)
    color = load_theme(background=ColorTriplet(0, 0, 0)).added.bgcolor
    assert (color and color.name) == tint


def test_a_theme_of_the_typescript_pi_is_translated_and_a_broken_one_is_named(config):
    colors = {"mdCode": 39, "accent": "main", "text": "", "error": "#f00", "success": "okhsl(142 100% 84%)"}
    save(
        config,
        json.dumps({"name": "theirs", "vars": {"main": "sky", "sky": "#0080ff"}, "colors": colors}),
        "theirs",
    )
    save(config, json.dumps({"name": "mine", "colors": {"accent": "nowhere"}}))
    warnings = []
    theirs, *others = (
        theme_or_default(name, files_in(config), warnings.append) for name in ("theirs", "gone", "mine")
    )
    assert (theirs.code, theirs.accent, theirs.error) == tuple(
        map(Style.parse, ("color(39)", "#0080ff", "#ff0000"))
    )
    assert theirs.success.color.triplet.green > 240 and [theme.name for theme in others] == ["system"] * 2
    assert "gone" in warnings[0] and "mine.json: colors.accent" in warnings[1]


def test_no_color_leaves_no_colour_but_marks_selections_and_changes(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    theme = load_theme("dark")
    assert not colors_of(theme)
    assert theme.selection.reverse
    assert theme.added_word.underline


@pytest.mark.parametrize(("hint", "tint"), [("", "color(22)"), ("0;15", "color(194)")])
def test_without_an_answer_the_tints_are_guessed_and_bring_their_text_colour(monkeypatch, hint, tint):
    monkeypatch.setenv("TERM", "tmux-256color")
    monkeypatch.setenv("COLORTERM", "")
    monkeypatch.setenv("COLORFGBG", hint)
    theme = load_theme()
    assert theme.added.bgcolor.name == tint and theme.text.bgcolor is None
    assert all(
        style.color and style.bgcolor for style in (theme.user, theme.block, theme.added, theme.removed)
    )
    assert load_theme(background=ColorTriplet(0, 0, 0)).added.color is None
