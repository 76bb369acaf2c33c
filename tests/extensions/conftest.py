from textwrap import dedent, indent

import pytest


@pytest.fixture
def extension(config):
    def write(body, name="mine"):
        (config / "extensions").mkdir(exist_ok=True)
        source = "from pi_core import *\n\ndef setup(pi):\n" + indent(dedent(body).strip(), "    ")
        (config / f"extensions/{name}.py").write_text(source + "\n")

    return write
