"""Images whose paths stand in a message: typed, completed with `@` or dropped on the terminal."""

import os
import re
from pathlib import Path

from pi_core.ai.messages import Image
from pi_core.tools.images import load_image

_SUFFIX = r"\.(?:png|jpe?g|gif|webp|bmp)"
_PATH = rf"""'([^'\n]+{_SUFFIX})'|"([^"\n]+{_SUFFIX})"|(?<!\S)[@(`]?((?:\\ |\S)+{_SUFFIX})\b"""


def image_paths(text: str, cwd: Path) -> list[Path]:
    if not re.search(_SUFFIX, text, re.IGNORECASE):
        return []
    found = re.findall(_PATH, text, re.IGNORECASE)
    names = (single or double or re.sub(r"\\(.)", r"\1", bare) for single, double, bare in found)
    paths = dict.fromkeys(cwd / os.path.expanduser(name) for name in names)
    return [path for path in paths if os.path.isfile(path)]


def load_images(paths: list[Path]) -> list[Image]:
    """Raises `ToolError` for one that cannot be used."""
    return [image for image in map(load_image, paths) if image]
