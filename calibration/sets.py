"""Reads the labelled sets, and says which rows the adapter may learn from."""

import hashlib
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.core.types import Case, ChecklistItem

TRAINED_SETS = (
    *("evouna-nq", "evouna-tq", "semeval", "xstest", "refusals"),
    *("ragtruth", "summedits", "realsumm"),
)
"""The adapter learns from two thirds of each of these, and from no other public set."""
OWN_SOURCES = ("contrasts", "details", "explanations", "empty", "foreign", "foreign claims")
FOLDS = 5


@dataclass(frozen=True)
class Row:
    source: str
    case: Case
    labels: dict[str, Any]

    @property
    def set(self) -> str:
        """RAGTruth's tasks differ so much that each counts as a set, and so does each language."""
        part = self.labels.get("task") or self.labels.get("language", "")
        return f"{self.source} {part}".strip()

    @property
    def group(self) -> str:
        """Rows of one question or document share it, in any set, and are never split."""
        named = self.labels.get("group", self.labels.get("conversation_id"))
        text = named or self.case.question or self.labels["id"]
        return re.sub(r"[\W_]", "", str(text).lower())

    @property
    def is_held_out(self) -> bool:
        """Whether the adapter never saw it."""
        is_split = self.source in (*TRAINED_SETS, "contrasts")
        return not is_split or zlib.crc32(self.group.encode()) % 3 == 0

    @property
    def is_sealed(self) -> bool:
        """Whether it is kept for the last measurement: nothing is fitted or designed on it."""
        is_public = self.source not in OWN_SOURCES
        # CRC-32 is linear, so a second split by it would depend on the first.
        draw = hashlib.sha256(self.group.encode()).digest()[0]
        return is_public and self.is_held_out and draw % 3 == 0

    @property
    def fold(self) -> int:
        return zlib.crc32(self.group.encode()) % FOLDS


def read_set(folder: Path, name: str) -> list[Row]:
    path = folder / name / ("logs.jsonl" if name == "mtrag" else "data.jsonl")
    if not path.is_file():
        raise SystemExit(f"{path} is missing. calibration/README.md says how to prepare it.")
    with path.open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines if line.strip()]
    return [Row(name, _case(record), record) for record in records]


def held_out(folder: Path, name: str, *, sealed: bool = False) -> list[Row]:
    """The rows that the adapter never saw, with the sealed ones only if they are asked for."""
    rows = [row for row in read_set(folder, name) if row.is_held_out]
    return [row for row in rows if sealed or not row.is_sealed]


def spread(rows: list[Row], limit: int | None) -> list[Row]:
    """At most `limit` of the rows, evenly spaced."""
    if not limit or limit >= len(rows):
        return rows
    return [rows[index * len(rows) // limit] for index in range(limit)]


def _case(record: dict[str, Any]) -> Case:
    if "messages" in record:
        question, answer = (message["content"] for message in record["messages"][-2:])
        record = {"question": question, "prediction": answer, **record}
    references = record.get("reference", [])
    return Case(
        question=record.get("question"),
        prediction=record["prediction"],
        references=(references,) if isinstance(references, str) else tuple(references),
        passages=tuple(record.get("passages") or record.get("retrieved_contexts") or ()),
        checklist=tuple(map(ChecklistItem, record.get("checklist", ()))),
    )
