"""The files of other evaluation tools, recognised by their content."""

from pathlib import Path
from typing import Any, Protocol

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
)
from judgekit.datasets.table import Dataset


class Format(Protocol):
    def read(self, table: Dataset) -> Dataset | None:
        """The table with judgekit's columns; None, and quickly, if this tool did not write it."""


_FORMATS: tuple[Format, ...] = (
    inspect_ai,
    promptfoo,
    lm_eval,
    deepeval,
    ragas,
    label_studio,
    completions,
)


def recognised(table: Dataset) -> Dataset:
    """The table as its own tool means it, or else as it is."""
    if "judgekit" in table.columns:  # A results file keeps the columns of its input.
        return table
    return next(filter(None, (tool.read(table) for tool in _FORMATS)), table)


def records_in(document: Json, path: Path) -> list[Any] | None:
    """The rows inside a tool's JSON document; None if no tool wrote it."""
    for find in (inspect_logs.records_in, promptfoo.records_in, deepeval.records_in):
        if (records := find(document, path)) is not None:
            return records
    return None
