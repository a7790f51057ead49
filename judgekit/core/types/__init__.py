"""The plain records that every layer shares. Importing them loads only the standard library."""

from judgekit.core.types.case import (
    ANSWER_FIELDS,
    CASE_FIELDS,
    FIELDS,
    GRADE_INPUT,
    HEADINGS,
    PART_FIELDS,
    SLICE_INPUT,
    Case,
    CaseField,
    ChecklistItem,
    FailedCase,
    Turn,
)
from judgekit.core.types.figure import Figure, Interval
from judgekit.core.types.image import Image
from judgekit.core.types.json import Json, digest, revised, same_fingerprint, to_json, with_code
from judgekit.core.types.message import Citation, Message, ToolCall, Unread
from judgekit.core.types.reasoning import without_reasoning
from judgekit.core.types.verdict import Cause, NoGrade, Unscored, Usage, Verdict

__all__ = [
    "ANSWER_FIELDS",
    "CASE_FIELDS",
    "FIELDS",
    "GRADE_INPUT",
    "HEADINGS",
    "PART_FIELDS",
    "SLICE_INPUT",
    "Case",
    "CaseField",
    "Cause",
    "ChecklistItem",
    "Citation",
    "FailedCase",
    "Figure",
    "Image",
    "Interval",
    "Json",
    "Message",
    "NoGrade",
    "ToolCall",
    "Turn",
    "Unread",
    "Unscored",
    "Usage",
    "Verdict",
    "digest",
    "revised",
    "same_fingerprint",
    "to_json",
    "with_code",
    "without_reasoning",
]
