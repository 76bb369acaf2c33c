"""The system prompt, as named sections."""

from functools import cache
from pathlib import Path
from typing import Literal

from pi_core.ai.unicode import scrub
from pi_core.config.modes import Mode
from pi_core.session.options import SessionOptions
from pi_core.session.setup import Setup
from pi_core.turn_hooks.output_schema import schema_instructions

MODE_SECTION = "mode"


@cache
def prompt_text(name: Literal["system", "plan", "planning", "plan_ended", "task"]) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def _mode_section(mode: Mode, is_task: bool, has_planned: bool) -> str:
    if mode != "plan":  # said outright, since earlier turns still show refusals
        return prompt_text("plan_ended") if has_planned else ""
    return prompt_text("plan") if is_task else f"{prompt_text('plan')} {prompt_text('planning')}"


def prompt_sections(
    options: SessionOptions,
    setup: Setup,
    mode: Mode,
    sandbox: str,
    servers: str,
    *,
    is_task: bool,
    has_planned: bool,
) -> dict[str, str]:
    """Nothing here changes by itself, as a date would, so the provider's cache holds across resumes."""
    resources, schema = setup.resources, options.output_schema
    sections = {
        "preamble": options.system_prompt or resources.system_prompt or prompt_text("system"),
        "addendum": options.append_system_prompt or resources.appended_prompt,
        "task": prompt_text("task") if is_task else "",
        **resources.sections,
        "cwd": f"Working folder: {options.cwd}",
        "sandbox": sandbox,
        "mcp_servers": servers,
        "output": "" if schema is None else schema_instructions(schema),
        MODE_SECTION: _mode_section(mode, is_task, has_planned),
        **setup.extensions.sections,
    }
    return {name: scrub(text) for name, text in sections.items() if text}
