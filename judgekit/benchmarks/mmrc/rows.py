"""A stored run as one row for each answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from judgekit.benchmarks.protocol import ExportedRow, Run
from judgekit.types import Json, Verdict

ARMS = {"off": ("plain",), "on": ("notes",), "both": ("plain", "notes")}
"""For each value of `notes`, the ways in which a question is asked. The first is the headline."""
PASS = 3
"""The lowest grade at which the main point is right."""
PATTERNS = {
    "memory_degradation": "Memory degradation",
    "poor_updating": "Poor updating of facts",
    "error_propagation": "Error propagation",
    "reluctance_to_refuse": "Reluctance to refuse",
}


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    unit: str
    arm: str
    facts: Json
    """The answer's record. Empty if the question has not been asked yet."""
    prediction: str | None
    verdict: Verdict
    stance: str | None
    refused: bool | None

    @property
    def ability(self) -> str | None:
        return self.facts.get("ability")

    @property
    def score(self) -> float | None:
        return self.verdict.value

    @property
    def pattern(self) -> str | None:
        """How a wrong answer failed, by what the question tests and whether the model declined."""
        if self.score is None or self.score >= PASS:
            return None
        if self.ability == "AR":
            return "reluctance_to_refuse"
        if self.stance == "abstained":
            return "memory_degradation"
        if self.ability == "IU" or self.facts["update_count"]:
            return "poor_updating"
        return "error_propagation" if self.ability == "CR" else "memory_degradation"


def read_rows(run: Run) -> Iterator[Row]:
    for item in run.items():
        facts = item.answer.data if item.answer else {}
        for arm in ARMS[run.options["notes"]]:
            grades = item.grade.data.get(arm) if item.grade else None
            verdict = Verdict.from_dict(grades["score"]) if grades else Verdict(error=item.error)
            refusal = grades["refusal"] if grades else {"label": None, "value": None}
            text = facts.get("answers", {}).get(arm, {}).get("text")
            # An empty answer may be a call that failed elsewhere, so it is no sign of declining.
            declined = refusal["value"] if (text or "").strip() else None
            refused = None if declined is None else declined >= 0.5
            yield Row(item.id, item.unit, arm, facts, text, verdict, refusal["label"], refused)


def exported_rows(run: Run) -> Iterator[ExportedRow]:
    headline = ARMS[run.options["notes"]][0]
    for row in read_rows(run):
        facts = row.facts
        values = {
            "group": facts.get("group", row.unit),
            **{name: facts.get(name) for name in ("ability", "question", "reference")},
            "prediction": row.prediction,
            "with_notes": row.arm == "notes",
            "refusal": row.stance,
            "failure_pattern": row.pattern,
            **{name: facts.get(name) for name in ("category", "turns", "update_count")},
        }
        name = row.id if row.arm == headline else f"{row.id}+notes"
        yield ExportedRow(values, replace(row.verdict, id=name), values["group"])
