"""A choice lasts for the session, unless the user asks to keep it."""

SAVE_FLAG = "--save"


def split_save_flag(argument: str) -> tuple[str, bool]:
    """The argument without the flag, and whether it was there."""
    words = argument.split()
    return " ".join(word for word in words if word != SAVE_FLAG), SAVE_FLAG in words


def scope_words(command: str, is_saved: bool) -> str:
    return "saved as the default" if is_saved else f"for now; /{command} {SAVE_FLAG} makes it the default"
