"""Which way is better for each metric: by its rubric, unless the user says otherwise."""

from collections.abc import Mapping, Sequence

from judgekit.core.errors import UsageError
from judgekit.results.reader import known_metric
from judgekit.results.rows import Metric
from judgekit.rubrics import Direction


def directions_of(
    metrics: Mapping[str, Metric],
    *,
    lower: Sequence[str] = (),
    higher: Sequence[str] = (),
    lower_is_better: bool = False,
    compared: Sequence[str] | None = None,
) -> dict[str, Direction]:
    """The direction of each metric that is `compared`. A criterion follows its rubric.

    `lower_is_better` names no metric, so among several rubrics it can only mean those that state
    no direction. Applied to all, it would count a fall in faithfulness as a gain.
    """
    for name in (*lower, *higher):
        known_metric(name, metrics, "these results")
        if name in lower and name in higher:
            raise UsageError(f"{name} is given to both --lower and --higher. Choose one.")
    chosen = {name: metrics[name] for name in compared or metrics}
    several = len({metric.rubric or name for name, metric in chosen.items()}) > 1
    if lower_is_better and several and all(m.better != "unstated" for m in chosen.values()):
        raise UsageError(
            f"--lower-is-better does not say which of {', '.join(chosen)} it means. Name each "
            "one with --lower NAME."
        )
    found: dict[str, Direction] = {}
    for name, metric in chosen.items():
        named = name if name in (*lower, *higher) else metric.rubric
        if named in lower:
            found[name] = "lower"
        elif named in higher:
            found[name] = "higher"
        elif lower_is_better and metric.category and len(chosen) > 1:
            raise UsageError("The categories cannot all get rarer. Name each with --lower NAME.")
        elif lower_is_better and (metric.better == "unstated" or not several):
            found[name] = "lower"
        else:
            found[name] = metric.better
    return found


def gated(directions: Mapping[str, Direction], metrics: Mapping[str, Metric]) -> list[str]:
    """The metrics that a gate goes by, each of which must have a direction.

    When one category's share falls, another's must rise. So it goes by those that were named.
    """
    directed = {metrics[n].rubric for n, better in directions.items() if better != "unstated"}
    found = {
        name: better
        for name, better in directions.items()
        if better != "unstated" or not (metrics[name].category and metrics[name].rubric in directed)
    }
    require_directions(found, "The gate")
    return list(found)


def require_directions(directions: Mapping[str, Direction], purpose: str) -> None:
    """Stops a gate or a ranking that would have to guess. `purpose` is what it was to be."""
    for name, direction in directions.items():
        if direction == "unstated":
            raise UsageError(
                f"{purpose} needs to know whether more or less {name} is better, and its rubric "
                f"does not say. Give --lower {name} or --higher {name}."
            )
