"""The settings of the benchmarks for judges."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from judgekit.benchmarks.options import BenchmarkOptions
from judgekit.core.declaring import Option
from judgekit.core.options import only_one, pairs


@dataclass(frozen=True, kw_only=True)
class JudgeBenchmarkOptions(BenchmarkOptions):
    SELECTING = ("subset",)

    rubric: Annotated[
        Any,
        Option(
            "What the judge is asked: a rubric that compares two answers, or rates one.",
            "NAME",
            parse=partial(only_one, "--rubric"),
            repeats=False,
        ),
    ] = None
    subset: Annotated[tuple[str, ...], Option("Run only this subset.", "NAME")] = ()
    select: Annotated[
        dict[str, str],
        Option(
            "Use only these rows of the recorded verdicts.",
            "COLUMN=VALUE",
            parse=partial(pairs, "--select", "judge=GPT-4"),
        ),
    ] = field(default_factory=dict)
