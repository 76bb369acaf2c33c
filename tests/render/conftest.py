import pytest

from pi_cli.render.theme import load_theme


@pytest.fixture
def theme(home):
    return load_theme("dark")
