"""Replaces a known set of secrets in a text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from pi_core.safety.secrets.recognition import LONG, URL_CREDENTIALS, Secret, is_loopback, secrets_in
from pi_core.safety.secrets.search import NeedleIndex
from pi_core.tools.limits import CUT

SHORTEST_PIECE = 4  # beside a cut
SHORTEST_PREFIX = 15
LONGEST_UNMASKED_PREFIX = 20
_VENDOR_PREFIX = r"(?:[A-Za-z0-9]{1,8}[-_]){0,3}"  # "sk-ant-api03-" alone is in every manual
Span = tuple[int, int, str]  # start, end, and the secret's name


def mask_for(name: str) -> str:
    return f"[masked:{name}]"


class Masker:
    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._secrets = list(secrets)
        self._by_prefix: defaultdict[str, list[Secret]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Secret]] = defaultdict(list)
        for secret in self._secrets:
            if secret.is_distinctive:
                self._by_prefix[_telling_prefix(secret.value)].append(secret)
            else:
                self._by_name[secret.name].append(secret)
        self._prefixes, self._names = NeedleIndex(self._by_prefix), NeedleIndex(self._by_name)

    def mask(self, text: str) -> str:
        if self._secrets:
            text = _replaced(text, [*self._values_in(text), *self._named_values_in(text)])
            if CUT in text:
                text = self._mask_pieces(text)
        return re.sub(URL_CREDENTIALS, self._without_password, text) if "://" in text else text

    def _values_in(self, text: str) -> Iterator[Span]:
        for prefix in self._prefixes.found_in(text):
            start = text.find(prefix)
            while start >= 0:
                spans = [
                    (start, start + _common_length(s.value, text[start : start + len(s.value)]), s.name)
                    for s in self._by_prefix[prefix]
                ]
                yield from spans
                # Not from the next letter, which is quadratic for a value that repeats itself.
                start = text.find(prefix, max(end for _, end, _ in spans) - len(prefix) + 1)

    def _named_values_in(self, text: str) -> Iterator[Span]:
        for name in self._names.found_in(text):
            lead = rf"""(?<!\w){re.escape(name)}["']?[ \t]*[=:> ][ \t]*["']?(?:[\w+]+://[^/:@\s]*:)?"""
            for secret in self._by_name[name]:
                for match in re.finditer(rf"{lead}({re.escape(secret.value)})(?!\w)", text):
                    yield *match.span(1), name

    def _without_password(self, url: re.Match[str]) -> str:
        """For a weak password, or one that no file has taught us. Those in manuals and tests stay."""
        password, host = url["secret"], url["host"]
        if "[masked:" in password or is_loopback(f"url://{host}"):
            return url[0]
        is_known = password in self._weak_values and "." in host  # `db` is a container on this machine
        if is_known or any(secret.is_distinctive for secret in secrets_in("URL", f"url{url[0]}")):
            return url[0].replace(f"{password}@", f"{mask_for('URL_PASSWORD')}@")
        return url[0]

    @cached_property
    def _weak_values(self) -> set[str]:
        return {secret.value for secrets in self._by_name.values() for secret in secrets}

    @cached_property
    def _by_piece(self) -> dict[str, set[Secret]]:
        index: defaultdict[str, set[Secret]] = defaultdict(set)
        for secret in self._secrets:
            for start in range(len(secret.value) - SHORTEST_PIECE + 1):
                index[secret.value[start : start + SHORTEST_PIECE]].add(secret)
        return dict(index)

    def _mask_pieces(self, text: str) -> str:
        """Mask what is left of a value on either side of the places where a line was cut."""

        def holding(piece: str) -> list[Secret]:
            secrets = self._by_piece.get(piece, ())
            return [secret for secret in secrets if secret.is_distinctive or secret.name in text]

        parts = text.split(CUT)
        for index, part in enumerate(parts):
            spans: list[Span] = []
            follows_cut, precedes_cut = index > 0, index < len(parts) - 1
            for secret in holding(part[:SHORTEST_PIECE]) if follows_cut else ():
                is_middle = precedes_cut and len(part) >= LONG and part in secret.value
                spans.append((0, len(part) if is_middle else _overlap(secret.value, part), secret.name))
            for secret in holding(part[-SHORTEST_PIECE:]) if precedes_cut else ():
                size = _overlap(part[-len(secret.value) :], secret.value)
                spans.append((len(part) - size, len(part), secret.name))
            parts[index] = _replaced(part, spans)
        return CUT.join(parts)


def _telling_prefix(value: str) -> str:
    """The shortest start of a value that counts as showing it. All of it, unless it is like a key."""
    if not re.fullmatch(r"[\w+/=.-]+", value) or not re.search(r"\d", value):
        return value
    if value.startswith("eyJ"):  # web tokens share their header
        return value[: value.find(".") + 2 * SHORTEST_PREFIX]
    vendor = re.match(_VENDOR_PREFIX, value)
    assert vendor
    return value[: min(max(SHORTEST_PREFIX, vendor.end() + 6), LONGEST_UNMASKED_PREFIX)]


def _common_length(value: str, text: str) -> int:
    if value == text:
        return len(value)
    return next((index for index, letter in enumerate(text) if letter != value[index]), len(text))


def _replaced(text: str, spans: list[Span]) -> str:
    """Of spans that overlap, the first and longest gives the name."""
    pieces, done = [], 0
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if start >= done and end > start:
            pieces += [text[done:start], mask_for(name)]
        done = max(done, end) if end > start else done
    return "".join([*pieces, text[done:]]) if pieces else text


def _overlap(left: str, right: str) -> int:
    """The length of the longest end of `left` with which `right` begins."""
    if right[:SHORTEST_PIECE] not in left:
        return 0
    sizes = range(min(len(left), len(right)), SHORTEST_PIECE - 1, -1)
    return next((size for size in sizes if left.endswith(right[:size])), 0)
