"""Runs ConvBench: three chained questions about a picture, judged by ConvEval."""

import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from judgekit.benchmarks.convbench.data import (
    ANSWERS,
    SETTINGS,
    Answers,
    HistorySetting,
    WorkbookRow,
    find_workbook,
    read_conversations,
    read_predictions,
    setting_of,
)
from judgekit.benchmarks.convbench.options import ConvBenchOptions
from judgekit.benchmarks.convbench.report import findings
from judgekit.benchmarks.convbench.scores import exported_rows
from judgekit.benchmarks.conversational import (
    PARTIAL,
    ConversationBenchmark,
    are_off_by_one,
    require_vision,
)
from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Item, ItemContext, Run
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import DataError, errors_at
from judgekit.core.types import Case, Image, Json, Message, Turn, Usage, digest
from judgekit.datasets import load_image
from judgekit.datasets.images import inside
from judgekit.execution import Record
from judgekit.judges.ensembles import mirrored
from judgekit.models import CallFailed, Chat
from judgekit.reports import counted
from judgekit.rubrics import Rubric, load_rubric

IMAGES = "visit_bench_images"
_NEVER_PUBLISHED = "5_tested_skill_exercise_b85365f832794357.png"


@dataclass(frozen=True)
class ConvBenchUnit:
    conversation: WorkbookRow
    items: Sequence[str]
    image: Image | None
    predictions: Mapping[str, Answers]
    """By setting."""
    fingerprint: str

    @property
    def id(self) -> str:
        return str(self.conversation.id)


class ConversationLoader:
    """Chooses the conversations that can be run, before anything is spent.

    Each needs its picture, unless it has imported answers: the judge does not see the picture.
    """

    def __init__(
        self, workbook: Path, settings: Sequence[HistorySetting], predictions: Path | None
    ):
        self._root = workbook.parent
        self._settings = settings
        self._conversations = read_conversations(workbook)
        self.notes: list[str] = []
        self._damaged: list[str] = []
        self._predictions = self._read_predictions(predictions, workbook) if predictions else None

    def units(self, limit: int | None) -> list[ConvBenchUnit]:
        answered = {number for number, _ in self._predictions or ()}
        usable, lacking = [], []
        for each in self._conversations:
            if self._has_picture(each) or each.id in answered:
                usable.append(each)
            else:
                lacking.append(each)
        units = list(islice(self._load(usable), limit))
        if self._conversations and not units:
            raise DataError(
                f"None of the {counted(len(self._conversations), 'conversation')} has a usable "
                f"picture in {self._root / IMAGES}. {''.join(self._damaged[:1])}"
                "Take that folder from the GitHub repository shirlyliu64/ConvBench."
            )
        self.notes[:0] = self._coverage(len(units), lacking)
        return units

    def _has_picture(self, conversation: WorkbookRow) -> bool:
        with errors_at(f"The image_id of conversation {conversation.id}"):
            path = inside(self._root / IMAGES, conversation.image, self._root)
        return os.path.isfile(path)  # noqa: PTH113 (Path raises on a long name)

    def _load(self, conversations: Sequence[WorkbookRow]) -> Iterator[ConvBenchUnit]:
        for each in conversations:
            image = None
            given = self._predictions
            try:
                image = load_image(each.image, self._root / IMAGES, root=self._root)
            except DataError as error:
                if given is None:
                    self._damaged.append(f"{error} ")
                    continue
            answers = {s: given[each.id, s] for s in SETTINGS if given and (each.id, s) in given}
            fingerprint = digest(each, image.digest if image and given is None else answers)
            items = [setting.item(each.id) for setting in self._settings]
            yield ConvBenchUnit(each, items, image, answers, fingerprint)

    def _coverage(self, count: int, lacking: Sequence[WorkbookRow]) -> list[str]:
        total = len(self._conversations)
        unpublished = [each for each in lacking if each.image == _NEVER_PUBLISHED]
        if count + len(unpublished) == total:
            return [
                f"Conversation {each.id} is left out, as in the paper: upstream lacks its picture."
                for each in unpublished
            ]
        note = f"{PARTIAL} {count:,} of {total:,} conversations, so not comparable with a full run."
        if lacking:
            ids = ", ".join(str(each.id) for each in lacking[:5])
            if len(lacking) > 5:
                ids += ", …"
            what = "no picture" if self._predictions is None else "neither answers nor a picture"
            note += f" {len(lacking):,} {'has' if len(lacking) == 1 else 'have'} {what} ({ids})."
        if self._damaged:
            note += f" {counted(len(self._damaged), 'picture')} cannot be read: {self._damaged[0]}"
        return [note.strip()]

    def _read_predictions(self, path: Path, workbook: Path) -> dict[tuple[int, str], Answers]:
        if path.samefile(workbook):
            raise DataError(f"{path} holds the references, not a model's answers.")
        given = read_predictions(path)
        references = {each.id: each.references for each in self._conversations}
        numbers = {number for number, _ in given}
        if unknown := sorted(numbers - references.keys()):
            stray = f"{counted(len(unknown), 'ID')} in {path.name}, such as {unknown[0]}"
            if are_off_by_one(map(str, numbers), map(str, references)):
                raise DataError(
                    f"The workbook has no conversation for {stray}, and all would fit if they "
                    "moved by one. The IDs seem out of step: mend them, or remove those rows."
                )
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
        if 2 * len(copied) > len(numbers & references.keys()):
            raise DataError(
                f"In most conversations of {path}, the last answer is the reference, word for "
                "word. The workbook's references have the same column names: give a table in "
                "which a model's answers have replaced them."
            )
        if copied:
            self.notes.append(
                f"In {counted(len(copied), 'conversation')}, the last answer is the reference, "
                "word for word. The workbook's columns of references have the same names."
            )
        return given


