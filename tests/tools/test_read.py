import base64
import io
import os
import random
import re
import tracemalloc

import PIL.Image
import pytest

from pi_core.agent.tool import ToolError
from pi_core.tools.images import MAX_BYTES, decode_image, load_image


async def test_following_the_notes_gives_every_line_once(use, project, context):
    for seed in range(60):
        rng = random.Random(seed)
        lines = ["é" * rng.choice([0, 1, 90]) for _ in range(rng.randint(1, 60))]
        text = "\n".join(lines) + rng.choice(["\n", "end"])
        (project / "f").write_bytes(text.replace("\n", rng.choice(["\n", "\r\n"])).encode())
        context.max_bytes, limit = rng.randint(700, 3000), rng.choice([1, 7, None])
        pages, offset = "", 1
        while offset:
            page = (await use("read", path="f", offset=offset, limit=limit)).text
            assert len(page.encode()) <= context.max_bytes
            note = re.search(r"\n\[Lines .*offset=(\d+)\.\]$", page)
            pages, offset = pages + page[: note and note.start()], note and int(note[1])
        assert pages == text, seed


async def test_a_huge_file_is_paged_in_flat_memory(use, project):
    with (project / "log").open("wb") as file:
        file.write(b"entry\n" * 3000)
        file.seek(200_000_000)
        file.write(b"\nlast\n")
    tracemalloc.start()
    try:
        head, end = await use("read", path="log", limit=20), await use("read", path="log", offset=3002)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert head.text.count("entry") == 20 and "offset=21" in head.text and end.text == "last\n"
    assert "offset=2001" in (await use("read", path="log", limit=5000)).text


async def test_a_long_line_is_cut_with_a_command_for_more(use, project, context):
    (project / "a b").write_text("x" * 60_000 + "MARK" + "x" * 5_000_000)
    text = (await use("read", path="a b")).text
    assert len(text) <= context.max_bytes
    assert "MARK" in (await use("bash", command=re.search(r"run: (.*?)\. ", text)[1])).text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "empty"),
        (b"\1\0\2", "binary"),
        (b"%PDF-1.7", "PDF"),
        ("hi".encode("utf-16"), "UTF-16"),
        (b"<html>", "<html>"),
        (b"BMW cars", "BMW cars"),
    ],
)
async def test_the_content_decides_what_a_file_is(use, project, data, expected):
    (project / "f.png").write_bytes(data)
    (block,) = (await use("read", path="f.png")).content
    assert expected in block.text and load_image(project / "f.png") is None


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("pipe", "named pipe"),
        (".", "folder"),
        ("/dev/zero", "device"),
        ("no", "No such"),
        ("f", "has 2 lines"),
    ],
)
async def test_what_cannot_be_read_is_explained(use, project, path, reason):
    os.mkfifo(project / "pipe")
    (project / "f").write_text("a\nb")
    with pytest.raises(ToolError, match=reason):
        await use("read", path=path, offset=3)


@pytest.mark.parametrize(
    ("kind", "mode", "size", "expected"),
    [
        ("PNG", "RGBA", (20, 10), ("PNG", (20, 10))),
        ("PNG", "P", (9000, 90), ("PNG", (2000, 20))),
        ("JPEG", "RGB", (40, 4000), ("JPEG", (20, 2000))),
        ("BMP", "RGB", (20, 10), ("PNG", (20, 10))),
        ("GIF", "P", (20, 10), ("PNG", (20, 10))),
    ],
)
async def test_images_arrive_in_a_form_that_providers_take(use, project, kind, mode, size, expected):
    PIL.Image.new(mode, size).save(project / "shot", kind)
    image = (await use("read", path="shot")).content[1]
    picture = PIL.Image.open(io.BytesIO(base64.b64decode(image.data)))
    assert (picture.format, picture.size) == expected and image.mime_type == picture.get_format_mimetype()


def test_a_heavy_image_is_made_lighter_and_a_damaged_one_refused(project):
    path = project / "noise.png"
    PIL.Image.frombytes("RGB", (1100, 1100), random.Random(0).randbytes(3 * 1100**2)).save(path)
    assert len(base64.b64decode(load_image(path).data)) <= MAX_BYTES
    os.truncate(path, 5000)
    with pytest.raises(ToolError, match="damaged"):
        load_image(path)


def test_an_image_from_another_program_is_checked_too(project):
    PIL.Image.new("RGB", (3000, 30)).save(project / "a.png")
    assert decode_image(base64.b64encode((project / "a.png").read_bytes()).decode()) == load_image(
        project / "a.png"
    )
    assert "damaged" in decode_image(base64.b64encode(b"<html>").decode()).text
    assert "not an image" in decode_image("é").text
