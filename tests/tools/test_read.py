import base64
import io
import json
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
            assert not note or f" of {len(text.splitlines())}. " in note[0]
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
        ("hello, world".encode("utf-16-le"), "UTF-16"),
        ("hi".encode("utf-32"), "UTF-32"),
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"caf\xe9", "not UTF-8"),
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


async def test_a_real_replacement_character_is_no_sign_of_another_encoding(use, project, context):
    (project / "f").write_text("\ufffd\n" * 1000)
    for context.max_bytes in range(1000, 1004):
        assert "UTF-8" not in (await use("read", path="f")).text


@pytest.mark.parametrize(
    ("real", "asked", "offer"),
    [
        ("at 9.41\u202fAM.png", "at 9.41 AM.png", '"at 9.41\u202fAM.png". It holds U+202F'),
        ("d\u2019e\u0301cran/a", "d'écran/a", "U+2019, U+0301"),
        ("a\u200b.txt", "a.txt", "U+200B"),
        ("src/cart.py", "src/carts.py", "Did you mean src/cart.py?"),
        ("src/app.tsx", "src/app.js", "Did you mean src/app.tsx?"),
        ("lib/shop/cart.py", "cart.py", "Did you mean lib/shop/cart.py?"),
        ("a.py", "unrelated.txt", "Check the path."),
        ("secret.env", "secrets.env", "Check the path."),
    ],
)
async def test_a_wrong_path_gets_the_near_name(use, project, context, real, asked, offer):
    (project / real).parent.mkdir(parents=True, exist_ok=True)
    (project / real).write_text("x")
    context.may_read = lambda path: path.suffix != ".env"
    for name, more in (("read", {}), ("edit", {"oldText": "x", "newText": "y"})):
        with pytest.raises(ToolError, match=re.escape(offer)):
            await use(name, path=asked, **more)


async def test_writing_beside_a_lookalike_says_so(use, project):
    (project / "it\u2019s.txt").write_text("x")
    assert "only looks the same" in (await use("write", path="it's.txt", content="y")).text


async def test_a_notebook_is_shown_without_base64_which_an_edit_keeps(use, project):
    plot = base64.b64encode(random.Random(0).randbytes(60_000)).decode()
    data = {"image/png": f"{plot}\n", "image/gif": [plot[:150]] * 3, "text/html": f"data:a/b;base64,{plot}"}
    notebook = json.dumps({"cells": [{"outputs": [{"data": data}], "source": ["plot(x)"]}]}, indent=1)
    (project / "a.ipynb").write_text(notebook)
    shown = (await use("read", path="a.ipynb")).text
    assert len(shown) < 500 and shown.count("\n") == notebook.count("\n") and json.loads(shown)
    with pytest.raises(ToolError, match="only how read shows"):
        await use("write", path="a.ipynb", content=shown)
    await use("edit", path="a.ipynb", oldText="plot(x)", newText="plot(y)")
    assert (project / "a.ipynb").read_text() == notebook.replace("plot(x)", "plot(y)")


async def look(use, name):
    caption, image = (await use("read", path=name)).content
    return caption.text, PIL.Image.open(io.BytesIO(base64.b64decode(image.data)))


@pytest.mark.parametrize(("ink", "background"), [("black", "white"), ("white", "black")])
async def test_a_drawing_on_nothing_stays_visible(use, project, ink, background):
    picture = PIL.Image.new("RGBA", (20, 20), ink)
    picture.putalpha(0)
    picture.paste(ink, (5, 5, 10, 10))
    picture.save(project / "a.png")
    caption, shown = await look(use, "a.png")
    assert shown.mode == "RGB" and shown.convert("L").getextrema() == (0, 255) and background in caption


async def test_what_differs_from_the_file_is_put_right_or_said(use, project):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (40, 10)).save(project / "turned.jpg", exif=exif)
    PIL.Image.new("CMYK", (9, 9), (0, 255, 255, 0)).save(project / "print.jpg")
    PIL.Image.new("RGB", (4000, 40)).save(project / "wide.png")
    PIL.Image.new("RGB", (9, 9)).save(project / "new.avif")
    frames = [PIL.Image.new("RGB", (9, 9), colour) for colour in ("red", "green", "blue")]
    frames[0].save(project / "moving.gif", save_all=True, append_images=frames[1:])
    assert (await look(use, "turned.jpg"))[1].size == (10, 40)
    assert (await look(use, "print.jpg"))[1].getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=3)
    assert "4000x40; shown at 2000x20" in (await look(use, "wide.png"))[0]
    assert (await look(use, "new.avif"))[1].format == "PNG"
    caption, shown = await look(use, "moving.gif")
    assert "first of 3 frames" in caption and shown.getpixel((0, 0)) == (255, 0, 0)
