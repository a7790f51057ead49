"""A stored run as one row for each conversation in each setting. The model is always side a."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from judgekit.benchmarks.convbench.settings import Setting, setting_of
from judgekit.benchmarks.protocol import ExportedRow, Run
from judgekit.types import Json, Verdict

PARTS = ("S1", "S2", "S3", "S0")
"""The three turns, and then the conversation as a whole."""


@dataclass(frozen=True)
class Row:
    id: str
    conversation: str
    setting: Setting
    facts: Json
    """The answer's record. Empty if the conversation has not been run yet."""
    verdict: Verdict
    attempted: bool
    """Whether it has been judged or has failed, as against waiting its turn in a stopped run."""

    def part(self, name: str) -> Verdict:
        turns, index = self.verdict.turns, PARTS.index(name)
        if name == "S0":
            return self.verdict
        return turns[index] if turns else Verdict(error=self.verdict.error)

    def won_upstream(self, name: str) -> float | None:
        """Upstream's rule: one order, and anything but a win is a loss, a failure included."""
        if not self.attempted:
            return None
        verdict = self.part(name)
        shown = verdict.orders[self.facts["position"]] if verdict.orders else verdict
        return float(shown.label == "a")


def read_rows(run: Run) -> Iterator[Row]:
    shown_once = run.options["grading"] == "pairwise" and run.options["positions"] == "paper"
    for item in run.items():
        facts = item.answer.data if item.answer else {}
        verdict = Verdict.from_dict(item.grade.data) if item.grade else Verdict(error=item.error)
        if shown_once and facts.get("position"):
            verdict = _shown_second(verdict)
        attempted = bool(item.grade or (item.answer and item.answer.error))
        yield Row(item.id, item.unit, setting_of(item.id), facts, verdict, attempted)


def _shown_second(verdict: Verdict) -> Verdict:
    """A reason keeps the judge's own letters, which a reader would otherwise take for ours."""
    explained = verdict.reason and verdict.value is not None
    reason = f"(The judge's B is the model.) {verdict.reason}" if explained else verdict.reason
    return replace(verdict, reason=reason, turns=tuple(map(_shown_second, verdict.turns)))


def exported_rows(run: Run) -> Iterator[ExportedRow]:
    pairwise = run.options["grading"] == "pairwise"
    model, reference = ("answer_a", "answer_b") if pairwise else ("prediction", "reference")
    for row in read_rows(run):
        facts = row.facts
        whole = facts and len(facts["answers"]) == len(facts["questions"])
        values = {
            "group": row.conversation,
            "setting": row.setting.name,
            "category": facts["categories"][-1] if facts else None,
            "question": facts.get("questions"),
            model: facts["answers"] if whole else None,
            reference: facts.get("references"),
            "context": facts.get("caption"),
            "focus_points": facts.get("demands"),
            **{name: row.part(name).value for name in PARTS[:-1]},
        }
        yield ExportedRow(values, replace(row.verdict, id=row.id), row.conversation)
