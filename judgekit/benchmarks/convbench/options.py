"""ConvBench's settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from judgekit.benchmarks.options import ModelOptions


@dataclass(frozen=True, kw_only=True)
class ConvBenchOptions(ModelOptions):
    SELECTING = ("setting",)
    GRADING = (
        "grading",
        "positions",
        "supplied_verdict",
        "focus_points",
        "turn_judgements",
        "ties",
    )

    setting: Annotated[
        tuple[Literal["normal", "perfect-perception", "perfect-reasoning", "single-turn"], ...],
        "What the model is shown of the earlier turns.",
    ] = ("normal",)
    image_turns: Annotated[
        Literal["first", "every"], "Send the picture with the first question, or with each."
    ] = "first"
    grading: Annotated[
        Literal["pairwise", "direct"], "Compare with the reference, or rate from 0 to 10."
    ] = "pairwise"
    positions: Annotated[
        Literal["both", "paper"], "Judge in both orders, or once in the paper's fixed positions."
    ] = "both"
    ties: Annotated[bool, "Let the judge call a tie. Upstream forces a choice."] = True
    supplied_verdict: Annotated[
        Literal["neutral", "reference"],
        "What the overall judge is told of a supplied turn. Upstream says the reference won it.",
    ] = "neutral"
    focus_points: Annotated[bool, "Give the judge the third turn's checklist."] = True
    turn_judgements: Annotated[bool, "Give the overall judge the three turns' findings."] = True
