"""Graded rows: their one reader and writer, and the table that every analysis works on."""

from judgekit.results.directions import directions_of, require_directions
from judgekit.results.grades import GradeColumn, Grades
from judgekit.results.jobs import CommandJob, JobResult, Printable, ReadyJob, for_python
from judgekit.results.loading import grade_columns, load_table
from judgekit.results.reader import ResultsFile, known_metric
from judgekit.results.reviewed import find_sheets
from judgekit.results.rows import (
    GradedRow,
    Metric,
    SliceNames,
    metrics_of,
    name_in,
    read_details,
    recorded_scale,
    verdict_columns,
)
from judgekit.results.stored_labels import results_beside
from judgekit.results.systems import System
from judgekit.results.table import GradeTable, headed, load_rows
from judgekit.results.writer import (
    ROW_SUFFIXES,
    ResultsWriter,
    as_records,
    destination,
    write_results,
)

__all__ = [
    "ROW_SUFFIXES",
    "CommandJob",
    "GradeColumn",
    "GradeTable",
    "GradedRow",
    "Grades",
    "JobResult",
    "Metric",
    "Printable",
    "ReadyJob",
    "ResultsFile",
    "ResultsWriter",
    "SliceNames",
    "System",
    "as_records",
    "destination",
    "directions_of",
    "find_sheets",
    "for_python",
    "grade_columns",
    "headed",
    "known_metric",
    "load_rows",
    "load_table",
    "metrics_of",
    "name_in",
    "read_details",
    "recorded_scale",
    "require_directions",
    "results_beside",
    "verdict_columns",
    "write_results",
]
