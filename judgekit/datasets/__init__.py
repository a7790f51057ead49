"""Reading users' files and values, and writing files for them."""

from judgekit.datasets.chats import as_messages, is_chat, no_picture, read_chat, write_chat
from judgekit.datasets.exchanges import exchanges, join_answer, split_chat, why_unanswered
from judgekit.datasets.existing import (
    LABELS_SUFFIX,
    FileKind,
    check_replaceable,
    keeping_copy,
    kind_of,
    signed,
    was_edited,
    write_sheet,
)
from judgekit.datasets.images import inside, load_image
from judgekit.datasets.output import (
    append_text,
    atomic_write,
    check_outputs,
    clear_orphans,
    is_stream,
    put_in_place,
    scratch_file,
    unused_name,
    write_text,
)
from judgekit.datasets.reading import as_table, read_table
from judgekit.datasets.sheets import SHEET_SUFFIXES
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
    refuse_other_orders,
)

__all__ = [
    "ALIASES",
    "KNOWN_HEADERS",
    "LABELS_SUFFIX",
    "SHEET_SUFFIXES",
    "Dataset",
    "FileKind",
    "Row",
    "TextFile",
    "append_text",
    "as_list",
    "as_messages",
    "as_table",
    "as_text",
    "atomic_write",
    "by_field",
    "check_outputs",
    "check_replaceable",
    "clear_orphans",
    "data_frame",
    "exchanges",
    "fold",
    "inside",
    "is_chat",
    "is_missing",
    "is_stream",
    "join_answer",
    "keeping_copy",
    "kind_of",
    "list_in_cell",
    "load_image",
    "map_columns",
    "nested_in_cell",
    "no_picture",
    "parse_json",
    "put_in_place",
    "read_chat",
    "read_json",
    "read_table",
    "refuse_other_orders",
    "scratch_file",
    "signed",
    "split_chat",
    "unused_name",
    "was_edited",
    "why_unanswered",
    "write_chat",
    "write_sheet",
    "write_text",
]
