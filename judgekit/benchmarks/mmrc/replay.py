"""Putting a conversation to the model under test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.benchmarks.conversational import NoteTaker
from judgekit.benchmarks.mmrc.conversation import Said
from judgekit.benchmarks.mmrc.options import MMRCOptions
from judgekit.benchmarks.mmrc.units import Unit
from judgekit.benchmarks.replies import answer_in
from judgekit.models import CallFailed, Chat, Reply
from judgekit.rubrics import role_prompt
from judgekit.types import Image, Message, Usage

WITH_NOTES = role_prompt("mmrc-with-notes")


class Replay:
    """One conversation's history and note, made once and shared by all its questions."""

    def __init__(
        self, unit: Unit, options: MMRCOptions, model: Chat, note_model: Chat | None
    ) -> None:
        self._unit, self._options, self._model = unit, options, model
        self.notes = NoteTaker(note_model) if note_model else None
        self.history: list[Said] = []
        self._usage = Usage()

    async def prepare(self) -> None:
        """Raises `CallFailed`: with a hole in the history or the note, no question is fair."""
        generated = self._options.replay == "generated"
        for said in self._unit.conversation.history:
            if generated and said.role == "assistant":
                continue
            self.history.append(said)
            if generated and said.role == "user":
                try:
                    self.history.append(Said("assistant", (await self._complete()).text))
                except CallFailed as failure:
                    raise CallFailed(f"replaying the conversation: {failure}") from failure
        if self.notes:
            try:
                for said in self.history:
                    if said.role == "user":
                        await self.notes.update(as_message(said, self._unit.images))
            finally:
                self._usage += self.notes.usage

    async def ask(self, question: str, *, with_notes: bool) -> Reply:
        if with_notes and self.notes:
            question = WITH_NOTES.render(note=self.notes.note, question=question)
        return await self._complete(Said("user", question))

    def take_usage(self) -> Usage:
        """What has been spent since this was last asked."""
        usage, self._usage = self._usage, Usage()
        return usage

    async def _complete(self, *more: Said) -> Reply:
        system = self._options.system_prompt
        chat = [*([Said("system", system)] if system else []), *self.history, *more]
        try:
            reply = await self._model.complete(list(_alternating(chat, self._unit.images)))
        except CallFailed as failure:
            self._usage += failure.usage
            raise
        self._usage += reply.usage
        return replace(reply, text=answer_in(reply.text))


def as_message(said: Said, images: Mapping[str, Image]) -> Message:
    """Each picture follows its id, so that an answer can name it. Captions stand in for pixels."""
    parts: list[str | Image] = []
    for picture in said.pictures:
        if picture.id in images:
            parts += [f"[Image {picture.id}]", images[picture.id]]
        else:
            caption = f": {picture.caption}" if picture.caption else ""
            parts.append(f"[Image {picture.id}{caption}]")
    return Message(said.role, (*parts, said.text) if said.text or not parts else tuple(parts))


def _alternating(chat: Sequence[Said], images: Mapping[str, Image]) -> Iterator[Message]:
    """Many chat templates refuse two messages in a row from one side, so those are joined."""
    last = as_message(chat[0], images)
    for message in (as_message(said, images) for said in chat[1:]):
        if message.role == last.role:
            last = Message(last.role, last.parts + message.parts)
        else:
            yield last
            last = message
    yield last
