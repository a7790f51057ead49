"""The parts of a row that a person labels one by one, with no trace of their verdicts."""

from typing import NamedTuple

from judgekit.core.errors import UsageError
from judgekit.core.types import Case, Verdict
from judgekit.results import Metric
from judgekit.results.labels.parts import PART_WORDS, labelled_parts, part_names
from judgekit.rubrics.runs import steps_of

_KINDS = {"steps": "step", "checklist": "item", "passages": "passage"}


class PartToLabel(NamedTuple):
    name: str
    text: str
    """What the rater is shown of it, if its name does not say it all."""


def is_labelled_in_parts(metric: Metric, *, asked_for: bool) -> bool:
    """A share of steps means little to a rater, so steps always are."""
    return metric.wording.parts == "steps" or (asked_for and bool(metric.wording.parts))


def require_parts(metrics: list[Metric]) -> None:
    if not any(metric.wording.parts for metric in metrics):
        raise UsageError(
            "--parts is for a rubric that judges claims, items or steps. Leave it out."
        )


def part_words(metric: Metric) -> tuple[str, str]:
    """What a part is called if it does not hold, and if it does."""
    return PART_WORDS[_KINDS.get(metric.wording.parts, "claim")]


def parts_to_label(metric: Metric, case: Case, verdict: Verdict | None) -> list[PartToLabel]:
    """Only claims come from the verdict, since each judge finds its own."""
    match metric.wording.parts:
        case "steps":
            steps = enumerate(steps_of(case.messages), 1)
            return [PartToLabel(f"step {number}", step.transcript) for number, step in steps]
        case "passages":
            passages = enumerate(case.passages, 1)
            return [PartToLabel(f"passage {number}", text) for number, text in passages]
        case "checklist":
            names = part_names([item.criterion for item in case.checklist])
        case _:
            names = part_names([part.name for part in labelled_parts(verdict or Verdict())])
    return [PartToLabel(name, "") for name in names]
