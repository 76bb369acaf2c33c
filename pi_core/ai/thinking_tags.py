"""Tells thinking from the answer where a server leaves both in the text, as `<think>…</think>`."""

from collections.abc import Callable

TAGS = {
    **{
        f"<{name}>": f"</{name}>"
        for name in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
USUAL_TAG = "<think>"
LONE_END = TAGS[USUAL_TAG]  # some templates open the tag in the prompt, so the reply only closes it


class ThinkingSplitter:
    """Takes a reply's text in deltas. Only tags at its very start count: a later one is being talked about.

    `write` gets each piece with its opening tag, with `LONE_END` if only that marks it as thinking,
    or with `None` if it belongs to the answer.
    `take_back` empties the block last written to, when that turns out to be of the other kind.
    """

    def __init__(
        self,
        write: Callable[[str | None, str], None],
        take_back: Callable[[], None],
        takes_lone_end: bool = True,
    ) -> None:
        self._takes_lone_end = takes_lone_end
        self.may_be_thinking = (
            takes_lone_end  # though no tag has opened; false once any thinking has been seen
        )
        self.add = self._add_at_start  # what the next delta needs, so that the answer's deltas cost least
        self._write = write
        self._take_back = take_back
        self._tag: str | None = None
        self._held = ""  # may be the beginning of a tag
        self._pieces: list[str] = []  # of the open block
        self._has_thought = False

    def flush(self) -> None:
        """Give out what is held, as a call begins or the reply ends."""
        if self._held.strip():
            self._write(self._tag, self._held)
        self._held = ""

    def end_without_calls(self) -> None:
        """A whole reply such as "<think> is a tag" never closes it, and is an answer after all."""
        self.flush()
        text = "".join(self._pieces)
        if self._tag and text.startswith(" "):
            self._take_back()
            self._write(None, self._tag + text)

    def _add_at_start(self, delta: str) -> None:
        text = self._held + delta
        start, self._held = text.lstrip(), ""
        if tag := next((tag for tag in TAGS if start.startswith(tag)), None):
            self._tag, self._pieces, self.may_be_thinking = tag, [], False
            self.add = self._add_thinking
            self.add(start.removeprefix(tag))
        elif self._takes_lone_end and start.startswith(LONE_END):
            self._begin_answer(start.removeprefix(LONE_END))
        elif any(tag.startswith(start) for tag in (*TAGS, LONE_END)):
            self._held = text
        else:
            self.add = self._add_answer
            self.add(text if self.may_be_thinking else text.lstrip("\r\n"))

    def _add_thinking(self, delta: str) -> None:
        assert self._tag
        end = TAGS[self._tag]
        self._pieces.append(delta)
        thought, closed, answer = (self._held + delta).partition(end)
        self._held = ""
        if not closed:
            maybe = thought.find(end[0], max(len(thought) - len(end), 0))
            while maybe >= 0 and not end.startswith(thought[maybe:]):
                maybe = thought.find(end[0], maybe + 1)
            kept = len(thought[: maybe if maybe >= 0 else None].rstrip())
            thought, self._held = thought[:kept], thought[kept:]
        self._write(self._tag, thought.rstrip() if self._has_thought else thought.strip())
        self._has_thought |= bool(thought.strip())
        if closed:
            self._begin_answer(answer)

    def _begin_answer(self, text: str) -> None:
        self._tag, self._pieces, self._has_thought, self.may_be_thinking = None, [], False, False
        self.add = self._add_at_start
        self.add(text.lstrip(" "))

    def _add_answer(self, delta: str) -> None:
        if self.may_be_thinking and delta:
            self._pieces.append(delta)
            if ">" in delta and LONE_END in "".join(self._pieces[-len(LONE_END) :]):
                thought, _, answer = "".join(self._pieces).partition(LONE_END)
                self.may_be_thinking = False
                if not _is_mention(thought):
                    self._take_back()
                    self._write(LONE_END, thought.strip())
                    self._begin_answer(answer)
                    return
        self._write(None, delta)


def _is_mention(before: str) -> bool:
    """Whether a closing tag after this text is part of a sentence or of code."""
    line = before.rpartition("\n")[2]
    is_in_code = before.count("```") % 2 == 1 or line.count("`") % 2 == 1
    is_in_sentence = line.endswith(("'", '"', "(", " ")) and not line.rstrip().endswith((".", "!", "?"))
    return USUAL_TAG in before or is_in_code or is_in_sentence


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking and the answer in a whole text."""
    pieces: list[tuple[str | None, str]] = []
    splitter = ThinkingSplitter(lambda tag, piece: pieces.append((tag, piece)), pieces.clear)
    splitter.add(text)
    splitter.end_without_calls()
    return "".join(piece for tag, piece in pieces if tag), "".join(piece for tag, piece in pieces if not tag)
