"""A group of commands that behaves as upstream's do."""

from typing import Any

import typer
from typer.core import TyperGroup

from pi_cli.stderr import say
from pi_core.errors import PiError


class UpstreamGroup(TyperGroup):
    """Alone it shows its help, and every failure exits with 1, bad usage too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args != ["help"] else ["--help"])

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except PiError as error:
            say(str(error))
            return 1
        except typer.TyperException as error:
            error.exit_code = 1
            raise
