"""Reads ConvBench's workbook, the paper's answer positions, and answers made elsewhere."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.benchmarks.replies import brought_answer
from judgekit.core.errors import DataError, errors_at, excerpt
from judgekit.core.types import Json
from judgekit.datasets import Dataset, TextFile, as_text, fold, parse_json, read_table
from judgekit.datasets.images import inside

WORKBOOK, SHEET = "ConvBench.xlsx", "multi_turn_benchmark"
POSITIONS = "ConvBenchEval/pairwise.npy"
PARTS = ("S1", "S2", "S3", "S0")
"""The three turns, and then the conversation as a whole."""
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

Answers = tuple[str | None, ...]
"""One for each turn; None where there is none."""
_LARGEST_FILE = 5_000_000
# What VLMEvalKit, which upstream runs its models with, stores when a call has failed.
_FAILED_CALL = "Failed to obtain answer via API"


class HistorySetting(NamedTuple):
    """What the model is shown of the earlier turns."""

    name: str
    title: str
    supplied: int = 0
    """How many turns, from the first, have the reference in place of the model's answer."""
    baseline: str | None = None
    """The setting that its gains are measured from."""
    folder: str | None = None
    """Where upstream stores its answers."""
    keeps_history: bool = True

    @property
    def parts(self) -> tuple[str, ...]:
        """Those that are judged."""
        return PARTS[self.supplied :]

    @property
    def suffix(self) -> str:
        return "" if self.name == "normal" else f"_{self.name.replace('-', '_')}"

    def item(self, conversation: object) -> str:
        return str(conversation) if self.name == "normal" else f"{conversation}/{self.name}"


SETTINGS = {
    setting.name: setting
    for setting in (
        HistorySetting("normal", "Normal", folder="0"),
        HistorySetting("perfect-perception", "Perfect perception", 1, "normal", "1"),
        HistorySetting(
            "perfect-reasoning", "Perfect perception and reasoning", 2, "perfect-perception", "2"
        ),
        HistorySetting("single-turn", "Single turn", baseline="normal", keeps_history=False),
    )
}


def setting_of(item: str) -> HistorySetting:
    return SETTINGS[item.partition("/")[2] or "normal"]


class WorkbookRow(NamedTuple):
    """One three-turn conversation."""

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


def read_conversations(workbook: Path) -> list[WorkbookRow]:
    table = _open_workbook(workbook)
    present = {fold(name): name for name in table.columns}
    if missing := [name for name in _COLUMNS if fold(name) not in present]:
        advice = "Take the current one from the GitHub repository shirlyliu64/ConvBench."
        if ANSWERS[0] in missing:
            advice = f"Upstream's revision of June to September 2024 had no references. {advice}"
        raise DataError(
            f"{workbook} lacks the columns {', '.join(missing)}, so it cannot be judged. {advice}"
        )
    positions = _positions(workbook.parent / POSITIONS)
    found: dict[int, WorkbookRow] = {}
    for where, values in table:
        cells = {n: (as_text(values.get(present[fold(n)])) or "").strip() for n in _COLUMNS}
        with errors_at(where):
            conversation = _conversation(cells, positions)
        if conversation.id in found:
            raise DataError(f"{where}: an earlier row has the ID {conversation.id} too.")
        found[conversation.id] = conversation
    return list(found.values())


def read_id(value: object) -> int:
    text = (as_text(value) or "").strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        raise DataError(f"the ID {excerpt(value)} is not a whole number from 1 up.")
    return int(text)


def _open_workbook(workbook: Path) -> Dataset:
    try:
        return read_table(workbook, sheet=SHEET, expect=_COLUMNS)
    except DataError:  # The sheet may have been renamed. Any other fault comes up again.
        return read_table(workbook, expect=_COLUMNS)


