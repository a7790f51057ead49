"""Choosing the conversations that can be run, before anything is spent."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from judgekit.benchmarks.convbench.predictions import Answers, read_predictions
from judgekit.benchmarks.convbench.settings import SETTINGS, Setting
from judgekit.benchmarks.convbench.workbook import Conversation, read_conversations
from judgekit.datasets import load_image
from judgekit.datasets.images import inside
from judgekit.errors import DataError
from judgekit.reports import counted
from judgekit.types import Image, digest

IMAGES = "visit_bench_images"
TRANSCRIPTS = 40
"""The conversations whose pictures a run keeps, and that its page shows in full."""
PARTIAL = "Partial:"
_NEVER_PUBLISHED = "5_tested_skill_exercise_b85365f832794357.png"


@dataclass(frozen=True)
class Unit:
    conversation: Conversation
    items: Sequence[str]
    image: Image | None
    predictions: Mapping[str, Answers]
    """By setting."""
    fingerprint: str
    shown: bool

    @property
    def id(self) -> str:
        return str(self.conversation.id)


class Selection:
    """A conversation is run if it has its picture, or has answers already: no judge needs it."""

    def __init__(self, workbook: Path, settings: Sequence[Setting], predictions: Path | None):
        self._root, self._settings = workbook.parent, settings
        self._conversations = read_conversations(workbook)
        self.notes: list[str] = []
        self._damaged: list[str] = []
        self._given = self._brought(predictions, workbook) if predictions else None

    def units(self, limit: int | None) -> list[Unit]:
        answered = {number for number, _ in self._given or ()}
        usable, lacking = list[Conversation](), list[Conversation]()
        for each in self._conversations:
            (usable if self._has_picture(each) or each.id in answered else lacking).append(each)
        units = list(islice(self._load(usable), limit))
        if self._conversations and not units:
            raise DataError(
                f"None of the {counted(len(self._conversations), 'conversation')} has a usable "
                f"picture in {self._root / IMAGES}. {''.join(self._damaged[:1])}"
                "Take that folder from the GitHub repository shirlyliu64/ConvBench."
            )
        self.notes[:0] = self._coverage(len(units), lacking)
        return units

    def _has_picture(self, conversation: Conversation) -> bool:
        try:
            path = inside(self._root / IMAGES, conversation.image, self._root)
        except DataError as error:
            raise DataError(f"The image_id of conversation {conversation.id}: {error}") from error
        return os.path.isfile(path)  # noqa: PTH113 (Path raises on a long name)

    def _load(self, conversations: Sequence[Conversation]) -> Iterator[Unit]:
        made = 0
        for each in conversations:
            image, shown, given = None, made < TRANSCRIPTS, self._given
            try:
                if given is None or shown:
                    image = load_image(each.image, self._root / IMAGES, root=self._root)
            except DataError as error:
                if given is None:
                    self._damaged.append(f"{error} ")
                    continue
            answers = {s: given[each.id, s] for s in SETTINGS if given and (each.id, s) in given}
            fingerprint = digest(each, image.digest if image and given is None else answers)
            items = [setting.item(each.id) for setting in self._settings]
            yield Unit(each, items, image, answers, fingerprint, shown)
            made += 1

    def _coverage(self, count: int, lacking: Sequence[Conversation]) -> list[str]:
        total = len(self._conversations)
        unpublished = [each for each in lacking if each.image == _NEVER_PUBLISHED]
        if count + len(unpublished) == total:
            return [
                f"Conversation {each.id} is left out, as in the paper: upstream lacks its picture."
                for each in unpublished
            ]
        note = f"{PARTIAL} {count:,} of {total:,} conversations, so not comparable with a full run."
        if lacking:
            ids = ", ".join(str(each.id) for each in lacking[:5]) + ", …" * (len(lacking) > 5)
            what = "no picture" if self._given is None else "neither answers nor a picture"
            note += f" {len(lacking):,} {'has' if len(lacking) == 1 else 'have'} {what} ({ids})."
        if self._damaged:
            note += f" {counted(len(self._damaged), 'picture')} cannot be read: {self._damaged[0]}"
        return [note.strip()]

    def _brought(self, path: Path, workbook: Path) -> dict[tuple[int, str], Answers]:
        if path.samefile(workbook):
            raise DataError(f"{path} holds the references, not a model's answers.")
        given = read_predictions(path)
        references = {each.id: each.references for each in self._conversations}
        if unknown := sorted({number for number, _ in given} - references.keys()):
            stray = f"{counted(len(unknown), 'ID')} in {path.name}, such as {unknown[0]}"
            self.notes.append(f"The workbook has no conversation for {stray}.")
        given = {key: answers for key, answers in given.items() if key[0] in references}
        if not given:
            raise DataError(f"No ID in {path} is that of a conversation in {workbook}.")
        held = [name for name in SETTINGS if any(name == setting for _, setting in given)]
        wanted = [setting.name for setting in self._settings]
        if absent := [name for name in wanted if name not in held]:
            raise DataError(
                f"{path} has no answers for the setting {absent[0]}, only for {', '.join(held)}. "
                "Choose among those with --setting."
            )
        if unused := [name for name in held if name not in wanted]:
            self.notes.append(f"{path.name} also has answers for --setting {', '.join(unused)}.")
        copied = {
            n for (n, _), texts in given.items() if (texts[-1] or "").strip() == references[n][-1]
        }
        if copied:
            self.notes.append(
                f"In {counted(len(copied), 'conversation')}, the last answer is the reference, "
                "word for word. The workbook's columns of references have the same names."
            )
        return given
