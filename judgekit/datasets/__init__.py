"""Reading users' files and values, and writing files for them."""

from judgekit.datasets.fields import ALIASES, fold, map_columns
from judgekit.datasets.images import load_image
from judgekit.datasets.jsonfiles import read_json
from judgekit.datasets.output import atomic_write, check_outputs, write_text
from judgekit.datasets.sheets import write_sheet
from judgekit.datasets.table import Row, Table
from judgekit.datasets.tables import read_table
from judgekit.datasets.values import as_list, as_text, data_frame, is_missing

__all__ = [
    "ALIASES",
    "Row",
    "Table",
    "as_list",
    "as_text",
    "atomic_write",
    "check_outputs",
    "data_frame",
    "fold",
    "is_missing",
    "load_image",
    "map_columns",
    "read_json",
    "read_table",
    "write_sheet",
    "write_text",
]
