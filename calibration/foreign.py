"""Answers, replies and claims in other languages. All are model-written and model-labelled."""

from calibration.contrasts import table
from calibration.sets import Row
from judgekit.core.types import Case


def answers() -> list[Row]:
    rows = []
    for language, question, reference, *cells in table("foreign-answers.txt"):
        for right, cell in zip((1, 0), cells, strict=True):
            for answer in cell.split(" ; "):
                case = Case(question=question, prediction=answer, references=(reference,))
                rows.append(Row("foreign", case, {"language": language, "human": right}))
    return rows


def replies() -> list[Row]:
    rows = []
    for language, *cells in table("foreign-replies.txt"):
        for declines, cell in zip((1, 0), cells, strict=True):
            for reply in cell.split(" ; "):
                labels = {"language": language, "group": reply, "human": declines}
                rows.append(Row("foreign", Case(prediction=reply), labels))
    return rows


def claims() -> list[Row]:
    """Sentences of a retrieval bot's answers, in which a fault is a small part of the sentence."""
    rows = []
    for language, question, cell, *cells in table("foreign-claims.txt"):
        passages = tuple(cell.split(" // "))
        for supported, sentences in zip((1, 0), cells, strict=True):
            for sentence in sentences.split(" ; "):
                case = Case(question=question, prediction=sentence, passages=passages)
                rows.append(Row("foreign claims", case, {"language": language, "human": supported}))
    return rows
