"""The files of other evaluation tools, recognised by their content."""

from pathlib import Path
from typing import Any

from judgekit.core.types import Json
from judgekit.datasets.formats import (
    completions,
    deepeval,
    inspect_ai,
    inspect_logs,
    label_studio,
    lm_eval,
    promptfoo,
    ragas,
    traces,
)
from judgekit.datasets.formats.system_prompts import with_system_prompts
from judgekit.datasets.table import Dataset

# Each gives the table with judgekit's columns; None, and quickly, if its tool did not write it.
_READERS = (
    inspect_ai.read,
    promptfoo.read,
    lm_eval.read,
    deepeval.read,
    ragas.read,
    label_studio.read,
    completions.read,
)


def recognised(table: Dataset) -> Dataset:
    """The table as its own tool means it, or else as it is."""
    if "judgekit" in table.columns:  # A results file keeps the columns of its input.
        return table
    if (runs := traces.read(table)) is not None:
        return runs
    table = with_system_prompts(table)
    return next(filter(None, (read(table) for read in _READERS)), table)


def records_in(document: Json, path: Path) -> list[Any] | None:
    """The rows inside a tool's JSON document; None if no tool wrote it."""
    for tool in (inspect_logs, promptfoo, deepeval, traces):
        records: list[Any] | None = tool.records_in(document, path)
        if records is not None:
            return records
    return None
