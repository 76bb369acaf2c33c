"""`pi demo`: the real loop, tools and screen in a throw-away project. Only the model is scripted."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from pi_cli.run.prompt_input import Prompts
from pi_cli.tui.launch import chat
from pi_core.ai.messages import AssistantMessage, SystemMessage, Thinking, ToolResultMessage, text_of
from pi_core.ai.model import Request
from pi_core.ai.scripted import Script, ScriptedReply, call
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
TASK = "/plan Fix the failing discount test"
QUESTION = "A discount can come to a fraction of a cent. Who gets it?"
SHOP, CUSTOMER = "The shop", "The customer"
FORMULAS = {SHOP: "subtotal - subtotal * discount // 100", CUSTOMER: "subtotal * (100 - discount) // 100"}
PLAN = """\
# Plan

1. Run the tests, to see the failure.
2. In `cart.py`, take the discount as a percentage. {} gets any fraction of a cent.
3. Run the tests again."""
FIXED = """\
**Fixed.** `total` took the discount as cents, but it is a percentage.

The script ends here. Try `/diff` to comment or revert, `/tree`, or `?` for the keys. Ctrl-D leaves."""
OFF_SCRIPT = (
    "This demo is a script, so it cannot answer that. Leave with Ctrl-D and run `pi` to connect a model."
)
STILL_PLANNING = "This demo is a script, so it cannot change its plan."


class DemoTour:
    """Its replies follow what the user chooses."""

    def __init__(self) -> None:
        self._last_message = ""
        self._failed = False
        self._replies = self._play()

    def reply(self, request: Request) -> ScriptedReply:
        last = next(
            each for each in reversed(request.context.messages) if not isinstance(each, SystemMessage)
        )
        self._last_message = last.text if isinstance(last, AssistantMessage) else text_of(last.content)
        self._failed = not isinstance(last, ToolResultMessage) or last.is_error
        return next(self._replies, OFF_SCRIPT)

    def _play(self) -> Iterator[ScriptedReply]:
        python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
        tests = f"{python} -B -m unittest"
        yield [Thinking("First the code and its tests."), *(call("read", path=name) for name in FILES)]
        yield call("ask", question=QUESTION, options=list(FORMULAS))
        favoured = CUSTOMER if CUSTOMER in self._last_message else SHOP
        yield PLAN.format(favoured)
        while "carry" not in self._last_message.lower():
            yield f"{STILL_PLANNING}\n\n{PLAN.format(favoured)}"
        yield call("bash", command=tests)
        fix = {"oldText": "subtotal - discount", "newText": FORMULAS[favoured]}
        yield ["A 10% discount takes off only 10 cents.", call("edit", path="cart.py", edits=[fix])]
        yield call("bash", command=tests)
        yield OFF_SCRIPT if self._failed else FIXED


def demo() -> int:
    with tempfile.TemporaryDirectory(prefix="pi-demo-") as folder:
        project = Path(folder, "shop")
        project.mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text, encoding="utf-8")
        model = structs.replace(Script(then=DemoTour().reply, pause=0.06).model, id="scripted demo")
        options = SessionOptions(cwd=project, model=model, save=False, permissions="auto")
        return chat(options, Prompts(TASK), notice=NOTICE).status
