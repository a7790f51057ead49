"""The fitted numbers, which `python -m calibration.fit` writes."""

import json
import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from judgekit.judges.local.findings import Finding, Measurement, Ruling

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
ASSUMED_AGREEMENT = 0.85
"""For a rule that the labelled sets do not measure; also the prior of those that they do."""


@dataclass(frozen=True)
class Weights:
    head: Mapping[str, float]
    """A logistic weight for each feature, and `bias`."""
    agreement: Mapping[str, float]
    """How often people agree with each rule, and with each cue of a refusal."""
    cuts: Sequence[float]
    """The head's outputs at which an explanation reaches grades 1 to 5."""

    def agreement_with(self, rule: str) -> float:
        return self.agreement.get(rule, ASSUMED_AGREEMENT)

    def weigh(self, measurement: Measurement) -> float:
        terms = (self.head[name] * value for name, value in measurement.features.items())
        return 1 / (1 + math.exp(-self.head["bias"] - sum(terms)))

    def decide(self, finding: Finding) -> tuple[bool, float]:
        """Whether the answer is correct, and the chance that a person would accept it."""
        if isinstance(finding, Ruling):
            agreement = self.agreement_with(finding.rule)
            return finding.correct, agreement if finding.correct else 1 - agreement
        chance = self.weigh(finding)
        if not finding.supported:
            return False, min(chance, 0.5)
        return chance > 0.5, chance

    def grade(self, finding: Finding) -> int:
        """The level on the anchors of `mmrc`, 0 to 5."""
        if isinstance(finding, Ruling):
            return finding.grade
        correct, chance = self.decide(finding)
        if finding.explanatory:
            grade = bisect(self.cuts, self.weigh(finding))
            return grade if finding.supported else min(grade, 2)
        if correct:
            return 3 + finding.complete + (chance > 0.8)
        # A different fact earns nothing; one that is merely beside the point or partial, a little.
        return min(bisect([0.25, 0.35], chance), 2 if finding.supported else 1)


@cache
def shipped_weights(judge: str) -> Weights:
    """The weights of `local` or `lexical`."""
    return Weights(**json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))[judge])
