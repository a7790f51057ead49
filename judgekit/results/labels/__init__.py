"""Human labels and recorded grades: parsing them, finding them, and making them numbers."""

from judgekit.results.labels.encoding import Judged, Labels, encode
from judgekit.results.labels.layouts import (
    BY_RATER,
    OWN_FIELDS,
    PROBABILITY,
    REASON_NAMES,
    LabelFile,
    named_like,
    open_table,
    parts_of,
)
from judgekit.results.labels.parsing import (
    NO_VERDICT,
    PASS_OR_FAIL,
    PREFERENCES,
    LabelReader,
    error_marks,
    how_to_map,
    looks_failed,
    plain_id,
    read_label,
    read_probability,
)
from judgekit.results.labels.raters import (
    LabelColumn,
    all_columns,
    find_judges,
    find_raters,
    holds_labels,
)
from judgekit.results.labels.sheets import FROM_REVIEW, KEY_COLUMN, NOTES, SheetKey
from judgekit.results.labels.store import StoredLabel, is_store
from judgekit.results.labels.vocabulary import MAX_NAMED, Coding

__all__ = [
    "BY_RATER",
    "FROM_REVIEW",
    "KEY_COLUMN",
    "MAX_NAMED",
    "NOTES",
    "NO_VERDICT",
    "OWN_FIELDS",
    "PASS_OR_FAIL",
    "PREFERENCES",
    "PROBABILITY",
    "REASON_NAMES",
    "Coding",
    "Judged",
    "LabelColumn",
    "LabelFile",
    "LabelReader",
    "Labels",
    "SheetKey",
    "StoredLabel",
    "all_columns",
    "encode",
    "error_marks",
    "find_judges",
    "find_raters",
    "holds_labels",
    "how_to_map",
    "is_store",
    "looks_failed",
    "named_like",
    "open_table",
    "parts_of",
    "plain_id",
    "read_label",
    "read_probability",
]
