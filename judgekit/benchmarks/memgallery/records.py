"""What a run keeps about each question: all that its report needs."""

from dataclasses import replace

from judgekit.benchmarks.memgallery.metrics import answer_scores
from judgekit.benchmarks.memgallery.scenarios import Question, Scenario
from judgekit.judges.local import LexicalJudge
from judgekit.rubrics import load_rubric
from judgekit.runs import Record
from judgekit.types import Case, Json

FORMAT = 1
_CLUES_QUOTED, _CLUE_LENGTH = 3, 320


class Recorder:
    def __init__(self) -> None:
        self._refusal = load_rubric("refusal")

    async def complete(
        self, record: Record, question: Question, scenario: Scenario, *, scored: bool
    ) -> Record:
        """Add the question and, if there is an answer and it is to be `scored`, its scores."""
        evidence = [round_ for round_ in scenario.rounds if round_.id in question.clues]
        data: Json = record.data | {
            "format": FORMAT,
            "subtask": question.subtask,
            "question": question.text,
            "caption": question.caption,
            "picture": question.image and question.image.digest,
            "reference": question.reference,
            "clues": question.clues,
            "evidence": {each.id: clipped(each.text) for each in evidence[:_CLUES_QUOTED]},
        }
        if scored and record.error is None:
            data["scores"] = answer_scores(data["prediction"], question.reference)
            data["declined"] = (await LexicalJudge().grade(self._refusal, case_of(data))).value
        return replace(record, data=data, pictures=(question.image,) if question.image else ())


def case_of(data: Json, item: str = "") -> Case:
    return Case(
        id=item,
        question=data["question"],
        prediction=data["prediction"],
        references=(data["reference"],),
    )


def clipped(text: str, length: int = _CLUE_LENGTH) -> str:
    """Both ends of a long text: a round ends with its picture's caption."""
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"
