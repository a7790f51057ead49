"""A language model as one step of a memory's work."""

import json
import re
from contextlib import suppress
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from judgekit.benchmarks.replies import without_thinking
from judgekit.errors import RunStopped
from judgekit.models import CallFailed, Chat
from judgekit.rubrics import Prompt, role_prompt
from judgekit.types import Cause, Json, Message, Usage

Shape = TypeVar("Shape", bound=BaseModel)

_OPENING = re.compile(r'\{\s*["}]')
_FAILURES_AT_THE_START = 12
_decode = json.JSONDecoder(strict=False).raw_decode


class Helper:
    """The model that a memory asks for JSON, with a count of what it spent and got wrong.

    A reply in the wrong form is the model's own doing, so it is counted and the work goes on,
    unless most replies are so: the answers would then not be those of this memory.
    A call that gets no reply raises `CallFailed`: the memory is then incomplete through no fault
    of the model, so whatever would rest on it must be left unscored.
    """

    doing: ClassVar[str] = "the memory's model"

    def __init__(self, model: Chat) -> None:
        self._model = model
        self.failures = 0
        """Replies that could not be used."""
        self._replies = 0
        self.usage = Usage()
        """Everything spent so far, failed calls included."""

    async def ask(self, prompt: Prompt, shape: type[Shape], **variables: object) -> Shape | None:
        """The reply as a `shape`. None if it is not one, or this is a dry run."""
        found = await self._object(Message.of("user", prompt.render(**variables)))
        if found is not None:
            with suppress(ValidationError):
                return shape.model_validate(found)
            self.failures += 1
        return None

    def check(self) -> None:
        """Stops the run if no reply could be used, and fails this memory if most could not."""
        count = f"{self.failures:,} of the {self._replies:,} replies"
        if self._replies and self.failures == self._replies:
            raise RunStopped(
                f"{self.doing.capitalize()}: {count} from {self._model.name} could not be used, so "
                "the memory would be empty. Each must hold a whole JSON object. Name another "
                "model for the memory, or allow it more tokens."
            )
        if 2 * self.failures > self._replies:
            raise CallFailed(f"{self.doing}: {count} could not be used", cause=Cause.UNREADABLE)

    async def _object(self, request: Message) -> Json | None:
        if self.failures == self._replies >= _FAILURES_AT_THE_START:
            self.check()
        try:
            reply = await self._model.complete([request])
        except CallFailed as failure:
            self.usage += failure.usage
            if failure.cause is not Cause.TRUNCATED:
                raise CallFailed(f"{self.doing}: {failure}", cause=failure.cause) from failure
            self._replies += 1
            self.failures += 1  # It did reply, and never stopped.
            return None
        self.usage += reply.usage
        if reply.placeholder:
            return None
        self._replies += 1
        found = _last_object(without_thinking(reply.text))
        self.failures += found is None
        return found


class NoteTaker(Helper):
    """NOTE-TAKING (Xue et al., 2025): a model keeps a JSON note of what a conversation has said.

    It rewrites the note after each message, and never sees the questions that will be asked.
    """

    doing = "taking notes"
    prompt: ClassVar[Prompt] = role_prompt("note-taker")

    def __init__(self, model: Chat) -> None:
        super().__init__(model)
        self.note: Json = {}

    async def update(self, message: Message) -> None:
        """Take in one message, with its pictures."""
        text = self.prompt.render(note=self.note, message=message.text)
        note = await self._object(Message.of("user", text, *message.images))
        self.note = note or self.note  # Models write {} for "nothing new".


def _last_object(reply: str) -> Json | None:
    """None if an object is broken: those inside it are not the answer."""
    found, position = None, 0
    try:
        while opening := _OPENING.search(reply, position):
            found, position = _decode(reply, opening.start())
    except (ValueError, RecursionError):
        return None
    return found


class Keywords(BaseModel):
    keywords: list[str]


KEYWORDS, _MOST_KEYWORDS = role_prompt("memory-keywords"), 10


async def keywords_of(helper: Helper, text: str) -> list[str]:
    found = await helper.ask(KEYWORDS, Keywords, text=text, most=_MOST_KEYWORDS)
    return folded(found.keywords if found else [])[:_MOST_KEYWORDS]


class RunningSummary(BaseModel):
    summary: str


SUMMARY = role_prompt("memory-summary")


async def updated_summary(helper: Helper, summary: str, texts: list[str], words: int = 300) -> str:
    """The summary with these texts worked in, or as it was if the reply cannot be used."""
    found = await helper.ask(SUMMARY, RunningSummary, summary=summary, texts=texts, words=words)
    return (found and found.summary.strip()) or summary


def folded(keywords: list[str]) -> list[str]:
    """
    >>> folded(["Clay  soil", "clay soil", " "])
    ['clay soil']
    """
    return list(dict.fromkeys(filter(None, (" ".join(k.casefold().split()) for k in keywords))))
