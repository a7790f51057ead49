"""Reads the labelled sets. README.md gives their sources and layout."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.types import Case

FOLDS = 5


@dataclass(frozen=True)
class Row:
    source: str
    case: Case
    labels: dict[str, Any]


def read_set(folder: Path, name: str) -> list[Row]:
    path = folder / name / "data.jsonl"
    if not path.is_file():
        raise SystemExit(f"{path} is missing. calibration/README.md says how to prepare it.")
    with path.open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines if line.strip()]
    return [Row(name, _case(record), record) for record in records]


def _case(record: dict[str, Any]) -> Case:
    references = record.get("reference", [])
    return Case(
        question=record["question"],
        prediction=record["prediction"],
        references=(references,) if isinstance(references, str) else tuple(references),
    )


def read_explanations() -> list[Row]:
    """The project's own graded explanations, which place the cuts between grades."""
    rows = []
    for line in Path(__file__).with_name("explanations.txt").read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        left, right = line.split(" | ")
        if not left.isdigit():
            question, reference = left, right
            continue
        case = Case(question=question, prediction=right, references=(reference,))
        rows.append(Row("explanations", case, {"grade": int(left)}))
    return rows


def question_key(case: Case) -> str:
    """The same for one question in any set, whatever its spacing and punctuation."""
    return re.sub(r"[\W_]", "", (case.question or "").lower())


def fold_of(case: Case) -> int:
    return zlib.crc32(question_key(case).encode()) % FOLDS
