"""What a download says, as text."""

import asyncio
import codecs
import re
import threading
from collections.abc import Callable

from pi_core.agent.tool import ToolError
from pi_core.ai.unicode import scrub
from pi_core.system.imports import importing
from pi_core.tools.web.download import Download

CONVERSION_SECONDS = 60
SNIFFED_BYTES = 2048
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_MEANT_CODECS = {
    "iso8859-1": "cp1252",  # pages name the narrower charset, and browsers read the wider
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "punycode": "utf-8",  # no charset of the web, and decoding it takes quadratic time
}
_DECLARED_CHARSET = rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)"""


async def text_of_download(download: Download, mask: Callable[[str], str]) -> str:
    """It is masked whole, because a secret that straddled two pages would be recognised in neither."""
    abandoned = threading.Event()

    def check_time() -> None:
        if abandoned.is_set():  # a thread cannot be cancelled, so it has to look
            raise TimeoutError

    try:
        async with asyncio.timeout(CONVERSION_SECONDS):
            return await asyncio.to_thread(lambda: mask(scrub(_convert(download, check_time))))
    except TimeoutError:
        raise ToolError(f"{download.url} takes too long to convert. Download it with a command.") from None
    finally:
        abandoned.set()


def _convert(download: Download, check_time: Callable[[], None]) -> str:
    if download.body.lstrip().startswith(b"%PDF-") or download.media_type == "application/pdf":
        with importing("pi_core.tools.web.pdf"):
            from pi_core.tools.web.pdf import pdf_to_markdown

        return pdf_to_markdown(download.body, check_time)
    text = _decoded(download)
    is_media = (
        download.media_type.startswith(("image/", "audio/", "video/")) and "xml" not in download.media_type
    )
    if is_media or "\0" in text[:SNIFFED_BYTES]:
        raise ToolError(
            f"{download.url} is not text ({download.media_type or 'no type'}, {len(download.body):,} bytes). "
            "Download it with a command."
        )
    looks_like_html = not download.media_type and re.match(r"(?i)\s*<(!doctype html|html)", text)
    if download.media_type in _HTML_TYPES or looks_like_html:
        with importing("pi_core.tools.web.html"):
            from pi_core.tools.web.html import html_to_markdown

        return html_to_markdown(text, download.url, check_time)
    return text


def _decoded(download: Download) -> str:
    body = download.body
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace")
    declared = re.search(_DECLARED_CHARSET, body[:SNIFFED_BYTES])
    charset = download.charset or (declared[1].decode() if declared else "utf-8")
    try:
        codec = codecs.lookup(charset).name
        return body.decode(_MEANT_CODECS.get(codec, codec), "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        return body.decode("utf-8-sig", "replace")
