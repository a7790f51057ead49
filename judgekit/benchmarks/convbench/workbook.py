"""Reading `ConvBench.xlsx`, and the positions that the paper judged each row in."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.datasets import Table, as_text, fold, read_table
from judgekit.errors import DataError, excerpt
from judgekit.types import Json

WORKBOOK, SHEET = "ConvBench.xlsx", "multi_turn_benchmark"
POSITIONS = "ConvBenchEval/pairwise.npy"
_TURNS = ("first", "second", "third")
ANSWERS = tuple(f"{turn}_turn_answer" for turn in _TURNS)
_QUESTIONS = tuple(f"The_{turn}_turn_instruction" for turn in _TURNS)
_CATEGORIES = (
    *(f"{turn.capitalize()}_turn_instruction_category" for turn in _TURNS),
    "instruction_category",
)
_CAPTION, _DEMANDS = "instruction-conditioned-caption", "third_turn_demands"
_COLUMNS = ("ID", "image_id", _CAPTION, *_QUESTIONS, *ANSWERS, *_CATEGORIES, _DEMANDS)

# Upstream's pairwise.npy, a bit for each row, for copies of the data that lack the file.
_PAPER_ROWS = 578
_PAPER_POSITIONS = bytes.fromhex(
    "61168df44a261d71cc4d08c17b0933396e1164b5e062a6bb42a63c8a7656eb5cccd6694508397abebbdeb9e48b"
    "c248a14e3d7533935c28d2b30a64147f04c55c30216f7adc16594f00"
)


class Conversation(NamedTuple):
    id: int
    image: str
    caption: str
    questions: tuple[str, ...]
    references: tuple[str, ...]
    categories: tuple[str, ...]
    """Of each turn, and then of the whole."""
    demands: str
    position: int
    """0 if the paper showed the model as A, and 1 if as B."""


def find_workbook(data: Path) -> Path:
    if not data.is_dir():
        return data
    if not (data / WORKBOOK).is_file():
        raise DataError(
            f"{data} has no {WORKBOOK}. Give the folder that holds it and visit_bench_images, "
            "as in a clone of the GitHub repository shirlyliu64/ConvBench."
        )
    return data / WORKBOOK


def read_conversations(workbook: Path) -> list[Conversation]:
    table = _open(workbook)
    present = {fold(name): name for name in table.columns}
    if missing := [name for name in _COLUMNS if fold(name) not in present]:
        older = "Upstream's revision of June to September 2024 had no references. "
        raise DataError(
            f"{workbook} lacks the columns {', '.join(missing)}, so it cannot be judged. "
            f"{older * (ANSWERS[0] in missing)}"
            "Take the current one from the GitHub repository shirlyliu64/ConvBench."
        )
    positions = _positions(workbook.parent / POSITIONS)
    found: dict[int, Conversation] = {}
    for where, values in table:
        cells = {n: (as_text(values.get(present[fold(n)])) or "").strip() for n in _COLUMNS}
        try:
            conversation = _conversation(cells, positions)
        except DataError as error:
            raise DataError(f"{where}: {error}") from error
        if conversation.id in found:
            raise DataError(f"{where}: an earlier row has the ID {conversation.id} too.")
        found[conversation.id] = conversation
    return list(found.values())


def read_id(value: object) -> int:
    text = (as_text(value) or "").strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        raise DataError(f"the ID {excerpt(value)} is not a whole number from 1 up.")
    return int(text)


def _open(workbook: Path) -> Table:
    try:
        return read_table(workbook, sheet=SHEET, expect=_COLUMNS)
    except DataError:  # The sheet may have been renamed. Any other fault comes up again.
        return read_table(workbook, expect=_COLUMNS)


def _conversation(cells: Json, positions: list[int] | None) -> Conversation:
    number = read_id(cells["ID"])
    for name in ("image_id", _CAPTION, *_QUESTIONS, *ANSWERS):
        if not cells[name]:
            raise DataError(f"its {name} is blank. Fill it in, or remove the row.")
    if positions is not None and number > len(positions):
        raise DataError(f"{POSITIONS} has {len(positions)} positions, so none for ID {number}.")
    index = (number - 1) % _PAPER_ROWS
    return Conversation(
        number,
        cells["image_id"],
        cells[_CAPTION],
        tuple(cells[name] for name in _QUESTIONS),
        tuple(cells[name] for name in ANSWERS),
        tuple(cells[name] or "(none)" for name in _CATEGORIES),
        cells[_DEMANDS],
        positions[number - 1] if positions else _PAPER_POSITIONS[index // 8] >> (7 - index % 8) & 1,
    )


def _positions(file: Path) -> list[int] | None:
    if not file.is_file():
        return None
    damaged = DataError(f"{file} is not an array of zeros and ones. Fetch it again, or remove it.")
    try:
        # Mapped, so that a header cannot claim all of memory. Pickles are never loaded.
        values = np.lib.format.open_memmap(file, mode="r")
    except Exception as error:  # A damaged header can fail anywhere in numpy's parser.
        raise damaged from error
    if values.ndim != 1 or values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
        raise damaged
    return [int(value) for value in values]
