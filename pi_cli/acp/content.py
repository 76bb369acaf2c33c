"""An editor's content blocks as a prompt, and pi's content as blocks."""

import base64
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote, urlsplit

from acp import schema

from pi_core.ai.messages import Content, Image, Text
from pi_core.ai.unicode import scrub
from pi_core.config.skills import as_typed
from pi_core.tools.images import decode_image, is_image

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_LINES = r"L(\d+)(?:[:-]L?(\d+))?"  # the fragment of a selection's URI
_ATTACHED_FILE = r'(?s)<file name="([^\n]*?)"(?: lines="([\d-]+)")?>\n(.*)\n</file>'


def to_prompt(blocks: Sequence[Block]) -> tuple[str, list[Content]]:
    """The text, with each mention where it stood, and the attachments. Blocks."""
    text = ""
    attachments: list[Content] = []
    for block in blocks:
        words = ""
        match block:
            case schema.TextContentBlock():
                words = block.text
            case schema.ResourceContentBlock():
                words = _mention(block.uri)
            case schema.EmbeddedResourceContentBlock():
                words = _mention(block.resource.uri)
                attachments.append(_attachment(block.resource))
            case schema.ImageContentBlock():
                attachments.append(decode_image(block.data))
            case schema.AudioContentBlock():
                attachments.append(Text("[The user attached audio, which pi cannot pass on. Tell them.]"))
        needs_space = text[-1:].strip() and words[:1].strip(" \t\n.,;:!?)")
        text += f" {words}" if needs_space else words
    return text, attachments


def _place(uri: str) -> tuple[str, str]:
    """A path that the tools take, and the selected lines. Any other URI stays as it is."""
    if not re.match("file://(localhost)?/", uri):
        return uri, ""
    parts = urlsplit(uri)
    selection = re.fullmatch(_LINES, parts.fragment)
    return unquote(parts.path), "-".join(filter(None, selection.groups())) if selection else ""


def _mention(uri: str) -> str:
    name, lines = _place(uri)
    return f"`{name}:{lines}`" if lines else f"`{name}`"


def _attachment(resource: schema.TextResourceContents | schema.BlobResourceContents) -> Content:
    name, lines = _place(resource.uri)
    if isinstance(resource, schema.TextResourceContents):
        text = resource.text
    else:
        try:
            data = base64.b64decode(resource.blob)
            if is_image(data[:1024]):
                return decode_image(resource.blob)
            text = data.decode("utf-8-sig")
        except ValueError:
            text = "\0"
        if "\0" in text or text.startswith("%PDF-"):
            return Text(
                f"[{name} ({resource.mime_type or 'binary'}) is not text or an image, so it is not shown.]"
            )
    selection = f' lines="{lines}"' if lines else ""
    return Text(f'<file name="{name}"{selection}>\n{text}\n</file>')


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=scrub(text))


def image_block(image: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=image.data, mime_type=image.mime_type)


def from_prompt(content: str | list[Content]) -> list[Block]:
    """A saved prompt, as nearly as possible as the editor sent it."""
    parts = [Text(content)] if isinstance(content, str) else content
    return [_block_of(part) for part in parts if isinstance(part, Image) or part.text]


def _block_of(part: Content) -> Block:
    if isinstance(part, Image):
        return image_block(part)
    if not (file := re.fullmatch(_ATTACHED_FILE, part.text)):
        return text_block(as_typed(part.text))
    name, lines, text = file.groups()
    uri = f"file://{quote(name)}" if name.startswith("/") else name
    uri += f"#L{lines.replace('-', ':')}" if lines else ""
    return schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text))
