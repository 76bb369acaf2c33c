import base64
import io

import PIL.Image
import pytest

from pi_core.agent.tool import ToolError
from pi_core.tools.images import load_image


def png():
    PIL.Image.new("RGB", (8, 8), "red").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize("kind", [b"iCCP", b"tEXt"])
@pytest.mark.parametrize("place", [33, -12])  # after the header, and before the end
def test_a_pngs_damaged_extra_is_left_out(tmp_path, kind, place):
    whole = png()
    (tmp_path / "a").write_bytes(whole[:place] + b"\0\0\0\3" + kind + b"a\0b" + b"bad!" + whole[place:])
    assert base64.b64decode(load_image(tmp_path / "a").data) == whole


def test_a_png_with_a_damaged_header_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(png()[:29] + b"bad!" + png()[33:])
    with pytest.raises(ToolError, match="damaged"):
        load_image(tmp_path / "a")
