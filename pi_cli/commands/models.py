"""`pi models`, and upstream's form of it."""

import asyncio
import contextlib
import sys
from collections.abc import Iterable

from msgspec import structs
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pi_cli.render.plain import clean
from pi_core.ai.model import Model
from pi_core.errors import UsageError
from pi_core.models.registry import Registry
from pi_core.session.options import SessionOptions
from pi_core.system.imports import importing

UNLIMITED_WIDTH = 10_000


def list_models(search: str) -> None:
    """Print the models that can be used now, and whose names hold every word of `search`."""
    registry = Registry()
    models = registry.available() or [registry.default(None, None)]  # raises, with the ways to connect one
    if not (chosen := _matching(models, search)):
        raise UsageError(f"No connected model matches {search!r}. `pi models` lists them all.")
    table = Table(box=None, pad_edge=False)
    table.add_column("Model", overflow="fold")
    for title in ("Window", "Output", "$/M in", "$/M out"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("Thinking", no_wrap=True)
    table.add_column("Images", no_wrap=True)
    _print(table, map(_cells, chosen), fits_terminal=sys.stdout.isatty())


def list_models_as_upstream(options: SessionOptions, search: str) -> int:
    """In the columns that scripts for upstream read. Extensions' models are among them."""
    with importing("pi_core.session.session"):
        from pi_core.session.session import open_session

    async def available() -> list[Model]:
        session = open_session(structs.replace(options, save=False, model=None, provider=None))
        async with session:
            return await session.models()

    with contextlib.redirect_stdout(sys.stderr):
        models = _matching(asyncio.run(available()), search)
    rows = [
        [
            each.provider,
            each.id,
            *(_tokens(count).upper() for count in (each.context_window, each.max_tokens)),
        ]
        + ["yes" if has else "no" for has in (each.thinking_levels, each.takes_images)]
        for each in sorted(models, key=lambda model: model.name)
    ]
    if rows:
        _print(
            Table("provider", "model", "context", "max-out", "thinking", "images", box=None, pad_edge=False),
            rows,
            fits_terminal=False,
        )
    else:
        print("No connected model matches. `pi login` connects a provider.")
    return 0


def _matching(models: list[Model], search: str) -> list[Model]:
    return [model for model in models if all(word in model.name.lower() for word in search.lower().split())]


def _print(table: Table, rows: Iterable[list[str]], fits_terminal: bool) -> None:
    for row in rows:
        table.add_row(*(Text(clean(cell)) for cell in row))
    Console(width=None if fits_terminal else UNLIMITED_WIDTH).print(table)


def _cells(model: Model) -> list[str]:
    price, levels = model.price, [level for level in model.thinking_levels if level != "off"]
    return [
        model.name,
        _tokens(model.context_window),
        _tokens(min(model.max_tokens, model.context_window)),
        f"{price.input:g}" if price else "?",
        f"{price.output:g}" if price else "?",
        "-".join(dict.fromkeys(levels[:1] + levels[-1:])) or "no",
        "yes" if model.takes_images else "no",
    ]


def _tokens(count: int) -> str:
    return f"{count / 1e6:.2g}M" if count >= 1e6 else f"{count // 1000}k" if count >= 1000 else str(count)
