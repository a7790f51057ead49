"""Reading users' files and values, and writing files for them."""

from judgekit.datasets.chats import SplitChat, exchanges, is_chat, read_chat, split_chat
from judgekit.datasets.images import inside, load_image
from judgekit.datasets.output import (
    atomic_write,
    check_outputs,
    is_stream,
    partial_name,
    put_in_place,
    scratch_file,
    write_text,
)
from judgekit.datasets.reading import as_table, read_table
from judgekit.datasets.sheets import SHEET_SUFFIXES, write_sheet
from judgekit.datasets.table import (
    ALIASES,
    KNOWN_HEADERS,
    Dataset,
    Row,
    by_field,
    fold,
    map_columns,
)
from judgekit.datasets.textfiles import TextFile, parse_json, read_json
from judgekit.datasets.values import (
    as_list,
    as_text,
    data_frame,
    is_missing,
    list_in_cell,
    nested_in_cell,
)

__all__ = [
    "ALIASES",
    "KNOWN_HEADERS",
    "SHEET_SUFFIXES",
    "Dataset",
    "Row",
    "SplitChat",
    "TextFile",
    "as_list",
    "as_table",
    "as_text",
    "atomic_write",
    "by_field",
    "check_outputs",
    "data_frame",
    "exchanges",
    "fold",
    "inside",
    "is_chat",
    "is_missing",
    "is_stream",
    "list_in_cell",
    "load_image",
    "map_columns",
    "nested_in_cell",
    "parse_json",
    "partial_name",
    "put_in_place",
    "read_chat",
    "read_json",
    "read_table",
    "scratch_file",
    "split_chat",
    "write_sheet",
    "write_text",
]
