"""A-Mem: a note on each round, linked to its neighbours and revised by them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from judgekit.benchmarks.memories.backend import (
    AnnotatedRound,
    MemoryBackend,
    Query,
    Recalled,
    undated,
)
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import KEYWORDS, keywords_of
from judgekit.benchmarks.memories.vectors import best
from judgekit.models import gather_all
from judgekit.rubrics import role_prompt

_ANALYSIS, _EVOLUTION = role_prompt("a-mem-analysis"), role_prompt("a-mem-evolution")
_NEIGHBOURS = 5
_EVOLUTIONS_TO_REINDEX = 100


class NoteFields(BaseModel):
    keywords: list[str]
    context: str
    tags: list[str] = []


class NoteRevision(BaseModel):
    note: int
    context: str = ""
    tags: list[str] = []


class Evolution(BaseModel):
    links: list[int]
    tags: list[str] = []
    revisions: list[NoteRevision] = []


@dataclass
class LinkedNote:
    round: Round
    fields: NoteFields
    links: list[int] = field(default_factory=list)

    @property
    def shown(self) -> Round:
        own = self.fields
        lines = {"context": own.context, "keywords": ", ".join(own.keywords)}
        lines["tags"] = ", ".join(own.tags)
        annotation = "\n".join(f"{name}: {text}" for name, text in lines.items() if text)
        return AnnotatedRound.of(self.round, annotation)


class AMem(MemoryBackend):
    prompts = (_ANALYSIS, _EVOLUTION, KEYWORDS)
    embeds = True

    async def store(self, rounds: Sequence[Round]) -> None:
        analysed = await gather_all(
            self.helper.ask(_ANALYSIS, NoteFields, round=round_.text) for round_ in rounds
        )
        self._notes = notes = [
            LinkedNote(round_, fields or NoteFields(keywords=[], context=""))
            for round_, fields in zip(rounds, analysed, strict=True)
        ]
        self._vectors = await self.words.of(undated(note.shown) for note in notes)
        evolutions = 0
        for place, note in enumerate(notes[1:], 1):
            nearest = best(self._vectors[:place] @ self._vectors[place], _NEIGHBOURS)
            if await self._evolve(note, dict(enumerate(nearest, 1))):
                evolutions += 1
                # As in the authors' code, a revised neighbour keeps its vector for a while.
                first = place if evolutions % _EVOLUTIONS_TO_REINDEX else 0
                texts = (undated(each.shown) for each in notes[first : place + 1])
                self._vectors[first : place + 1] = await self.words.of(texts)

    async def _evolve(self, note: LinkedNote, neighbours: dict[int, int]) -> bool:
        """Whether anything changed. The model knows each neighbour by its key."""
        shown = [self._notes[place].shown.text for place in neighbours.values()]
        evolution = await self.helper.ask(
            _EVOLUTION, Evolution, note=note.shown.text, neighbours=shown
        )
        if evolution is None:
            return False
        note.links = [neighbours[number] for number in evolution.links if number in neighbours]
        note.fields.tags = evolution.tags or note.fields.tags
        revisions = [each for each in evolution.revisions if each.note in neighbours]
        for each in revisions:
            fields = self._notes[neighbours[each.note]].fields
            fields.context = each.context or fields.context
            fields.tags = each.tags or fields.tags
        return bool(note.links or evolution.tags or revisions)

    async def recall(self, query: Query, k: int) -> Recalled:
        search = ", ".join(await keywords_of(self.helper, query.words)) or query.words
        nearest = best(self._vectors @ await self.words.one(search), k)
        places = (each for place in nearest for each in (place, *self._notes[place].links))
        return [self._notes[place].shown for place in dict.fromkeys(places)]
