"""ConvBench: three chained questions about a picture, judged by ConvEval."""

from collections.abc import AsyncIterator, Iterable, Sequence

from judgekit.benchmarks.convbench.options import ConvBenchOptions
from judgekit.benchmarks.convbench.report import findings
from judgekit.benchmarks.convbench.rows import exported_rows
from judgekit.benchmarks.convbench.settings import SETTINGS, Setting, setting_of
from judgekit.benchmarks.convbench.units import Selection, Unit
from judgekit.benchmarks.convbench.workbook import ANSWERS, find_workbook
from judgekit.benchmarks.conversational import require_vision
from judgekit.benchmarks.protocol import Benchmark, ExportedRow, Findings, Run
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.judges.swap import mirrored
from judgekit.models import CallFailed, Chat
from judgekit.rubrics import Rubric, load_rubric
from judgekit.runs import Record
from judgekit.types import Case, Json, Message, Turn, Usage


class ConvBench(Benchmark[Unit]):
    def __init__(self, setup: Setup[ConvBenchOptions]) -> None:
        self._options = options = setup.options
        self._grading = setup.grading(
            f"conveval-{options.grading}",
            swap=options.positions == "both",
            use_focus_points=options.focus_points,
            use_turn_judgements=options.turn_judgements,
        )
        self._model = None if setup.predictions else setup.tested_model()
        if self._model:
            require_vision(self._model, "a picture in every conversation")
        assert setup.data is not None
        settings = [setting for name, setting in SETTINGS.items() if name in options.setting]
        selection = Selection(find_workbook(setup.data), settings, setup.predictions)
        self._units = selection.units(setup.limit)
        self.notes = selection.notes

    def __getstate__(self) -> Json:
        return self.__dict__ | {"_units": []}  # A worker is sent its units one at a time.

    def units(self) -> Iterable[Unit]:
        return self._units

    async def answer(self, unit: Unit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        kept = (unit.image,) if unit.image and unit.shown else ()
        facts = unit.conversation._asdict() | {"pictures": [image.digest for image in kept]}
        for item in wanted:
            if self._model is None:
                made = _brought(unit, setting_of(item))
            else:
                made = await self._converse(self._model, unit, setting_of(item))
            yield Record(item, facts | made.data, made.error, made.usage, kept)

    async def _converse(self, model: Chat, unit: Unit, setting: Setting) -> Record:
        """The model sees the picture, the questions, and no reference but those it is supplied."""
        assert unit.image is not None
        system = self._options.system_prompt
        opening = [Message.of("system", system)] if system else []
        answers = list(unit.conversation.references[: setting.supplied])
        chat: list[Message] = []
        usage, truncated = Usage(), 0
        for turn, question in enumerate(unit.conversation.questions):
            chat = chat if setting.remembers else []
            pictures = [unit.image] if not chat or self._options.image_turns == "every" else []
            chat.append(Message.of("user", *pictures, question))
            if turn >= setting.supplied:
                try:
                    reply = await model.complete([*opening, *chat])
                except CallFailed as failure:
                    error = f"answering turn {turn + 1}: {failure}"
                    return Record(unit.id, {"answers": answers}, error, usage + failure.usage)
                answers.append(answer_in(reply.text))
                usage, truncated = usage + reply.usage, truncated + reply.truncated
            chat.append(Message.of("assistant", answers[turn]))
        return Record(unit.id, {"answers": answers, "truncated": truncated}, usage=usage)

    async def grade(self, unit: Unit, answer: Record) -> Record:
        conversation, options = unit.conversation, self._options
        supplied, pairwise = setting_of(answer.id).supplied, options.grading == "pairwise"
        turns = []
        for index, text in enumerate(answer.data["answers"]):
            reference, is_supplied = conversation.references[index], index < supplied
            sides: Json = {"prediction": text, "reference": reference}
            if pairwise:  # The reference is the rival, and is not labelled as a reference.
                rigged = is_supplied and options.supplied_verdict == "reference"
                sides = {"answer_a": text, "answer_b": reference}
                sides["supplied_winner"] = "b" if rigged else None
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
        errors = (
            f"turn {n}: {turn.error}" for n, turn in enumerate(verdict.turns, 1) if turn.error
        )
        error = verdict.error or next(errors, None)
        return Record(answer.id, verdict.to_dict(), error, verdict.usage)

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric, Iterable[ExportedRow]]:
        return load_rubric(f"conveval-{run.options['grading']}"), exported_rows(run)


def _brought(unit: Unit, setting: Setting) -> Record:
    given = unit.predictions.get(setting.name)
    if given is None:
        return Record(unit.id, {"answers": []}, "the predictions hold no answers for it")
    answers = [*unit.conversation.references[: setting.supplied], *given[setting.supplied :]]
    if None in answers:
        turn = answers.index(None)
        return Record(unit.id, {"answers": answers[:turn]}, f"it has no {ANSWERS[turn]}")
    return Record(unit.id, {"answers": answers})
