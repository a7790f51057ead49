"""Chooses the questions of a run, with their pictures or their answers made elsewhere."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from judgekit.benchmarks.conversational import are_off_by_one, partial_notes
from judgekit.benchmarks.mmrc.data import Conversation, Question, text_or_none
from judgekit.benchmarks.mmrc.options import MMRCOptions
from judgekit.benchmarks.replies import brought_answer
from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.types import Image, digest
from judgekit.datasets import as_text, fold, load_image, map_columns, read_table
from judgekit.datasets.images import inside
from judgekit.reports import counted
from judgekit.rubrics import ABILITIES, ability_code


@dataclass(frozen=True)
class MMRCUnit:
    conversation: Conversation
    questions: Mapping[str, Question]
    """Those that were chosen."""
    images: Mapping[str, Image]
    """By picture id. Empty unless pixels are sent."""
    predictions: Mapping[str, str]
    fingerprint: str
    kept: Mapping[str, Image]
    """By picture id, those that the run keeps for its pages, whether or not they are sent."""

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def items(self) -> Sequence[str]:
        return list(self.questions)


class QuestionSelector:
    """Chooses the questions to ask, and checks their pictures before anything is spent."""

    def __init__(
        self, folder: Path, options: MMRCOptions, predictions: Mapping[str, str] | None
    ) -> None:
        self._folder = folder
        self._options = options
        self._predictions = predictions
        self._load = cache(partial(load_image, folder=folder))
        self._problems: list[list[str]] = []
        """For each conversation that cannot be sent, what is wrong with its pictures."""
        self.notes: list[str] = []

    def units(self, conversations: Sequence[Conversation], limit: int | None) -> list[MMRCUnit]:
        units = list(self._choose(conversations, limit))
        if self._problems:
            self._report_problems(can_go_on=bool(units))
        chosen = sum(len(unit.questions) for unit in units)
        self.notes[:0] = partial_notes(chosen, sum(len(each.questions) for each in conversations))
        return units

    def _choose(
        self, conversations: Sequence[Conversation], limit: int | None
    ) -> Iterator[MMRCUnit]:
        abilities = set(map(_ability, self._options.ability or ABILITIES))
        given = self._predictions or {}
        for conversation in conversations:
            questions = [q for q in conversation.questions if q.ability in abilities][:limit]
            if not questions or (images := self._images(conversation)) is None:
                continue
            limit = None if limit is None else limit - len(questions)
            # All of its questions count, so that choosing others later does not change it.
            answers = {q.id: given[q.id] for q in conversation.questions if q.id in given}
            content = (conversation.category, conversation.history, conversation.questions)
            fingerprint = digest(content, [image.digest for image in images.values()], answers)
            chosen = {question.id: question for question in questions}
            kept = images or self._readable(conversation)
            yield MMRCUnit(conversation, chosen, images, answers, fingerprint, kept)

    def _readable(self, conversation: Conversation) -> dict[str, Image]:
        """The pictures that can be read. No model is sent them, so the others do no harm."""
        found = {}
        for picture in conversation.pictures:
            if picture.source is not None:
                with suppress(DataError):
                    found[picture.id] = self._load(picture.source)
        return found

    def _images(self, conversation: Conversation) -> dict[str, Image] | None:
        """The pictures to send; None if the model could not be shown one of them."""
        if self._predictions is not None:
            return {}
        images = {}
        problems = []
        for picture in conversation.pictures:
            name = f"Picture {excerpt(picture.id)} of {excerpt(conversation.id)}"
            if self._options.images == "captions":
                if picture.caption is None:
                    problems.append(f"{name} has no caption.")
            elif picture.source is None:
                problems.append(f"{name} has no path.")
            else:
                if not picture.source.startswith("data:"):
                    inside(self._folder, picture.source)  # A path that leads out is never skipped.
                try:
                    images[picture.id] = self._load(picture.source)
                except DataError as error:
                    problems.append(str(error))
        if problems:
            self._problems.append(problems)
            return None
        return images

    def _report_problems(self, *, can_go_on: bool) -> None:
        other = "captions" if self._options.images == "pixels" else "pixels"
        found = (
            f"{counted(sum(map(len, self._problems)), 'picture')} in "
            f"{counted(len(self._problems), 'conversation')} cannot be sent. "
            f"The first: {self._problems[0][0]}"
        )
        if not can_go_on:
            raise DataError(f"{found} Mend the data, or try --images {other}.")
        if not self._options.skip_missing_images:
            raise DataError(
                f"{found} Leave those conversations out with --skip-missing-images, or try "
                f"--images {other}."
            )
        self.notes.append(f"{found} Those conversations are left out.")


def _ability(name: str) -> str:
    if (code := ability_code(name)) is None:
        raise UsageError(f"{excerpt(name)} is not an ability. Use {', '.join(ABILITIES)}.")
    return code


def read_predictions(
    path: Path, conversations: Sequence[Conversation]
) -> tuple[dict[str, str], list[str]]:
    """Each question's answer, and a note on the file's ids that match no question."""
    table = read_table(path, expect=["question_id"])
    named = {fold(name): name for name in table.columns}
    own_id, error = named.get("questionid"), named.get("error", "")
    columns = map_columns(table, ["id", "group", "prediction"], {"id": own_id} if own_id else {})
    if "conversationid" in named:
        columns.setdefault("group", named["conversationid"])
    if not {"id", "prediction"} <= columns.keys():
        raise DataError(
            f"{path} needs the columns id (CONVERSATION/QUESTION) and prediction, or "
            f"conversation_id, question_id and prediction. It has {', '.join(table.columns)}."
        )
    known: set[str] = set()
    by_short_id = defaultdict(list)
    for conversation in conversations:
        for question in conversation.questions:
            known.add(question.id)
            by_short_id[question.id.removeprefix(f"{conversation.group}/")].append(question.id)

    answers: dict[str, str | None] = {}
    written, unmatched = [], []
    for where, values in table:
        name = text_or_none(values.get(columns["id"])) or ""
        group = text_or_none(values.get(columns.get("group", "")))
        written.append(f"{group}/{name}" if group and "/" not in name else name)
        matches = [each for each in (f"{group}/{name}", name) if each in known][:1]
        if not matches and not group:
            matches = by_short_id.get(name, [])
        if len(matches) > 1:
            raise DataError(
                f"{where}: several conversations have a question {excerpt(name)}. "
                f"Write its id in full, as in {excerpt(matches[0])}."
            )
        if not matches:
            unmatched.append(written[-1])
        elif matches[0] in answers:
            raise DataError(f"{where} is a second answer to {excerpt(matches[0])}. Keep one.")
        else:
            text = as_text(values.get(columns["prediction"]))
            answers[matches[0]] = brought_answer(text, values.get(error))
    if not (answers or unmatched):
        raise DataError(f"{path} has no rows. It needs one for each answer.")
    if not answers:
        raise DataError(
            f"No id in {path} is that of a question. It has {excerpt(unmatched[:3])}, and the "
            f"data has {excerpt(sorted(known)[:3])}."
        )
    if unmatched and are_off_by_one(written, [*known, *by_short_id]):
        raise DataError(
            f"No question has the id {excerpt(unmatched[0])} in {path}, and all would fit if they "
            "moved by one. The ids seem out of step: mend them, or remove those rows."
        )
    notes = []
    if unmatched:
        count = counted(len(unmatched), "prediction")
        notes.append(f"No question has the id of {count}, such as {excerpt(unmatched[0])}.")
    return {name: text for name, text in answers.items() if text is not None}, notes
