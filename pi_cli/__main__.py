"""The `pi` script. It sets the interpreter up for a quick start before anything else is imported."""

import gc
import sys

# Only these packages' imports are deferred, so extensions and what they use are imported normally.
LAZY_PACKAGES = frozenset(
    [
        "pi_cli",
        "pi_core",
        "anthropic",
        "openai",
        "google",
        "httpx2",
        "httpcore2",
        "anyio",
        "pydantic",
        "textual",
        "rich",
        "typer",
        "markdown_it",
        "msgspec",
        "platformdirs",
        "asyncio",
    ]
)


def _is_lazy(importer: str | None, *imported: object) -> bool:
    return (importer or "").partition(".")[0] in LAZY_PACKAGES


def main() -> None:
    gc.set_threshold(50_000, 20, 100)  # start-up makes many objects and next to no garbage
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(_is_lazy)
        sys.set_lazy_imports("all")
    try:
        from pi_cli.app import run_command_line

        status = run_command_line(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # spares the last collection
    sys.exit(status)


if __name__ == "__main__":
    main()