class ConvBench(ConversationBenchmark[ConvBenchUnit]):
    def __init__(self, setup: Setup[ConvBenchOptions]) -> None:
        self._options = options = setup.options
        self._grading = setup.grading(
            _rubric_name(options.grading, ties=options.ties),
            swap=options.positions == "both",
            use_focus_points=options.focus_points,
            use_turn_judgements=options.turn_judgements,
        )
        self._model = None if setup.predictions else setup.tested_model()
        if self._model:
            require_vision(self._model, "a picture in every conversation")
        assert setup.data is not None
        settings = [setting for name, setting in SETTINGS.items() if name in options.setting]
        loader = ConversationLoader(find_workbook(setup.data), settings, setup.predictions)
        self._units = loader.units(setup.limit)
        self.notes = loader.notes

    async def answer(self, unit: ConvBenchUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        kept = (unit.image,) if unit.image else ()
        record = unit.conversation._asdict() | {"pictures": [image.digest for image in kept]}
        for item in wanted:
            if self._model is None:
                made = _imported_answers(unit, setting_of(item))
            else:
                made = await self._converse(self._model, unit, setting_of(item))
            yield Record(item, record | made.data, made.error, made.usage, kept)

    async def _converse(self, model: Chat, unit: ConvBenchUnit, setting: HistorySetting) -> Record:
        """The model sees the picture, the questions, and no reference but those it is supplied."""
        assert unit.image is not None
        system = self._options.system_prompt
        opening = [Message.of("system", system)] if system else []
        answers = list(unit.conversation.references[: setting.supplied])
        chat: list[Message] = []
        usage = Usage()
        truncated = 0
        for turn, question in enumerate(unit.conversation.questions):
            if not setting.keeps_history:
                chat = []
            pictures = [unit.image] if not chat or self._options.image_turns == "every" else []
            chat.append(Message.of("user", *pictures, question))
            if turn >= setting.supplied:
                try:
                    reply = await model.complete([*opening, *chat])
                    answers.append(answer_in(reply))
                except CallFailed as failure:
                    error = f"answering turn {turn + 1}: {failure}"
                    return Record(unit.id, {"answers": answers}, error, usage + failure.usage)
                usage += reply.usage
                truncated += reply.truncated
            chat.append(Message.of("assistant", answers[turn]))
        return Record(unit.id, {"answers": answers, "truncated": truncated}, usage=usage)

    async def grade(self, unit: ConvBenchUnit, answer: Record) -> Record:
        conversation = unit.conversation
        options = self._options
        supplied = setting_of(answer.id).supplied
        pairwise = options.grading == "pairwise"
        turns = []
        for index, text in enumerate(answer.data["answers"]):
            reference = conversation.references[index]
            is_supplied = index < supplied
            sides: Json = {"prediction": text, "reference": reference}
            if pairwise:  # The reference is the rival, and is not labelled as a reference.
                reference_wins = is_supplied and options.supplied_verdict == "reference"
                sides = {"answer_a": text, "answer_b": reference}
                sides["supplied_winner"] = "b" if reference_wins else None
            turns.append(
                Turn(question=conversation.questions[index], supplied=is_supplied, **sides)
            )
        case = Case(
            id=answer.id,
            context=conversation.caption,
            focus_points=(conversation.demands,) if conversation.demands else (),
            turns=tuple(turns),
        )
        if pairwise and options.positions == "paper" and conversation.position:
            verdict = mirrored(await self._grading.run(case.swapped()))
        else:
            verdict = await self._grading.run(case)
        errors = (f"turn {n}: {it.error}" for n, it in enumerate(verdict.turns, 1) if it.error)
        error = verdict.error or next(errors, None)
        return Record(answer.id, verdict.to_dict(), error, verdict.usage)

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric, Iterable[ExportedRow]]:
        name = _rubric_name(run.options["grading"], ties=run.options.get("ties", True))
        return load_rubric(name), exported_rows(run)

    @classmethod
    def context(cls, run: Run, item: Item) -> ItemContext:
        return ItemContext(images=run.pictures(item.answer.data["pictures"] if item.answer else ()))

    @classmethod
    def headline(cls, run: Run) -> Headline:
        return Headline("R1") if "normal" in run.options["setting"] else Headline()


def _rubric_name(grading: str, *, ties: bool) -> str:
    return "conveval-forced" if grading == "pairwise" and not ties else f"conveval-{grading}"


def _imported_answers(unit: ConvBenchUnit, setting: HistorySetting) -> Record:
    given = unit.predictions.get(setting.name)
    if given is None:
        return Record(unit.id, {"answers": []}, "the predictions hold no answers for it")
    answers = [*unit.conversation.references[: setting.supplied], *given[setting.supplied :]]
    if None in answers:
        turn = answers.index(None)
        return Record(unit.id, {"answers": answers[:turn]}, f"it has no {ANSWERS[turn]}")
    return Record(unit.id, {"answers": answers})
