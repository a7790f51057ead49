"""One MMRC conversation: its history, the memory of it, and the chat that each question ends."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from judgekit.benchmarks.memories.backend import MemoryTools, Query, Recalled
from judgekit.benchmarks.memories.baselines import FullContext, Notes
from judgekit.benchmarks.memories.factory import MemoryFactory
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.memory_run import MemoryRun
from judgekit.benchmarks.mmrc.data import Utterance, as_message
from judgekit.benchmarks.mmrc.options import ARMS, MMRCOptions
from judgekit.benchmarks.mmrc.selection import MMRCUnit
from judgekit.benchmarks.replies import answer_in
from judgekit.core.types import Image, Json, Message, Usage, to_json
from judgekit.execution import Record
from judgekit.models import CallFailed, Chat, Reply
from judgekit.rubrics import role_prompt

WITH_NOTES, WITH_MEMORY = role_prompt("mmrc-with-notes"), role_prompt("mmrc-with-memory")


class NotesBesideHistory(Notes):
    """NOTE-TAKING as in MMRC's paper: notes on the user's messages, given with the whole chat."""

    def __init__(self, tools: MemoryTools, messages: Sequence[Message]) -> None:
        super().__init__(tools)
        self._messages = messages

    async def store(self, rounds: Sequence[Round]) -> None:
        self.rounds = rounds
        for message in self._messages:
            await self.helper.update(message)

    async def recall(self, query: Query, k: int) -> Recalled:
        return [*self.rounds, to_json(self.helper.note)]


class ConversationReplay(MemoryRun):
    """The history and the memory are made once, and shared by all the questions."""

    def __init__(
        self, unit: MMRCUnit, options: MMRCOptions, model: Chat, memories: MemoryFactory
    ) -> None:
        if memories.kind is Notes:
            said = [each for each in unit.conversation.history if each.role == "user"]
            messages = [as_message(each, unit.images) for each in said]
            super().__init__(NotesBesideHistory(memories.tools, messages))
        else:
            super().__init__(memories.make())
        self._unit = unit
        self._options = options
        self._model = model
        self.history: list[Utterance] = []

    @property
    def note(self) -> Json | None:
        return self.memory.helper.note if isinstance(self.memory, NotesBesideHistory) else None

    async def rounds(self) -> Sequence[Round]:
        generated = self._options.replay == "generated"
        for utterance in self._unit.conversation.history:
            if generated and utterance.role == "assistant":
                continue
            self.history.append(utterance)
            if generated and utterance.role == "user":
                try:
                    reply = await self._complete(self.history)
                except CallFailed as failure:
                    self.usage += failure.usage
                    raise CallFailed(f"replaying the conversation: {failure}") from failure
                self.usage += reply.usage
                self.history.append(Utterance("assistant", reply.text))
        return list(_rounds(self.history, self._unit.images))

    async def ask(self, wanted: Sequence[str]) -> AsyncIterator[Record]:
        # In turn, so that a provider's prompt cache has seen the history after the first.
        for item in wanted:
            data: Json = {"answers": {}}
            usage = Usage()
            error = None
            try:
                for arm in ARMS[self._options.notes]:
                    reply, turns = await self._reply(self._unit.questions[item].text, arm)
                    usage += reply.usage
                    data["answers"][arm] = {"text": reply.text, "truncated": reply.truncated}
                    if turns is not None and arm == "plain":
                        data["recalled"] = turns
            except CallFailed as failure:
                error = f"answering: {failure}"
                usage += failure.usage
            yield Record(item, data, error, usage)

    async def _reply(self, question: str, arm: str) -> tuple[Reply, list[int] | None]:
        """The answer, and the turns that were recalled for it. None if the memory was not asked."""
        without_notes = arm == "plain" and self._options.notes == "both"
        if without_notes or isinstance(self.memory, FullContext):
            return await self._complete([*self.history, Utterance("user", question)]), None
        recalled = await self.memory.recall(Query(question), self._options.top_k)
        ids = (item.id.partition(".")[0] for item in recalled if isinstance(item, Round))
        turns = list(dict.fromkeys(int(each) for each in ids if each.isdecimal()))
        texts = [item for item in recalled if isinstance(item, str)]
        if isinstance(self.memory, NotesBesideHistory):
            question = WITH_NOTES.render(note=texts[0], question=question)
        elif texts:
            question = WITH_MEMORY.render(texts=texts, question=question)
        numbered = _numbered(self.history)
        kept = [each for turn, each in numbered if turn in (0, *turns) or each.role == "system"]
        return await self._complete([*kept, Utterance("user", question)]), turns

    async def _complete(self, chat: Sequence[Utterance]) -> Reply:
        if system := self._options.system_prompt:
            chat = [Utterance("system", system), *chat]
        reply = await self._model.complete(list(_alternating(chat, self._unit.images)))
        return replace(reply, text=answer_in(reply))


def _numbered(history: Sequence[Utterance]) -> Iterator[tuple[int, Utterance]]:
    """Each utterance with its turn, which a user's message begins. An opening has turn 0."""
    turn = 0
    for utterance in history:
        turn += utterance.role == "user"
        yield turn, utterance


def _rounds(history: Sequence[Utterance], images: Mapping[str, Image]) -> Iterator[Round]:
    """A round holds one picture, so a turn with more is stored again with each: 3, 3.2, 3.3."""
    for turn, grouped in groupby(_numbered(history), lambda pair: pair[0]):
        user, *replies = [each for _, each in grouped]
        if not turn:
            continue
        said = "\n".join(each.text for each in replies if each.role == "assistant")
        bare = Round(id=str(turn), date="", name="", user=user.text, assistant=said)
        pictures = [picture for each in (user, *replies) for picture in each.pictures]
        if not pictures:
            yield bare
        for number, picture in enumerate(pictures, 1):
            yield replace(
                bare,
                id=f"{turn}.{number}" if number > 1 else bare.id,
                image_id=picture.id,
                caption=picture.caption,
                image=images.get(picture.id),
            )


def _alternating(chat: Sequence[Utterance], images: Mapping[str, Image]) -> Iterator[Message]:
    """Joins messages in a row from one side, since many chat templates refuse those."""
    for role, run in groupby(chat, lambda utterance: utterance.role):
        yield Message(role, tuple(part for each in run for part in as_message(each, images).parts))
