"""A local estimate of size, for when the server has not counted."""

from pi_core.ai.messages import Block, Content, Image, Message, SystemMessage, Text, Thinking
from pi_core.ai.unicode import encode_json

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1200


def text_tokens(text: str) -> int:
    # Counting bytes keeps the estimate honest for CJK, which is near a token a character.
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN)


def _block_tokens(block: Content | Block) -> int:
    match block:
        case Text():
            return text_tokens(block.text)
        case Thinking():
            return text_tokens(block.thinking)
        case Image():
            return IMAGE_TOKENS
    return len(encode_json(block)) // BYTES_PER_TOKEN


def estimate_tokens(message: Message) -> int:
    if isinstance(message, SystemMessage):
        return len(encode_json(message)) // BYTES_PER_TOKEN
    if isinstance(message.content, str):
        return text_tokens(message.content)
    return sum(map(_block_tokens, message.content))
