"""A language model as one step of a memory's work."""

import json
import re
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from judgekit.benchmarks.memories.estimates import assumed_reply, with_longer_reply
from judgekit.benchmarks.replies import without_thinking
from judgekit.core.errors import RunStopped
from judgekit.core.types import Cause, Json, Message, Usage
from judgekit.models import CallFailed, Chat, Reply
from judgekit.models.requests import estimate_tokens
from judgekit.rubrics import Prompt, role_prompt

Shape = TypeVar("Shape", bound=BaseModel)

_OPENING = re.compile(r'\{\s*["}]')
_FAILURES_AT_THE_START = 12
_decode = json.JSONDecoder(strict=False).raw_decode


class HelperHealth:
    """Whether a memory's model has worked at all, over all the scenarios of a run.

    A failed call costs only its own scenario. If none has ever worked, the run is stopped.
    """

    def __init__(self, scenarios: int = _FAILURES_AT_THE_START) -> None:
        self.worked = False
        self.failed_calls = 0
        self.lost_scenarios = 0
        self._scenarios = scenarios

    @property
    def hopeless(self) -> bool:
        if self.worked:
            return False
        return self.failed_calls >= _FAILURES_AT_THE_START or self.lost_scenarios >= self._scenarios


class Helper:
    """The model that a memory asks for JSON, with a count of what it spent and got wrong.

    A reply in the wrong form is the model's own doing, so it is counted and the work goes on,
    unless most replies are so: the answers would then not be those of this memory.
    A call that gets no whole reply raises `CallFailed`: the memory is then incomplete through no
    fault of the model, so whatever would rest on it must be left unscored.
    """

    label: ClassVar[str] = "the memory's model"
    """Opens its error messages."""

    def __init__(self, model: Chat, health: HelperHealth | None = None) -> None:
        self._model = model
        self._health = health or HelperHealth()
        self._last_failure: str | None = None
        self.failures = 0
        """Replies that could not be used."""
        self._replies = 0
        self.usage = Usage()
        """Everything spent so far, failed calls included."""

    async def ask(self, prompt: Prompt, shape: type[Shape], **variables: Any) -> Shape | None:
        """The reply as a `shape`. None if it is not one."""
        text = prompt.render(**variables)
        reply = await self._complete(Message.of("user", text))
        if reply.placeholder:
            return shape.model_validate(assumed_reply(text, variables.get("words")))
        try:
            found = shape.model_validate(_last_object(without_thinking(reply.text)))
        except ValidationError:
            self._count(usable=False)
            return None
        self._count(usable=True)
        return found

    def report_failed_calls(self) -> None:
        """Counts this scenario as lost if a call failed, and stops a run that is hopeless."""
        if self._last_failure is not None:
            self._health.lost_scenarios += 1
            self._stop_if_hopeless()

    def _stop_if_hopeless(self) -> None:
        if self._health.hopeless:
            raise RunStopped(
                f"{self.label.capitalize()}: no call to {self._model.name} has worked, so the "
                f"memory would be empty. Mend that, or name another --memory-model. The last "
                f"failure: {self._last_failure}"
            )

    def check(self) -> None:
        """Stops the run if no reply could be used, and fails this memory if most could not."""
        count = f"{self.failures:,} of the {self._replies:,} replies"
        if self._replies and self.failures == self._replies:
            raise RunStopped(
                f"{self.label.capitalize()}: {count} from {self._model.name} could not be used, so "
                "the memory would be empty. Each must hold a whole JSON object. Name another "
                "model for the memory, or allow it more tokens."
            )
        if 2 * self.failures > self._replies:
            raise CallFailed(f"{self.label}: {count} could not be used", cause=Cause.UNREADABLE)

    async def _complete(self, request: Message) -> Reply:
        if self.failures == self._replies >= _FAILURES_AT_THE_START:
            self.check()
        try:
            reply = await self._model.complete([request])
        except CallFailed as failure:
            self.usage += failure.usage
            why = str(failure)
            if failure.cause is Cause.TRUNCATED:  # Its advice is for the tested model's answers.
                why = "the reply did not end within the highest limit on tokens"
            self._last_failure = why
            self._health.failed_calls += 1
            self._stop_if_hopeless()
            raise CallFailed(f"{self.label}: {why}", cause=failure.cause) from failure
        self.usage += reply.usage
        return reply

    def _count(self, *, usable: bool) -> None:
        self._replies += 1
        if usable:
            self._health.worked = True
        else:
            self.failures += 1


class NoteTaker(Helper):
    """NOTE-TAKING (Xue et al., 2025): a model keeps a JSON note of what a conversation has said.

    It rewrites the note after each message, and never sees the questions that will be asked.
    """

    label = "taking notes"
    prompt: ClassVar[Prompt] = role_prompt("note-taker")

    def __init__(self, model: Chat, health: HelperHealth | None = None) -> None:
        super().__init__(model, health)
        self.note: Json = {}

    async def update(self, message: Message) -> None:
        """Take in one message, with its pictures."""
        text = self.prompt.render(note=self.note, message=message.text)
        reply = await self._complete(Message.of("user", text, *message.images))
        if reply.placeholder:
            self._assume_kept(message)
            return
        note = _last_object(without_thinking(reply.text))
        self._count(usable=note is not None)
        self.note = note or self.note  # Models write {} for "nothing new".

    def _assume_kept(self, message: Message) -> None:
        """For a dry run: the note keeps every word, and each call writes all of it out again."""
        said = f"{self.note.get('said so far', '')} {message.text}"
        self.note = self.note | {"said so far": said}
        tokens = estimate_tokens([Message.of("assistant", said)], image_side=0)
        self.usage = with_longer_reply(self.usage, self._model, tokens)


def _last_object(reply: str) -> Json | None:
    """The reply's last JSON object. None if one is broken: those inside it are not the answer."""
    found, position = None, 0
    try:
        while opening := _OPENING.search(reply, position):
            found, position = _decode(reply, opening.start())
    except (ValueError, RecursionError):
        return None
    return found


class Keywords(BaseModel):
    keywords: list[str]


KEYWORDS = role_prompt("memory-keywords")
_MOST_KEYWORDS = 10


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
