"""The one rule for which rows are not independent."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from judgekit.results.identity import (
    CONVERSATION_COLUMNS,
    TASK_COLUMNS,
    Keys,
    RowKeys,
    distinct,
    numbered,
)
from judgekit.stats.intervals import Codes

_FEWEST_TASKS = 10
"""A column called `task` with fewer values names kinds of work, such as maths and code."""


def groups_of(keys: RowKeys) -> Codes:
    """A number for each row's group.

    The user's own groups stand as they are. Other rows are one group if they share a conversation,
    a session, a task or their whole input.
    """
    if keys.independent:
        return np.arange(keys.size)
    if "group" not in keys:
        return joined(list(links_of(keys).values()), keys.size)
    named = keys["group"]
    rest = np.flatnonzero(named == 0)
    named[rest] = joined([link[rest] for link in links_of(keys).values()], len(rest)) + 1
    return numbered(named)


def group_names(groups: Codes, given: Iterable[str | None]) -> list[str | None]:
    """Each row's group under the name that it was given, or a number. None if it stands alone."""
    sizes, names = np.bincount(groups), []
    for group, name in zip(groups.tolist(), given, strict=True):
        names.append(name or (f"group {group + 1}" if sizes[group] > 1 else None))
    return names


def links_of(keys: RowKeys) -> Mapping[str, Keys]:
    """By name, the keys that tie some of the rows together, the most telling first."""
    names = (*CONVERSATION_COLUMNS, *TASK_COLUMNS, "input")
    links = {name: keys[name] for name in names if name in keys}
    if "task" in links and distinct([links["task"]]) < _FEWEST_TASKS:
        del links["task"]
    if "id" in keys and "input" not in keys:  # With no text to go by, an id names the question.
        links["id"] = keys["id"]
    # What every row shares says nothing of which rows belong together.
    return {name: link for name, link in links.items() if 1 < _count(link) < keys.size}


def joined(links: Sequence[Keys | Codes], size: int) -> Codes:
    """Groups in which rows that share any key are together.

    A stock question such as "Hello" would chain most conversations into one group, and leave no
    interval. Where that happens, the first key alone decides.
    """
    partitions = list({each.tobytes(): each for each in map(numbered, links)}.values())
    partitions = [each for each in partitions if each.max(initial=0) + 1 < size]
    if not partitions:
        return np.arange(size)
    if len(partitions) == 1:
        return partitions[0]
    union = _connected(partitions)
    largest = np.bincount(union).max()
    is_chained = largest > size / 2 and all(np.bincount(p).max() < largest for p in partitions)
    return partitions[0] if is_chained else union


def _count(link: Keys) -> int:
    return distinct([link]) + int(np.count_nonzero(link == 0))


def _connected(partitions: Sequence[Codes]) -> Codes:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(partitions[0])
    # Each row is tied to the first row of its part, in every partition.
    firsts = np.concatenate([np.unique(each, return_index=True)[1][each] for each in partitions])
    rows = np.tile(np.arange(size), len(partitions))
    graph = coo_array((np.ones(len(rows), bool), (rows, firsts)), shape=(size, size))
    return numbered(connected_components(graph, directed=False)[1] + 1)
