"""What a key can mean to the editor or a dialog. The table of actions says which keys do."""

from typing import Literal

FieldKey = Literal[
    "new_line",
    "confirm",
    "close",
    "find_again",
    "next_view",
    "edit_label",
    "up",
    "down",
    "page_up",
    "page_down",
    "left",
    "right",
    "word_left",
    "word_right",
    "line_start",
    "line_end",
    "backspace",
    "delete",
    "cut_to_space",
    "cut_word_left",
    "cut_word_right",
    "cut_to_line_start",
    "cut_to_line_end",
    "put_back",
    "undo_typing",
]
