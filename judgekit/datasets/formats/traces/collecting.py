"""Gathering the runs of one file or many into a table, which is kept in a scratch file."""

import json
import pickle
import re
import tempfile
import threading
import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Cause, Json, to_json
from judgekit.datasets.formats.samples import notice
from judgekit.datasets.formats.traces import exports, otel, transcripts
from judgekit.datasets.formats.traces.assembly import NoMessageText, assemble
from judgekit.datasets.formats.traces.span import AgentRun, Span
from judgekit.datasets.table import Dataset, Row, field_of
from judgekit.datasets.textfiles import parse_json

FORMAT = "agents' runs"
SPAN_READERS = (
    (otel.is_otlp, otel.otlp),
    (otel.is_jaeger, otel.jaeger),
    (otel.is_phoenix, otel.phoenix),
    (exports.is_agents_sdk, exports.agents_sdk),
    (exports.is_langsmith, exports.langsmith),
    (exports.is_langfuse, exports.langfuse),
)
RUN_READERS = (
    (transcripts.is_tau, transcripts.tau),
    (transcripts.is_tau2, transcripts.tau2),
    (transcripts.is_atif, transcripts.atif),
)
_FAULTS = (DataError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
_TRACE_ID = re.compile(r"""["'](?:traceId|traceID|trace_id)["']: ?["']([\w-]+)["']""")
# So that the row stays unscored when a results file that holds it is graded again.
_UNREAD = [{"role": role, "content": [{"type": "trace"}]} for role in ("user", "assistant")]


class ScratchFile:
    """Values kept on disk, which any thread can read back."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its table)
        self._lock = threading.Lock()
        self._end = 0
        weakref.finalize(self, self._file.close)

    def put(self, value: object) -> int:
        """Adds a value and returns its place. All values must be added before any is read."""
        place = self._end
        self._end += self._file.write(pickle.dumps(value))
        return place

    def get(self, place: int) -> Any:
        with self._lock:
            self._file.seek(place)
            return pickle.load(self._file)


@dataclass(slots=True, eq=False)
class _Recording:
    """What has been found of one run: its spans, or the run itself."""

    id: Any
    where: str
    path: Path | None
    places: "array[int]" = field(default_factory=lambda: array("q"))
    is_whole: bool = False
    fault: str | None = None

    @contextmanager
    def noting_faults(self, where: str) -> Iterator[None]:
        """Turns a failure to read into this run's fault, so that the other runs are still read."""
        try:
            yield
        except NoMessageText as error:
            self.fault = f"The trace {self.id} cannot be graded: {error}"
        except _FAULTS as error:
            self.fault = f"{where}: {_described(error)}"


class RunCollector:
    """Takes records in any order, and gives a table with one row for each run."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._recordings: dict[object, _Recording] = {}
        self._linked: set[Path] = set()

    @cached_property
    def _scratch(self) -> ScratchFile:
        return ScratchFile()

    def add_records(self, path: Path | None, rows: Iterable[Row]) -> None:
        """Adds a file's records. One with an `error` is a line that is not JSON, under `text`."""
        for row in rows:
            if row.error:
                self.add_fault(path, row.where, row.error, row.values["text"])
                continue
            try:
                self._add_record(path, row)
            except _FAULTS as error:
                self.add_fault(path, row.where, _described(error), repr(row.values))

    def _add_record(self, path: Path | None, row: Row) -> None:
        for fits, read_runs in RUN_READERS:
            if fits(row.values):
                files = transcripts.LinkedFiles(path)
                for id_, run in read_runs(row.values, files):
                    self.add_run(path, row.where, id_, run)
                self._linked |= files.used - {path and path.resolve()}
                return
        read_spans = next((read for fits, read in SPAN_READERS if fits(row.values)), None)
        if read_spans is None and not exports.is_langfuse_trace(row.values):
            raise DataError(f"{excerpt(row.values)} is neither a span nor a run.")
        # A record's spans are stored together, which is quicker than one by one.
        spans: dict[_Recording, list[Span]] = defaultdict(list)
        try:
            for trace, read_span in (read_spans or exports.langfuse)(row.values):
                recording = self._recording(trace, row.where, path)
                with recording.noting_faults(row.where):
                    spans[recording].append(read_span())
                if not trace:
                    recording.fault = f"{row.where}: a span has no trace id. Export it again."
        finally:
            for recording, own in spans.items():
                with recording.noting_faults(row.where):
                    recording.places.append(self._scratch.put(own))

    def add_run(self, path: Path | None, where: str, id_: Any, run: Callable[[], AgentRun]) -> None:
        recording = self._recording(None, where, path)
        recording.id = id_
        recording.is_whole = True
        with recording.noting_faults(where):
            recording.places.append(self._scratch.put(run()))

    def add_fault(self, path: Path | None, where: str, fault: str, text: str = "") -> None:
        """Fails the traces that a damaged text names, or else a row of its own."""
        for trace in dict.fromkeys(_TRACE_ID.findall(text)) or [None]:
            self._recording(trace, where, path).fault = f"{where}: {fault}"

    def _recording(self, trace: Any, where: str, path: Path | None) -> _Recording:
        key = str(trace) if trace else len(self._recordings)
        if key not in self._recordings:
            self._recordings[key] = _Recording(str(trace) if trace else None, where, path)
        return self._recordings[key]

    def table(self) -> Dataset:
        kept, places = ScratchFile(), array("q")
        columns = dict.fromkeys(("id", "messages"))
        scores: Json = {}
        ids: set[str] = set()
        for recording, run in self._runs():
            given = run.values.pop("id", recording.id)
            id_ = _own_id(given, recording, ids)
            values = {"id": id_, **run.values}
            for name, score in run.scores.items():
                is_taken = field_of(name) or name in values or name == "error"
                column = f"{name}_score" if is_taken else name
                values[column] = score
                scores[column] = None
            columns |= dict.fromkeys(values)
            where = f"{recording.where}, run {id_}"
            places.append(kept.put(Row(where, values, run.error, run.cause)))
        rows = partial(map, kept.get, places)
        return Dataset(self._path, tuple(columns), rows, format=FORMAT, scores=tuple(scores))

    def _runs(self) -> Iterator[tuple[_Recording, AgentRun]]:
        """Each run, or its fault. If none can be read, the first fault refuses them all."""
        name = self._path or "The data"
        faults = []
        read = left_out = side_calls = 0
        for recording in self._recordings.values():
            if self._linked and recording.path and recording.path.resolve() in self._linked:
                continue
            run = None
            if not recording.fault:
                with recording.noting_faults(recording.where):
                    run = self._read(recording)
            if recording.fault:
                faults.append(recording.fault)
                yield recording, AgentRun({"messages": _UNREAD}, {}, faults[-1], Cause.UNSUPPORTED)
            elif run:
                read += 1
                side_calls += run.side_calls
                yield recording, run
            else:
                left_out += 1
        if not read:
            why = "No span has the attributes of GenAI, OpenInference or Langfuse."
            raise DataError(f"{name} holds no run that can be read. {faults[0] if faults else why}")
        if left_out:
            notice("%s: traces with no model or agent in them are left out: %d.", name, left_out)
        if side_calls:
            notice(
                "%s: calls of a model that only write a chat's title, or that follow the run's "
                "own answer, are left out: %d.",
                name,
                side_calls,
            )

    def _read(self, recording: _Recording) -> AgentRun | None:
        parts = [self._scratch.get(place) for place in recording.places]
        run: AgentRun | None = parts[0] if recording.is_whole else assemble([*chain(*parts)])
        if run is None:
            return None
        if not (run.error or run.values.get("messages") or "prediction" in run.values):
            raise DataError("the run has no messages.")
        # Lines were parsed quickly, without the limits that every row is held to.
        run.values = parse_json(to_json(run.values), Path("the run"))
        return run


def _own_id(given: Any, recording: _Recording, taken: set[str]) -> Any:
    """The run's id, or else its file's name. An id that an earlier run has gets a number."""
    if given is None:
        given = recording.path.stem if recording.path else "run"
    id_ = given
    number = 1
    while str(id_) in taken:
        number += 1
        id_ = f"{given}/{number}"
    taken.add(str(id_))
    return id_


def _described(error: Exception) -> str:
    if isinstance(error, DataError):
        return str(error)
    found = f"{json.dumps(str(error.args[0]))} is missing" if type(error) is KeyError else error
    return f"it is not laid out as its format says ({found}). Export it again."
