"""`pi demo`: the real loop, tools and screen in a throw-away project. Only the model is scripted."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from msgspec import structs

from pi_cli.run.prompt_input import Prompts
from pi_cli.tui.launch import chat
from pi_core.ai.messages import Thinking, ToolResultMessage
from pi_core.ai.model import Request
from pi_core.ai.scripted import Script, call
from pi_core.session.options import SessionOptions

NOTICE = (
    "Scripted demo: the replies are written in advance. The tools are real, and work in a temporary folder."
)
FILES = {
    "cart.py": '''\
def total(prices, discount=0):
    """The price in cents, less a discount in percent."""
    subtotal = sum(prices)
    return subtotal - discount
''',
    "test_cart.py": """\
import unittest

from cart import total


class Total(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(total([400, 600]), 1000)

    def test_discount(self):
        self.assertEqual(total([400, 600], discount=10), 900)
""",
}
FIX = {"oldText": "subtotal - discount", "newText": "subtotal - subtotal * discount // 100"}
FIXED = """\
**Fixed.** `total` took the discount as cents, but it is a percentage. Both tests pass now.

The script ends here. Try `/diff`, `/undo` or `!ls`, or `?` for the keys. Ctrl-D leaves the demo."""
OFF_SCRIPT = (
    "This demo is a script, so it cannot answer that. Leave with Ctrl-D and run `pi` to connect a model."
)


def _ending(request: Request) -> str:
    last = request.context.messages[-1]
    return FIXED if isinstance(last, ToolResultMessage) and not last.is_error else OFF_SCRIPT


def _tour() -> Script:
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    tests = f"{python} -B -m unittest"
    return Script(
        [
            Thinking("First the code and its tests."),
            call("read", path="cart.py"),
            call("read", path="test_cart.py"),
        ],
        call("bash", command=tests),
        ["A 10% discount takes off only 10 cents.", call("edit", path="cart.py", edits=[FIX])],
        call("bash", command=tests),
        _ending,
        then=OFF_SCRIPT,
        pause=0.06,
    )


def demo() -> int:
    with tempfile.TemporaryDirectory(prefix="pi-demo-") as folder:
        project = Path(folder, "shop")
        project.mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text, encoding="utf-8")
        model = structs.replace(_tour().model, id="scripted demo")
        options = SessionOptions(cwd=project, model=model, save=False, permissions="auto")
        return chat(options, Prompts("Fix the failing discount test"), notice=NOTICE).status
