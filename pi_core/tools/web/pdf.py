"""The text of a PDF."""

import io
import logging
from collections.abc import Callable

import pypdf

from pi_core.agent.tool import ToolError

MAX_STREAM_BYTES = 10_000_000  # of one page's or font's data, once decompressed
MAX_CHARACTERS = 5_000_000

# Without a handler, its remarks on sloppy files would land on the user's screen.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pdf_to_markdown(data: bytes, check_time: Callable[[], None]) -> str:
    """`check_time` raises once nobody waits for the result."""
    try:
        with pypdf.apply_configuration(
            zlib_maximum_output_length=MAX_STREAM_BYTES,
            lzw_maximum_output_length=MAX_STREAM_BYTES,
            brotli_maximum_output_length=MAX_STREAM_BYTES,
            run_length_maximum_output_length=MAX_STREAM_BYTES,
            array_based_stream_maximum_output_length=MAX_STREAM_BYTES,
        ):
            sections = _sections(pypdf.PdfReader(io.BytesIO(data)), check_time)
    except pypdf.errors.FileNotDecryptedError:
        raise ToolError("The PDF needs a password, so it cannot be read.") from None
    except Exception as error:  # a damaged file can make the library raise anything
        raise ToolError(f"The PDF cannot be read ({error}). Look for another copy.") from None
    return "\n\n".join(sections) or "[The PDF holds no text. It may be a scan.]"


def _sections(reader: pypdf.PdfReader, check_time: Callable[[], None]) -> list[str]:
    sections, size = [], 0
    for number, page in enumerate(reader.pages, 1):
        check_time()
        if size > MAX_CHARACTERS:
            sections.append(f"[The PDF's pages from {number} on were not read, as it is too long.]")
            break
        if text := page.extract_text(visitor_operand_before=lambda *_: check_time()).strip():
            sections.append(f"## PDF page {number}\n\n{text}")
            size += len(text)
    return sections
