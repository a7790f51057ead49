"""ConvEval (Liu et al., 2024): judge each turn, and then the whole with those findings in hand."""

from dataclasses import replace

from judgekit.core.types import Case, Turn, Verdict, digest
from judgekit.judges.protocol import CompositeJudge, Judge, drawing_on
from judgekit.models import gather_all
from judgekit.rubrics import Rubric

SUPPLIED = "This turn's answer was supplied, not written by the assistant, so it was not judged."


class TurnByTurn(CompositeJudge):
    """Judges each turn, and then the whole. The last turn alone gets the case's focus points.

    The two switches are the paper's ablations of the judge. A supplied turn has a verdict with
    neither a value nor an error.
    """

    def __init__(self, judge: Judge, *, use_focus_points: bool = True, use_turns: bool = True):
        super().__init__(judge)
        self._use_focus_points = use_focus_points
        self._use_turns = use_turns
        self.fingerprint = digest("turns", judge.fingerprint, use_focus_points, use_turns)[:16]

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if not self._use_focus_points:
            case = replace(case, focus_points=())
        case = replace(case, turns=case.turns or (_only_turn(case),))
        turns = await gather_all(self._turn(rubric, case, n) for n in range(1, len(case.turns) + 1))
        if len(turns) == 1:  # The whole is that one turn.
            return turns[0].with_parts("turn", turns)
        failed = next((n for n, turn in enumerate(turns, 1) if turn.error), None)
        if failed and self._use_turns:
            # Without every finding, the overall verdict would come from another method.
            turn = turns[failed - 1]
            overall = Verdict(error=f"turn {failed}: {turn.error}", cause=turn.cause)
        else:
            findings = list(map(_finding, case.turns, turns)) if self._use_turns else []
            whole = replace(case, focus_points=(), extra={**case.extra, "findings": findings})
            overall = await self._judge.grade(rubric, whole)
        return drawing_on(overall.with_parts("turn", turns), [*turns, overall])

    async def _turn(self, rubric: Rubric, case: Case, number: int) -> Verdict:
        turn = case.turns[number - 1]
        if turn.supplied:
            return Verdict(reason=SUPPLIED)
        focused = replace(
            case,
            question=turn.question,
            prediction=turn.prediction,
            references=(turn.reference,) if turn.reference else (),
            answer_a=turn.answer_a,
            answer_b=turn.answer_b,
            focus_points=case.focus_points if number == len(case.turns) else (),
            extra={**case.extra, "turn": number},
        )
        return await self._judge.grade(rubric, focused)


def _only_turn(case: Case) -> Turn:
    return Turn(
        question=case.question or "",
        prediction=case.prediction,
        reference=case.reference,
        answer_a=case.answer_a,
        answer_b=case.answer_b,
    )


def _finding(turn: Turn, verdict: Verdict) -> str:
    if turn.supplied:
        winner = turn.supplied_winner
        return f"Response {winner.upper()} is better." if winner else SUPPLIED
    return f"{verdict.reason or ''}\nVerdict: {verdict.label or f'{verdict.value:g}'}".strip()
