"""NOTE-TAKING (Xue et al., 2025): a model keeps a JSON note of what a conversation has said."""

import json
import re
from typing import ClassVar

from judgekit.benchmarks.replies import without_thinking
from judgekit.models import CallFailed, Chat
from judgekit.rubrics import Prompt, role_prompt
from judgekit.types import Json, Message, Usage

_OPENING = re.compile(r'\{\s*["}]')
_decode = json.JSONDecoder(strict=False).raw_decode


class NoteTaker:
    """Rewrites its note after each message. It never sees the questions that will be asked."""

    prompt: ClassVar[Prompt] = role_prompt("note-taker")

    def __init__(self, model: Chat) -> None:
        self._model = model
        self.note: Json = {}
        self.failures = 0
        """Replies that held no valid note. Each left the note as it was."""
        self.usage = Usage()
        """Everything spent so far, failed calls included."""

    async def update(self, message: Message) -> None:
        """Take in one message, with its pictures.

        A reply that is not a JSON object is the model's own doing, so it is counted and the work
        goes on. A call that brings no reply raises `CallFailed`: the note now lacks this message
        through no fault of the model, so whatever would rest on it must be left unscored.
        """
        text = self.prompt.render(note=self.note, message=message.text)
        try:
            reply = await self._model.complete([Message.of("user", text, *message.images)])
        except CallFailed as failure:
            self.usage += failure.usage
            if failure.raw is None:
                raise CallFailed(f"taking notes: {failure}", failure.usage) from failure
            self.failures += 1  # It did reply, and never stopped.
            return
        self.usage += reply.usage
        note = _read_note(without_thinking(reply.text))
        self.failures += note is None
        self.note = note or self.note  # Models write {} for "nothing new".


def _read_note(reply: str) -> Json | None:
    """The reply's last object. The inner objects of a broken one must not pass for the note."""
    note, position = None, 0
    try:
        while opening := _OPENING.search(reply, position):
            note, position = _decode(reply, opening.start())
    except (ValueError, RecursionError):
        return None
    return note
