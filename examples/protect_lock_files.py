"""Keeps the model from editing lock files by hand."""

from pathlib import Path

from pi_core import Extension, ToolCall, ToolError

LOCK_FILES = {"Cargo.lock", "package-lock.json", "pnpm-lock.yaml", "poetry.lock", "uv.lock", "yarn.lock"}


def setup(pi: Extension) -> None:
    @pi.before_tool
    def protect(call: ToolCall) -> None:
        if call.name in ("edit", "write") and Path(str(call.arguments.get("path"))).name in LOCK_FILES:
            raise ToolError("Lock files are generated. Change the manifest and run the package manager.")
