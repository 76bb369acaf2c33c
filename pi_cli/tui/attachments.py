"""Images whose paths stand in a message: typed, completed with `@` or dropped on the terminal."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from pi_core.ai.messages import Image
from pi_core.tools.images import load_image

MAX_CANDIDATES = 200
_SUFFIX = r"(?i)\.(?:png|jpe?g|gif|webp|bmp|avif|tiff?)\b"
# Only plain spaces part words: a terminal does not escape the narrow one in a screenshot's name.
_WORD = r"""(?:\\.|'[^'\n]*'|"[^"\n]*"|[^ \t\n])+"""
_WORD_WITH_APOSTROPHES = r"""'[^'\n]*'|"[^"\n]*"|(?:\\.|[^ \t\n])+"""
_QUOTING = r"""\\(.)|'([^']*)'|"([^"]*)\""""


def image_paths(text: str, cwd: Path) -> list[Path]:
    """The files that may be images: any with such a suffix, and whatever is named by its full path."""
    names = dict.fromkeys(name for name in _candidates(text) if "\0" not in name)
    paths = dict.fromkeys(cwd / os.path.expanduser(name) for name in list(names)[:MAX_CANDIDATES])
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]


def _candidates(text: str) -> Iterator[str]:
    # An apostrophe in a sentence is no quote, so the words are tried each way.
    for word in (*re.findall(_WORD, text), *re.findall(_WORD_WITH_APOSTROPHES, text)):
        name = re.sub(_QUOTING, lambda part: part[1] or part[2] or part[3] or "", word).lstrip("@(`")
        name = unquote(re.sub("^file://[^/]*", "", name)) if name.startswith("file://") else name
        if name.startswith("/"):
            yield name
        yield from (name[: suffix.end()] for suffix in re.finditer(_SUFFIX, name))
    for suffix in re.finditer(_SUFFIX, text):  # some terminals drop a path with its spaces bare
        before = text[max(0, suffix.start() - 500) : suffix.end()].rpartition("\n")[2]
        yield from (before[start.start() :] for start in re.finditer(r"(?<![^ '\"])/", before))


def load_images(paths: list[Path]) -> list[Image]:
    """Those that are images. Raises `ToolError` for one that cannot be used."""
    return [image for image in map(load_image, paths) if image]
