from contextlib import asynccontextmanager
from itertools import dropwhile
from pathlib import Path

from textual import events as inputs
from textual.app import App

from pi_cli.render.entries import Part, Prose, Table
from pi_cli.render.theme import load_theme
from pi_cli.tui.transcript import Transcript
from pi_core import events
from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import UserMessage
from pi_core.ai.scripted import call
from tests.support.shown import describer, reply, result


class Host(App):
    def __init__(self):
        super().__init__()
        self.transcript = Transcript(load_theme(), describer(Path("/shop")))
        self.unseen = None

    def compose(self):
        yield self.transcript

    def on_transcript_unseen(self, message):
        self.unseen = (message.lines, message.following)

    async def lines(self):
        await self.pilot.pause()
        return [strip.text.rstrip() for strip in self.strips()]

    def strips(self):
        """From the conversation's first row in view. The mouse counts from there too."""
        return list(dropwhile(lambda strip: not strip.text.strip(), self.screen_strips()))

    def screen_strips(self):
        return self.transcript.render_lines(self.size.region)

    def stream(self, text):
        self.transcript.handle(events.MessageUpdate(BlockDelta("text_delta", 0, reply(text), "")))

    async def mouse(self, kind, x, y):
        y = min(y + self.size.height - len(self.strips()), self.size.height - 1)
        self.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        await self.pilot.pause()

    async def drag(self, start, end):
        await self.mouse(inputs.MouseDown, *start)
        await self.mouse(inputs.MouseMove, *end)
        await self.mouse(inputs.MouseUp, *end)
        return self.screen.get_selected_text()


@asynccontextmanager
async def showing(*messages, size=(40, 10)):
    host = Host()
    async with host.run_test(size=size) as host.pilot:
        host.transcript.load(messages)
        await host.pilot.pause()
        yield host


def rounds(count):
    return [each for n in range(count) for each in (UserMessage(f"ask {n}"), reply(f"answer {n}"))]


def items(count):
    return "".join(f"- item {n}\n" for n in range(count))


async def test_a_long_session_opens_at_its_end_and_lays_out_only_that():
    async with showing(*rounds(5000)) as host:
        assert (await host.lines())[-3:] == ["› ask 4999", "", "  answer 4999"]
        assert len(host.transcript._pages._cache) < 10
        assert not host.transcript.children


async def test_scrolling_up_stays_put_counts_new_lines_and_ends_at_the_bottom():
    async with showing() as host:
        host.stream(items(30))
        await host.lines()
        await host.mouse(inputs.MouseScrollUp, 1, 1)
        before = await host.lines()
        assert (before[-1], host.unseen) == ("  • item 26", (0, False))
        selected = await host.drag((2, 0), (30, 1))
        host.stream(items(44))
        assert await host.lines() == before
        assert host.unseen == (14, False)
        assert host.screen.get_selected_text() == selected == "- item 17\n- item 18"
        host.transcript.page(3)
        assert (await host.lines())[-1] == "  • item 43"
        assert host.unseen == (0, True)


async def test_paging_stops_at_the_top():
    async with showing(*rounds(10)) as host:
        host.transcript.page(-99)
        assert (await host.lines())[0] == "› ask 0"


async def test_copying_gives_the_source_without_gutters_or_added_breaks():
    command = "docker run --rm --volume /some/long/path:/data --name " + "x" * 50
    use = call("bash", command=command)
    answer = reply(f"```make\nall:\n\t{command}\n```")
    async with showing(answer, reply(use), result(use, "ok"), size=(60, 12)) as host:
        gap = (await host.lines()).index("")
        assert await host.drag((0, 0), (59, gap - 1)) == f"all:\n\t{command}"
        assert await host.drag((59, 11), (0, gap + 1)) == f"{command}\nok"
        await host.mouse(inputs.MouseDown, 3, 3)
        await host.mouse(inputs.MouseUp, 3, 3)
        assert host.screen.get_selected_text() is None


async def test_copying_keeps_markdowns_marks_unless_the_selection_is_just_what_they_enclose():
    source = (
        "## A *plan*\n\nRun `pip install x` and **read [the page](http://a.example) with care** \\*.\n\n"
        "> a quote\n\n| a | b |\n|---|--:|\n| `1` | 2 |\n\n```py\nx = 1\n\ny = 2\n```\n\n- `` a ` b `` ends"
    )
    async with showing(reply(source), size=(40, 24)) as host:
        assert await host.drag((0, 0), (39, 23)) == source
        assert await host.drag((6, 2), (18, 2)) == "pip install x"
        assert await host.drag((2, 2), (12, 2)) == "Run pip ins"
        code = (await host.lines()).index("    x = 1")
        assert await host.drag((0, code), (39, code + 2)) == "x = 1\n\ny = 2"