def _conversation(cells: Json, positions: list[int] | None) -> WorkbookRow:
    number = read_id(cells["ID"])
    for name in ("image_id", _CAPTION, *_QUESTIONS, *ANSWERS):
        if not cells[name]:
            raise DataError(f"its {name} is blank. Fill it in, or remove the row.")
    if positions is None:
        byte, bit = divmod((number - 1) % _PAPER_ROWS, 8)
        position = _PAPER_POSITIONS[byte] >> (7 - bit) & 1
    elif number > len(positions):
        raise DataError(f"{POSITIONS} has {len(positions)} positions, so none for ID {number}.")
    else:
        position = positions[number - 1]
    return WorkbookRow(
        number,
        cells["image_id"],
        cells[_CAPTION],
        tuple(cells[name] for name in _QUESTIONS),
        tuple(cells[name] for name in ANSWERS),
        tuple(cells[name] or "(none)" for name in _CATEGORIES),
        cells[_DEMANDS],
        position,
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


def read_predictions(path: Path) -> dict[tuple[int, str], Answers]:
    """The answers by conversation and setting, from upstream's YAML folders or from a table."""
    found: dict[tuple[int, str], Answers] = {}
    rows = _read_folders(path) if path.is_dir() else _read_table(path)
    for where, number, setting, answers in rows:
        if (number, setting.name) in found:
            raise DataError(f"{where} answers conversation {number} a second time. Keep one.")
        found[number, setting.name] = tuple(
            None if text and text.strip().startswith(_FAILED_CALL) else text for text in answers
        )
    if not found:
        raise DataError(
            f"{path} holds no answers. Give one model's folder, with 0/ID.yaml in it as upstream "
            f"writes them, or a table with the columns ID, {', '.join(ANSWERS)}."
        )
    return found


def _read_folders(path: Path) -> Iterator[tuple[str, int, HistorySetting, Answers]]:
    by_folder = {setting.folder: setting for setting in SETTINGS.values() if setting.folder}
    folders = {path / name: setting for name, setting in by_folder.items()}
    folders[path] = by_folder.get(path.resolve().name, SETTINGS["normal"])
    for folder, setting in folders.items():
        for file in sorted(folder.glob("*.y*ml")):
            if file.stem.isdecimal() and file.is_file():
                values = _texts_in(inside(path, str(file.relative_to(path))))
                yield str(file), int(file.stem), setting, tuple(map(values.get, ANSWERS))


def _texts_in(file: Path) -> dict[str, str]:
    """A YAML file's top-level texts. Nothing is constructed, so Python tags do no harm."""
    import yaml

    if file.stat().st_size > _LARGEST_FILE:
        raise DataError(f"{file} is over {_LARGEST_FILE:,} bytes: too big for three answers.")
    try:
        root = yaml.compose(TextFile(file).read(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        why = " ".join(str(error).split())[:200]
        raise DataError(f"{file} is not valid YAML: {why}") from error
    if root is None:  # Its writer was stopped.
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise DataError(f"{file} should hold the keys {', '.join(ANSWERS)}.")
    return {
        key.value: node.value
        for key, node in root.value
        if key.value in ANSWERS and isinstance(node.value, str) and not node.tag.endswith(":null")
    }


def _read_table(path: Path) -> Iterator[tuple[str, int, HistorySetting, Answers]]:
    table = read_table(path, expect=[*ANSWERS, "setting"])
    present = {fold(name) for name in table.columns}
    if "id" not in present or not present & {fold(ANSWERS[-1]), "prediction", "answera"}:
        raise DataError(
            f"{path} needs the columns ID, {', '.join(ANSWERS)}, or id and prediction (a list of "
            f"three answers). It has {', '.join(table.columns)}."
        )
    for where, cells in table:
        values = {fold(name): value for name, value in cells.items()}
        with errors_at(where):
            number, _, setting = (as_text(values.get("id")) or "").partition("/")
            setting = (as_text(values.get("setting")) or "").strip() or setting or "normal"
            yield where, read_id(number), _find_setting(setting), _row_answers(values, path)


def _find_setting(name: str) -> HistorySetting:
    for setting in SETTINGS.values():
        if fold(name) in (fold(setting.name), setting.folder):
            return setting
    raise DataError(f"{excerpt(name)} is not a setting. They are {', '.join(SETTINGS)}.")


def _row_answers(values: Json, path: Path) -> Answers:
    if any(fold(name) in values for name in ANSWERS):
        texts = (as_text(values.get(fold(name))) for name in ANSWERS)
        return tuple(brought_answer(text, values.get("error")) for text in texts)
    listed = values.get("prediction", values.get("answera")) or [None] * len(ANSWERS)
    if isinstance(listed, str) and listed.lstrip().startswith("["):
        listed = parse_json(listed, path)  # A sheet holds a list as JSON text.
    if not isinstance(listed, list) or len(listed) != len(ANSWERS):
        raise DataError(f"its prediction should list three answers, not {excerpt(listed)}.")
    return tuple(map(as_text, listed))
