"""Keys as terminals encode them: plain codes, the kitty protocol, and xterm's `modifyOtherKeys`.

A key's name is its modifiers in alphabetical order and then the key, as in `alt+ctrl+x` or `shift+enter`.
"""

import re

KeyPress = tuple[str, str | None]  # the name, and the text that it types

MODIFIERS = ("shift", "alt", "ctrl", "super", "hyper", "meta")  # in the order of their bits
_CAPS_LOCK = 64
_RELEASE = "3"
_NAMED = {"\t": "tab", "\r": "enter", "\x1b": "escape", "\x7f": "backspace", "\b": "backspace", " ": "space"}
_BY_LETTER = {
    **dict(zip("ABCDHF", ("up", "down", "right", "left", "home", "end"), strict=True)),
    **dict(zip("PQS", ("f1", "f2", "f4"), strict=True)),  # R would be a report of the cursor's place
}
_BY_NUMBER = {
    **dict(enumerate(("home", "insert", "delete", "end", "pageup", "pagedown", "home", "end"), 1)),
    **{code: f"f{n}" for n, code in enumerate((11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24), 1)},
}
_KEYPAD_MOVES = ("left", "right", "up", "down", "pageup", "pagedown", "home", "end", "insert", "delete")
_KEYPAD = dict(enumerate([*"0123456789./*-+\r=,", *_KEYPAD_MOVES], 57399))
_OTHER_KITTY_KEYS = range(0xE000, 0xF900)  # such as the modifier keys themselves

_FIELDS = r"(?:;(?P<bits>\d{0,4})(?::(?P<event>\d?))?)?"
_KITTY = re.compile(
    rf"\x1b\[(?P<code>\d{{1,7}})(?::(?P<shifted>\d{{0,7}})(?::(?P<base>\d{{0,7}}))?)?{_FIELDS}(?:;(?P<text>[\d:]*))?u"
)
_XTERM = re.compile(r"\x1b\[27;(?P<bits>\d{1,4});(?P<code>\d{1,7})~")
_FUNCTION = re.compile(rf"\x1b\[(?P<code>\d{{0,2}}){_FIELDS}(?P<final>[A-DFHPQS~])")
_ENCODED_IN_PASTE = re.compile(r"\x1b\[(?:\d{1,3};5u|27;5;\d{1,3}~)")


def decode(sequence: str) -> list[KeyPress] | None:
    """`None` for a sequence of another kind. Raises `ValueError` for a number that is no character."""
    if len(sequence) <= 2:
        return [_plain(sequence[-1], {"alt"} if len(sequence) == 2 else set())]
    if not (
        match := _KITTY.fullmatch(sequence) or _XTERM.fullmatch(sequence) or _FUNCTION.fullmatch(sequence)
    ):
        return None
    fields = {name: value for name, value in match.groupdict().items() if value}
    bits = int(fields.get("bits", 1)) - 1
    held = {name for place, name in enumerate(MODIFIERS) if bits >> place & 1}
    code = int(fields.get("code", 0))
    if fields.get("event") == _RELEASE:
        return []
    if "final" in fields:
        name = _BY_LETTER.get(fields["final"]) or _BY_NUMBER.get(code)
        return [(key_name(name, held), None)] if name else None
    if "text" in fields and held <= {"shift"}:
        return [_plain(chr(int(each)), set()) for each in fields["text"].split(":") if each]
    if code in _OTHER_KITTY_KEYS:
        key = _KEYPAD.get(code, "")
        return [_plain(key, held)] if len(key) == 1 else [(key_name(key, held), None)] if key else []
    if held - {"shift"} and code > 127 and "base" in fields:  # Ctrl-C is Ctrl-C on a Cyrillic keyboard too
        code = int(fields["base"])
    character = chr(code)
    if held <= {"shift"} and character.isprintable():
        is_capital = bool(held) != bool(bits & _CAPS_LOCK)
        shifted = chr(int(fields["shifted"])) if held and "shifted" in fields else None
        return [_plain(shifted or (character.upper() if is_capital else character), set())]
    return [_plain(character, held)]


def decode_pasted(text: str) -> str:
    """With extended keys on, tmux encodes a paste's line ends and tabs as if they were typed with Ctrl."""

    def control_code(match: re.Match[str]) -> str:
        numbers = re.findall(r"\d+", match[0])
        return chr(int(numbers[0] if match[0].endswith("u") else numbers[2]) & 0x1F)

    return _ENCODED_IN_PASTE.sub(control_code, text)


def key_name(key: str, modifiers: set[str]) -> str:
    return "+".join([*sorted(modifiers), key])


def _plain(character: str, held: set[str]) -> KeyPress:
    if character in _NAMED:
        return key_name(_NAMED[character], held), " " if character == " " and not held else None
    if character < " ":
        letter = chr(ord(character) + 64).lower()
        return key_name("space" if letter == "@" else letter, held | {"ctrl"}), None
    if not held:
        return character, character
    return key_name(character.lower(), held | {"shift"} if character.isupper() else held), None
