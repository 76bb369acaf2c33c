import itertools
import random

import pytest
from textual import events

from pi_cli.tui.keyboard import Background, Keyboard


def heard(*chunks):
    keyboard = Keyboard()
    found = [event for chunk in chunks for event in keyboard.feed(chunk)] + list(keyboard.settle())
    return [("paste", event.text) if isinstance(event, events.Paste) else event.key for event in found]


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        (b"a\x80\xffb", ["a", "b"]),
        (b"\x1b", ["escape"]),
        (b"\x1b\x1b", ["escape", "escape"]),
        (b"\x1b\r", ["alt+enter"]),
        (b"\x1b[13;2u", ["shift+enter"]),
        (b"\x1b[99;5u", ["ctrl+c"]),
        (b"\x1b[1089::99;5u", ["ctrl+c"]),
        (b"\x1b[106::99;5u", ["ctrl+j"]),
        (b"\n", ["ctrl+j"]),
        (b"\x1b[27;2;13~\x1b[27;6;78~\x1b[27;2;65~", ["shift+enter", "ctrl+shift+n", "A"]),
        (b"\x1b[57413u\x1b[57400;129u\x1b[57414u\x1b[57419;5u\x1b[57441;2u", ["+", "1", "enter", "ctrl+up"]),
        (b"\x1b[32;2u\x1b[49:33;2u\x1b[97;65u\x1b[99;197u", ["space", "!", "A", "ctrl+c"]),
        (b"\x1b[97;1:1u\x1b[97;1:2u\x1b[97;1:3u", ["a", "a"]),
        (b"\x1b[1;133D\x1b[3;3~\x1b[Z\x1bOA", ["ctrl+left", "alt+delete", "shift+tab", "up"]),
        (b"\x1bX\x1b\x18\x1f\x00", ["alt+shift+x", "alt+ctrl+x", "ctrl+_", "ctrl+space"]),
        (b"\x1b[200~a\x1b[106;5ub\x1b[27;5;109~c\x1b[201~", [("paste", "a\nb\rc")]),
        (b"\x1b[200~no end", [("paste", "no end")]),
        (b"one\rtwo\r", [("paste", "one\rtwo\r")]),
        (b"go\r", ["g", "o", "enter"]),
        (b"a\x1b[99999999u\x1b[:u\x1b[0;;99999999999999ub", ["a", "b"]),
        (b"\x1b[?62;22cx\x1b[A", ["x", "up"]),
    ],
)
def test_bytes_become_the_keys_that_were_pressed(data, keys):
    assert heard(data) == keys


def test_a_long_input_method_commit_arrives_once_in_either_protocol():
    text = "你好世界你好世界你好"
    kitty = f"\x1b[0;;{':'.join(str(ord(character)) for character in text)}u"
    assert heard(kitty.encode()) == heard(text.encode()) == list(text)


@pytest.mark.parametrize("ending", [b"\a", b"\x1b\\"])
def test_the_terminals_background_is_never_typed_wherever_the_reads_split_it(ending):
    data = b"a\x1b]11;rgb:1616/1818/1d1d" + ending + b"b"
    for cut in range(len(data)):
        keyboard = Keyboard()
        first, answer, last = [*keyboard.feed(data[:cut]), *keyboard.feed(data[cut:])]
        assert isinstance(answer, Background)
        assert (first.key, answer.color.hex, last.key) == ("a", "#16181d", "b")


def test_a_paste_is_whole_wherever_the_reads_split_it():
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices(["a", "\r", "你", "\x1b", "\x1b[31m", "\x1b[20", "😀", "\x1b[200~"], k=12))
        data = f"x\x1b[200~{text}\x1b[201~\x1b[A".encode()
        cuts = [0, *sorted(rng.sample(range(1, len(data)), 8)), len(data)]
        chunks = [data[start:end] for start, end in itertools.pairwise(cuts)]
        assert heard(*chunks) == ["x", ("paste", text), "up"]
