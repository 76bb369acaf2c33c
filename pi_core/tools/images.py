"""Images, checked and shrunk to what every provider accepts."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from pi_core.agent.tool import ToolError
from pi_core.ai.messages import Image, Text
from pi_core.system.imports import importing
from pi_core.tools.disk import open_regular
from pi_core.tools.paths import explained, printable

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_SIDE = 2000
MAX_BYTES = 3 * 1024 * 1024  # 4 MB in base64
_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


def is_image(start: bytes) -> bool:
    """By a file's first bytes; its name proves nothing."""
    return (
        start.startswith(_SIGNATURES)
        or (start.startswith((b"GIF87a", b"GIF89a", b"BM")) and b"\0" in start[:1024])
        or (start.startswith(b"RIFF") and start[8:12] == b"WEBP")
    )


def load_image(path: Path) -> Image | None:
    """`None` if the file is not an image. Raises `ToolError` if it is one that cannot be used. Blocks."""
    with explained("read", printable(path)), open_regular(path) as file:
        return _prepare(file, printable(path)) if is_image(file.read(1024)) else None


def decode_image(base64_text: str) -> Image | Text:
    """An image that another program sent, or a note for the model if it cannot be used. Blocks."""
    try:
        return _prepare(io.BytesIO(base64.b64decode(base64_text)), "The attachment")
    except ValueError:
        return Text("[The attachment is not an image in base64.]")
    except ToolError as error:
        return Text(f"[{error}]")


def _prepare(file: BinaryIO, name: str) -> Image:
    with importing("PIL.Image"):
        import PIL.Image

    warnings.filterwarnings("ignore", module=r"PIL\.")  # they would be printed over the screen
    size = file.seek(0, io.SEEK_END)
    try:
        with PIL.Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")) as picture:
            fits = max(picture.size) <= MAX_SIDE and size <= MAX_BYTES
            if fits and picture.format in ("PNG", "JPEG", "WEBP") and not getattr(picture, "is_animated", 0):
                picture.load()  # a provider would refuse a damaged image in every later request
                file.seek(0)
                data, kind = file.read(), picture.format
            else:
                data, kind = _shrink(picture)
    except PIL.Image.DecompressionBombError:
        raise ToolError(f"{name} has too many pixels to open. Shrink it first.") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise ToolError(f"{name} is damaged, or not a PNG, JPEG, GIF, WebP, BMP or TIFF image.") from None
    return Image(base64.b64encode(data).decode(), f"image/{kind.lower()}")


def _in_eight_bits(picture: "Picture") -> "Picture":
    """Stretched over its own range. A plain conversion would make all that is above 255 white."""
    values = picture.convert("F")
    low, high = cast(tuple[float, float], values.getextrema())
    low, scale = (low, 255 / (high - low)) if high > low else (0, 255 / max(high, 0xFFFF))
    return values.point(lambda value: value * scale - low * scale).convert("L")


def _shrink(picture: "Picture") -> tuple[bytes, str]:
    with importing("PIL.ImageOps"):
        from PIL.ImageOps import exif_transpose

    if picture.mode.startswith(("I", "F")):
        picture = _in_eight_bits(picture)
    elif picture.mode not in ("RGB", "RGBA", "L"):
        picture = picture.convert("RGBA")
    side = MAX_SIDE
    while True:
        picture.thumbnail((side, side))
        upright = exif_transpose(picture)
        for kind in ("JPEG",) if picture.format == "JPEG" else ("PNG", "JPEG"):
            buffer = io.BytesIO()
            (upright.convert("RGB") if kind == "JPEG" else upright).save(buffer, kind, quality=85)
            if buffer.tell() <= MAX_BYTES:
                return buffer.getvalue(), kind
        side = side * 3 // 4
