"""Images, checked and shrunk to what every provider accepts, with a word on what that has changed."""

import base64
import io
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from pi_core.agent.tool import ToolError
from pi_core.ai.messages import Image, Text
from pi_core.system.imports import importing
from pi_core.tools.disk import MAX_CHANGE_BYTES, open_regular
from pi_core.tools.paths import explained, printable

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_SIDE = 2000
MAX_BYTES = 3 * 1024 * 1024  # 4 MB in base64
_PNG = b"\x89PNG\r\n\x1a\n"
_SIGNATURES = (_PNG, b"\xff\xd8\xff", b"II*\0", b"MM\0*")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_ORIENTATION_TAG = 0x0112
_BACKGROUNDS = {"white": 255, "black": 0, "grey": 128}  # the first that hides least is chosen
_MIN_CONTRAST = 48


class PreparedImage(NamedTuple):
    image: Image
    caption: str  # its real size, and each way in which the model sees something else


def is_image(start: bytes) -> bool:
    """By a file's first bytes; its name proves nothing."""
    return (
        start.startswith(_SIGNATURES)
        or (start.startswith((b"GIF87a", b"GIF89a", b"BM")) and b"\0" in start[:1024])
        or (start.startswith(b"RIFF") and start[8:12] == b"WEBP")
        or (start.startswith(b"\0") and start[4:12] in (b"ftypavif", b"ftypavis"))
    )


def load_image(path: Path) -> Image | None:
    prepared = prepare_image_file(path)
    return prepared.image if prepared else None


def prepare_image_file(path: Path) -> PreparedImage | None:
    """`None` if the file is not an image. Raises `ToolError` if it is one that cannot be used. Blocks."""
    with explained("read", printable(path)), open_regular(path) as file:
        return _prepare(file, printable(path)) if is_image(file.read(1024)) else None


def decode_image(base64_text: str) -> Image | Text:
    """An image that another program sent, or a note for the model if it cannot be used. Blocks."""
    try:
        return _prepare(io.BytesIO(base64.b64decode(base64_text)), "The attachment").image
    except ValueError:
        return Text("[The attachment is not an image in base64.]")
    except ToolError as error:
        return Text(f"[{error}]")


def _prepare(file: BinaryIO, name: str) -> PreparedImage:
    with importing("PIL.Image"):
        import PIL.Image

    warnings.filterwarnings("ignore", module=r"PIL\.")  # they would be printed over the screen
    file = _without_damaged_extras(file)
    size = file.seek(0, io.SEEK_END)
    try:
        with PIL.Image.open(file, formats=_FORMATS) as picture:
            if size <= MAX_BYTES and _can_go_as_it_is(picture):
                picture.load()  # a provider would refuse a damaged image in every later request
                file.seek(0)
                return _prepared(file.read(), str(picture.format), [_dimensions(picture.size)])
            return _converted(picture)
    except PIL.Image.DecompressionBombError:
        raise ToolError(f"{name} has too many pixels to open. Shrink it first.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise ToolError(
            f"{name} is damaged, or not a PNG, JPEG, GIF, WebP, AVIF, BMP or TIFF image."
        ) from None


def _without_damaged_extras(file: BinaryIO) -> BinaryIO:
    """Viewers skip an ancillary chunk of a PNG, such as a colour profile, whose checksum is wrong."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size > MAX_CHANGE_BYTES or file.read(len(_PNG)) != _PNG:
        return file
    kept = [_PNG]
    while head := file.read(8):
        kind, length = head[4:], min(int.from_bytes(head[:4]), size)
        data, checksum = file.read(length), file.read(4)
        is_ancillary = kind[:1].islower()
        if not is_ancillary or zlib.crc32(kind + data) == int.from_bytes(checksum):
            kept += (head, data, checksum)
        if kind == b"IEND":
            break
    return io.BytesIO(b"".join(kept))


def _prepared(data: bytes, kind: str, remarks: list[str]) -> PreparedImage:
    return PreparedImage(Image(base64.b64encode(data).decode(), f"image/{kind.lower()}"), "; ".join(remarks))


def _dimensions(size: tuple[int, int]) -> str:
    return "{}x{}".format(*size)


def _can_go_as_it_is(picture: "Picture") -> bool:
    """Providers may ignore the orientation tag, drop transparency, and misread other kinds of pixel."""
    return (
        picture.format in ("PNG", "JPEG", "WEBP")
        and max(picture.size) <= MAX_SIDE
        and picture.mode in ("RGB", "RGBA", "L", "P", "1")
        and not getattr(picture, "is_animated", False)
        and picture.getexif().get(_ORIENTATION_TAG, 1) == 1
        and not _is_see_through(picture)
    )


def _is_see_through(picture: "Picture") -> bool:
    return picture.has_transparency_data and any(picture.convert("RGBA").getchannel("A").histogram()[:255])


def _converted(picture: "Picture") -> PreparedImage:
    with importing("PIL.ImageOps"):
        from PIL.ImageOps import exif_transpose

    is_photo = picture.format in ("JPEG", "MPO")  # the further frames of a camera's MPO are only previews
    frames = 1 if is_photo else getattr(picture, "n_frames", 1)
    remarks = [f"the first of {frames} frames"] if frames > 1 else []
    exif_transpose(picture, in_place=True)
    real_size = picture.size
    if picture.mode.startswith(("I", "F")):
        picture = _in_eight_bits(picture)
        remarks.append("its values are stretched from black to white")
    elif _is_see_through(picture):
        picture, background = _flattened(picture.convert("RGBA"))
        remarks.append(f"transparent parts are shown {background}")
    elif picture.mode not in ("RGB", "L"):
        picture = picture.convert("RGB")
        picture.info.pop("icc_profile", None)  # it describes the other kind of pixel
    data, kind = _shrink(picture, ("JPEG",) if is_photo else ("PNG", "JPEG"))
    if picture.size != real_size:
        remarks.insert(0, f"shown at {_dimensions(picture.size)}, so crop it to see fine detail")
    return _prepared(data, kind, [_dimensions(real_size), *remarks])


def _flattened(picture: "Picture") -> tuple["Picture", str]:
    """On a background against which it shows: a black logo on black would be an empty picture."""
    with importing("PIL.Image"):
        import PIL.Image

    alpha = picture.getchannel("A")
    shades = picture.convert("L").histogram(alpha)

    def hidden_pixels(background: str) -> int:
        level = _BACKGROUNDS[background]
        return sum(shades[max(level - _MIN_CONTRAST, 0) : level + _MIN_CONTRAST])

    background = min(_BACKGROUNDS, key=hidden_pixels)
    flat = PIL.Image.new("RGB", picture.size, background)
    flat.paste(picture, mask=alpha)
    return flat, background


def _in_eight_bits(picture: "Picture") -> "Picture":
    """Stretched over its own range. A plain conversion would make all that is above 255 white."""
    values = picture.convert("F")
    low, high = cast(tuple[float, float], values.getextrema())
    low, scale = (low, 255 / (high - low)) if high > low else (0, 255 / max(high, 0xFFFF))
    return values.point(lambda value: value * scale - low * scale).convert("L")


def _shrink(picture: "Picture", kinds: tuple[str, ...]) -> tuple[bytes, str]:
    """In place, until one of `kinds` makes it small enough."""
    side = MAX_SIDE
    while True:
        picture.thumbnail((side, side))
        for kind in kinds:
            buffer = io.BytesIO()
            picture.save(buffer, kind, quality=85)
            if buffer.tell() <= MAX_BYTES:
                return buffer.getvalue(), kind
        side = side * 3 // 4
