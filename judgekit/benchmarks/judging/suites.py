"""What tells the four benchmarks apart: each is a loader and a measure."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from judgekit.benchmarks.judging import data, measures
from judgekit.benchmarks.judging.data import JudgeQuestion
from judgekit.benchmarks.judging.measures import PairOutcome

Credit = Callable[[Sequence[PairOutcome]], float]
"""What a question earns, from 0 to 1."""


class Suite(NamedTuple):
    read: Callable[[Path], Iterable[JudgeQuestion]]
    credit: Credit
    rule: str
    """The same in words."""
    subsets: Sequence[str]
    """Those of the paper's table, in its order."""
    averages_subsets: bool
    """Whether the overall figure is the mean of those subsets, and not of the questions."""
    published: Mapping[str, str]
    rubric: str = "pairwise"
    further: Mapping[str, Credit] = {}
    """More of the paper's columns, averaged as the overall figure is."""
    left_out: Mapping[str, str] = {}
    """By subset, why it is not run."""


SUITES = {
    "judgebench": Suite(
        data.read_judgebench,
        measures.pairs_won,
        "A pair is right if the right answer wins more of the two orders than it loses.",
        tuple(data.JUDGEBENCH_SECTIONS.values()),
        averages_subsets=False,
        published={"o3-mini (high)": "0.809", "o1-mini": "0.657", "GPT-4o": "0.566"},
    ),
    "llmbar": Suite(
        data.read_llmbar,
        measures.orders_won,
        "The share of the orders in which the right answer wins, as a mean of the subsets.",
        data.LLMBAR_SUBSETS,
        averages_subsets=True,
        published={"GPT-4": "0.955 on natural, and 0.804 on manual"},
    ),
    "rm-bench": Suite(
        data.read_rm_bench,
        measures.pairs_won,
        "The share of the nine pairs that the right answer wins, as a mean of the domains.",
        data.RM_BENCH_DOMAINS,
        averages_subsets=True,
        published={"Skywork-Reward-Llama-3.1-8B": "0.701, and 0.466 on hard"},
        further={
            "easy": partial(measures.won_by_style, operator.gt),
            "normal": partial(measures.won_by_style, operator.eq),
            "hard": partial(measures.won_by_style, operator.lt),
        },
    ),
    "rewardbench2": Suite(
        data.read_rewardbench2,
        measures.share_of_the_top,
        "1/m if the right answer is among the m that tie at the top, as a mean of the subsets.",
        data.REWARDBENCH_SUBSETS,
        averages_subsets=True,
        published={"GPT-4o": "0.649, with the Ties subset"},
        rubric="quality",
        left_out={"ties": "its formula is not confirmed, and the paper's mean includes it"},
    ),
}
