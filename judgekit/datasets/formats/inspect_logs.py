"""The samples of an Inspect log, with those that an unfinished run never reached."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Json
from judgekit.datasets import limits
from judgekit.datasets.formats.samples import notice
from judgekit.datasets.table import Row

Rows = Callable[[], Iterator[Row]]


def records_in(document: Json, path: Path) -> list[Any] | None:
    if not (isinstance(document.get("eval"), dict) and "status" in document):
        return None
    listed = document.get("samples")
    if not isinstance(listed, list):
        listed = []
    samples = [Row.of(f"{path}, row {number}", each) for number, each in enumerate(listed, 1)]
    rows = log_rows(document, path, lambda: iter(samples), len(samples))
    return [row.values for row in rows()]


def log_rows(log: Json, path: Path, samples: Rows, count: int) -> Rows:
    """The log's `count` samples, each with its model, and a failed one for each that is missing.

    The samples that finish first are the easy ones, so their mean is not the run's.
    """
    if not count:
        raise DataError(f"{path} is an Inspect log with no samples. Run it with --log-samples.")
    header = Row(str(path), log)
    model = header.get("eval.model")
    status = log.get("status", "started")
    missing: list[tuple[Any, int]] = []
    if status != "success":
        notice("%s: the log's status is %r, so samples may be missing.", path, status)
        missing = _missing(header, samples)
    cause = f"the run did not finish this sample: its status is {status!r}"

    def rows() -> Iterator[Row]:
        for row in samples():
            yield replace(row, values={"model": model, **row.values})
        for id_, epoch in missing:
            values = {"model": model, "id": id_, "epoch": epoch, "error": cause}
            yield Row(f"{path}, sample {id_}", values)

    return rows


def _missing(header: Row, samples: Rows) -> list[tuple[Any, int]]:
    """The id and the epoch of each sample that the run planned, and the log does not hold."""
    found = {(str(row.get("id")), str(row.get("epoch"))) for row in samples()}
    epochs = header.get("eval.config.epochs")
    if not isinstance(epochs, int) or epochs < 1:
        epochs = 1
    ids = header.get("eval.dataset.sample_ids")
    planned = len(ids) if isinstance(ids, list) else _planned_count(header)
    if planned * epochs - len(found) > limits.MISSING_SAMPLES:
        raise DataError(
            f"{header.where} lacks over {limits.MISSING_SAMPLES:,} of its samples. "
            "Finish the run with inspect eval-retry."
        )
    if not isinstance(ids, list):  # Older logs only count their samples.
        ids = sorted({id_ for id_, _ in found})
        ids += [f"missing-{number}" for number in range(1, planned - len(ids) + 1)]
        ids = ids[:planned]
    return [
        (id_, epoch)
        for id_ in ids
        for epoch in range(1, epochs + 1)
        if (str(id_), str(epoch)) not in found
    ]


def _planned_count(header: Row) -> int:
    """How many of the data set's samples the run was to take; 0 if the log does not say."""
    total = header.get("eval.dataset.samples")
    if not isinstance(total, int) or header.get("eval.config.sample_id") is not None:
        return 0
    match header.get("eval.config.limit"):
        case int(limit):
            return min(total, limit)
        case [int(start), int(end)]:
            return min(total, end) - start
    return total
