"""Messages in OpenAI's format."""

from collections.abc import Sequence

from judgekit.types import Json, Message
from judgekit.types.pictures import data_url

_TOKENS_PER_IMAGE = 800
_PIXELS_PER_TOKEN = 750


def chat_messages(messages: Sequence[Message], image_side: int) -> list[Json]:
    return [
        {"role": message.role, "content": _content(message, image_side)} for message in messages
    ]


def estimate_tokens(messages: Sequence[Message], image_side: int) -> int:
    """A rough count that needs no tokenizer: four bytes to a token, and a flat rate a picture."""
    picture = min(_TOKENS_PER_IMAGE, image_side**2 // _PIXELS_PER_TOKEN)
    return sum(
        len(part.encode(errors="replace")) // 4 + 4 if isinstance(part, str) else picture
        for message in messages
        for part in message.parts
    )


def _content(message: Message, image_side: int) -> str | list[Json]:
    if not message.images:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": data_url(part, image_side)}}
        for part in message.parts
        if part != ""
    ]