async def test_an_entry_that_cannot_be_drawn_shows_as_plain_text_and_spares_the_rest():
    class Undrawable(Prose):
        def _parts(self, unfolded):
            return [Part(lambda width, theme: 1 / 0, self.text)] if self.text else 1 / 0

    async with showing(size=(100, 10)) as host:
        for entry in (Undrawable("its words"), Undrawable(""), Prose("the rest")):
            host.transcript.add(entry)
        shown = "\n".join(await host.lines())
        assert shown.count("A bug in pi: ZeroDivisionError") == 2
        assert "its words" in shown and "the rest" in shown


async def test_selection_counts_wide_characters_and_two_clicks_take_a_word():
    async with showing(reply("日本語 in shop/cart.py.")) as host:
        assert await host.drag((4, 0), (10, 0)) == "本語 in"
        await host.pilot.click(offset=(15, 9), times=2)
        assert host.screen.get_selected_text() == "shop/cart.py"
        host.screen.clear_selection()
        await host.pilot.pause()
        assert not any(segment.style.reverse for segment in host.transcript.render_lines(host.size.region)[0])


async def test_text_reflows_through_five_columns_and_keeps_its_place():
    text = "| 表 | b |\n|-|-|\n| 🎉 | c |\n\n- 日本語の文章です 🎉 and some words\n\n```py\nx = '語'\n```"
    async with showing(*rounds(20), reply(text), *rounds(2)) as host:
        at_end = await host.lines()
        await host.pilot.resize_terminal(5, 30)
        assert {strip.cell_length for strip in host.transcript.render_lines(host.size.region)} == {5}
        await host.pilot.resize_terminal(40, 10)
        assert await host.lines() == at_end
        host.transcript.page(-4)
        scrolled = await host.lines()
        await host.pilot.resize_terminal(70, 10)
        assert await host.lines() == scrolled


async def test_search_steps_round_every_match_and_unfolds_output():
    use = call("bash", command="make")
    output = "\n".join("a NEEDLE here" if n == 150 else "hay" for n in range(300))
    async with showing(UserMessage("needle [0"), reply(use), result(use, output), *rounds(30)) as host:
        search = host.transcript.search
        assert search("need") == search("needle") == (2, 2)
        assert (await host.lines())[5] == "  │ a NEEDLE here"
        assert search("needle") == (1, 2)
        assert (await host.lines())[0] == "› needle [0"
        assert search("needle", backwards=False) == (2, 2)
        assert search("e [0") == (1, 1)
        assert search("nowhere") == (0, 0)


async def test_output_unfolds_and_folds_again():
    use = call("read", path="a")
    async with showing(reply(use), result(use, "content")) as host:
        host.transcript.toggle_output()
        assert (await host.lines())[:2] == ["✓ Read a", "  │ content"]
        host.transcript.toggle_output()
        assert (await host.lines()) == ["✓ Read a"]


async def test_notes_are_never_markup():
    async with showing() as host:
        host.transcript.note("[/] [b\x1b[2J", "error")
        host.transcript.add(Table("[a=1,", {"next\x1b": ""}))
        assert (await host.lines())[:4] == ["✗ [/] [b", "", "  [a=1,", "  next"]


async def test_a_new_theme_repaints_what_is_there():
    async with showing(reply("text")) as host:
        light = load_theme("light")
        host.transcript.set_theme(light)
        await host.pilot.pause()
        strips = host.transcript.render_lines(host.size.region)
        assert {segment.style.bgcolor for strip in strips for segment in strip} == {light.text.bgcolor}


async def test_code_gets_its_colours_after_the_first_paint():
    async with showing(reply("```py\nreturn\n```")) as host:
        await host.pilot.pause()
        (strip,) = host.strips()
        assert [text for text, style, _ in strip if style == load_theme().keyword] == ["return"]


async def test_ticks_and_tokens_cause_no_relayout():
    async with showing(*rounds(20)) as host:
        layouts = []
        host.screen.screen_layout_refresh_signal.subscribe(host, layouts.append, immediate=True)
        host.transcript.handle(events.ToolStart("1", "bash", {"command": "sleep 9"}, by_user=True))
        host.transcript.handle(events.MessageStart(reply()))
        for count in range(1, 6):
            host.stream(items(count * 5))
            host.transcript.tick()
            assert (await host.lines())[-1] == f"  • item {count * 5 - 1}"
        assert not layouts


def test_an_update_makes_new_parts_only_at_the_end():
    answer = Prose(items(500), live=True)
    before = list(answer.parts(False))
    answer.update(items(502), live=True)
    assert len(set(answer.parts(False)) - set(before)) == 3
