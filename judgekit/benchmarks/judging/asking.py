"""Asks the judge under test about one question: to compare its answers, or to rate each."""

import inspect
from dataclasses import replace
from typing import Any

from judgekit.benchmarks.judging.data import JudgeQuestion
from judgekit.benchmarks.judging.measures import TIE, PairOutcome, outcome_of
from judgekit.core.errors import RubricError
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, Cause, Usage, Verdict
from judgekit.execution import Record
from judgekit.grading import Grading
from judgekit.judges import aligned_rubric, is_function, with_own_code
from judgekit.models import gather_all
from judgekit.rubrics import Rubric, RubricChoice, load_rubric
from judgekit.rubrics.scale import ANY_NUMBER

_AVAILABLE = ("question", "prediction", "answer_a", "answer_b")
_NO_VERDICT = (Cause.UNREADABLE, Cause.TRUNCATED)
"""The judge replied, and gave no verdict. The authors count that, and no other failure."""


def rubric_to_test(named: RubricChoice | None, judging: JudgeOptions, default: str) -> Rubric:
    """The named rubric, an aligned judge's own, or else the one that suits the judge."""
    rubric = load_rubric(named) if named is not None else aligned_rubric(judging.judge)
    if rubric is None:
        functions = own_functions(judging)
        if not functions:
            return load_rubric(default)
        if any(map(_compares, functions)):
            return load_rubric("pairwise")
        return replace(load_rubric("quality"), scale=ANY_NUMBER)
    if lacking := [name for name in rubric.requires if name not in _AVAILABLE]:
        raise RubricError(
            f"The rubric {rubric.name!r} needs a {lacking[0]}, and this benchmark has only "
            "questions and answers. Try --rubric pairwise or --rubric quality."
        )
    if rubric.better == "unstated" or rubric.multi_turn:
        raise RubricError(
            f"The rubric {rubric.name!r} does not say which of two answers is better."
        )
    return rubric


def own_functions(judging: JudgeOptions) -> list[Any]:
    """The judges, if all of them are the user's own functions. Otherwise it is empty."""
    judge = with_own_code(judging).judge
    judges = judge if isinstance(judge, list) else [judge]
    return judges if all(map(is_function, judges)) else []


def _compares(function: Any) -> bool:
    """Whether the function reads `case.answer_a`, as one that is written for `compare` does."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code is not None and "answer_a" in code.co_names


async def ask(grading: Grading, question: JudgeQuestion) -> Record:
    """The record holds each pair's outcome, unless a call failed for some other cause."""
    compares = grading.rubric.pairwise
    case = Case(id=question.id, question=question.question)
    if compares:
        given = [replace(case, answer_a=right, answer_b=wrong) for right, wrong in question.pairs]
        cases = [each for pair in given for each in (pair, pair.swapped())]
    else:
        cases = [replace(case, prediction=text) for text in (*question.chosen, *question.rejected)]
    verdicts = await gather_all(map(grading.run, cases))
    usage = Usage.total(verdict.usage for verdict in verdicts)
    data: dict[str, Any] = {"verdicts": [verdict.to_dict(usage=False) for verdict in verdicts]}
    failures = [verdict for verdict in verdicts if verdict.value is None]
    if others := [verdict for verdict in failures if not _is_no_verdict(verdict)]:
        return Record(question.id, data, others[0].error or others[0].reason, usage)
    if compares:
        data["outcomes"] = _compared(verdicts)
    else:
        data["outcomes"] = _rated(verdicts, len(question.chosen), grading.rubric)
    return Record(question.id, data, failures[0].error if failures else None, usage)


def _is_no_verdict(verdict: Verdict) -> bool:
    if verdict.votes:  # A jury that could not decide, unless a juror was kept from voting.
        return all(vote.value is not None or _is_no_verdict(vote) for vote in verdict.votes)
    return verdict.cause in _NO_VERDICT


def _compared(verdicts: list[Verdict]) -> list[PairOutcome]:
    outcomes = []
    for given, swapped in zip(verdicts[::2], verdicts[1::2], strict=True):
        first = None if given.value is None else outcome_of(given.value, TIE)
        second = None if swapped.value is None else outcome_of(TIE, swapped.value)
        outcomes.append(PairOutcome(first, second))
    return outcomes


def _rated(verdicts: list[Verdict], chosen: int, rubric: Rubric) -> list[PairOutcome]:
    sign = -1 if rubric.better == "lower" else 1
    scores = [None if verdict.value is None else sign * verdict.value for verdict in verdicts]
    return [
        PairOutcome.of_scores(right, wrong)
        for right in scores[:chosen]
        for wrong in scores[chosen:]
    ]
