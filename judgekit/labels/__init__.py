"""Human labels and recorded grades: parsing them, finding them, and making them numbers."""

from judgekit.labels.encoding import Grades, Judged, Labels, encode
from judgekit.labels.layouts import (
    BY_RATER,
    OWN_FIELDS,
    PROBABILITY,
    REASON_NAMES,
    LabelFile,
    named_like,
    open_table,
    parts_of,
)
from judgekit.labels.parsing import (
    NO_VERDICT,
    PASS_OR_FAIL,
    PREFERENCES,
    HowToMap,
    LabelReader,
    error_marks,
    looks_failed,
    map_by_flag,
    map_by_keyword,
    plain_id,
    read_label,
    read_probability,
)
from judgekit.labels.raters import LabelColumn, all_columns, find_judges, find_raters
from judgekit.labels.sheets import KEY_COLUMN, NOTES, RowNames, SheetKey
from judgekit.labels.vocabulary import MAX_NAMED, Coding

__all__ = [
    "BY_RATER",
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
    "Grades",
    "HowToMap",
    "Judged",
    "LabelColumn",
    "LabelFile",
    "LabelReader",
    "Labels",
    "RowNames",
    "SheetKey",
    "all_columns",
    "encode",
    "error_marks",
    "find_judges",
    "find_raters",
    "looks_failed",
    "map_by_flag",
    "map_by_keyword",
    "named_like",
    "open_table",
    "parts_of",
    "plain_id",
    "read_label",
    "read_probability",
]
