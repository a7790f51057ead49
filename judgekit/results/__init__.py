"""Graded rows: the one reader and the one writer of results files."""

from judgekit.results.directions import directions_of, require_directions
from judgekit.results.jobs import CommandJob, JobResult
from judgekit.results.joining import (
    Join,
    LabelledRows,
    RowFacts,
    answer_length,
    headed,
    labels_in,
)
from judgekit.results.reader import ColumnRoles, ResultsFile, known_metric
from judgekit.results.reviewed import results_beside, reviewed_sheet
from judgekit.results.rows import (
    GradedRow,
    Grader,
    Metric,
    RecurringQuestions,
    SliceNames,
    criterion_verdict,
    graded_alike,
    grader_names,
    how_graders_differ,
    metrics_of,
    name_in,
    read_details,
    recorded_scale,
    served_alike,
    verdict_columns,
)
from judgekit.results.writer import (
    ROW_SUFFIXES,
    ResultsWriter,
    as_records,
    destination,
    write_results,
)

__all__ = [
    "ROW_SUFFIXES",
    "ColumnRoles",
    "CommandJob",
    "GradedRow",
    "Grader",
    "JobResult",
    "Join",
    "LabelledRows",
    "Metric",
    "RecurringQuestions",
    "ResultsFile",
    "ResultsWriter",
    "RowFacts",
    "SliceNames",
    "answer_length",
    "as_records",
    "criterion_verdict",
    "destination",
    "directions_of",
    "graded_alike",
    "grader_names",
    "headed",
    "how_graders_differ",
    "known_metric",
    "labels_in",
    "metrics_of",
    "name_in",
    "read_details",
    "recorded_scale",
    "require_directions",
    "results_beside",
    "reviewed_sheet",
    "served_alike",
    "verdict_columns",
    "write_results",
]
