"""Which metrics an assertion on many rows checks, and deciding it on each of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from judgekit.core.types import Verdict
from judgekit.pytest_plugin.outcome import Outcome, worst_outcome
from judgekit.results import Metric, directions_of, known_metric, metrics_of
from judgekit.results.directions import gated
from judgekit.results.rows import category_verdict, criterion_verdict, metrics_by_category
from judgekit.rubrics import Direction, Rubric

__tracebackhide__ = True

Checked = list[tuple[Rubric, list[str]]]
"""The rubrics to grade by, each with those of its metrics that are to be checked."""


def _with_means(rubric: Rubric) -> dict[str, Metric]:
    return metrics_by_category(metrics_of((rubric, None)))


def one_metric(rubrics: Sequence[Rubric], name: str) -> Checked:
    owners = {metric: rubric for rubric in rubrics for metric in _with_means(rubric)}
    return [(owners[known_metric(name, owners, "these rubrics")], [name])]


def every_metric(rubric: Rubric) -> list[str]:
    """The rubric and its criteria, or else its categories."""
    return [rubric.name, *rubric.criteria] if rubric.scale.ordered else list(_with_means(rubric))


def gated_directions(
    compared: Checked,
    lower: str | Sequence[str],
    higher: str | Sequence[str],
    lower_is_better: bool,
) -> dict[str, Direction]:
    metrics = {n: m for rubric, _ in compared for n, m in _with_means(rubric).items()}
    found = directions_of(
        metrics,
        lower=[lower] if isinstance(lower, str) else lower,
        higher=[higher] if isinstance(higher, str) else higher,
        lower_is_better=lower_is_better,
        compared=[name for _, names in compared for name in names],
    )
    return {name: found[name] for name in gated(found, metrics)}


def decide_each(
    rubric: Rubric,
    deciders: Mapping[str, Callable[[Sequence[Verdict]], Outcome]],
    checked_metrics: int,
    verdicts: Sequence[Verdict],
) -> Outcome:
    """Gives each metric's decider its own part of the verdicts, and returns the worst outcome."""
    metrics, outcomes = _with_means(rubric), []
    for name, decide in deciders.items():
        if category := metrics[name].category:
            outcome = decide([category_verdict(verdict, category) for verdict in verdicts])
        elif criterion := metrics[name].criterion:
            outcome = decide([criterion_verdict(verdict, criterion) for verdict in verdicts])
        else:
            outcome = decide(verdicts)
        if name != rubric.name or checked_metrics > 1:
            outcome = replace(outcome, message=f"{name}: {outcome.message}")
        outcomes.append(outcome)
    return worst_outcome(outcomes)
