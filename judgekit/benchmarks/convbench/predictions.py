"""Answers that were made elsewhere: upstream's folders of YAML files, or a table."""

from collections.abc import Iterator
from pathlib import Path

from judgekit.benchmarks.convbench.settings import SETTINGS, Setting
from judgekit.benchmarks.convbench.workbook import ANSWERS, read_id
from judgekit.benchmarks.replies import brought_answer
from judgekit.datasets import as_text, fold, read_table
from judgekit.datasets.images import inside
from judgekit.datasets.textfiles import TextFile, parse_json
from judgekit.errors import DataError, excerpt
from judgekit.types import Json

Answers = tuple[str | None, ...]
"""One for each turn; None where there is none."""
_LARGEST_FILE = 5_000_000
# What VLMEvalKit, which upstream runs its models with, stores when a call has failed.
_FAILED_CALL = "Failed to obtain answer via API"


def read_predictions(path: Path) -> dict[tuple[int, str], Answers]:
    """The answers by conversation and setting."""
    found: dict[tuple[int, str], Answers] = {}
    for where, number, setting, answers in (_folders if path.is_dir() else _table)(path):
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


def _folders(path: Path) -> Iterator[tuple[str, int, Setting, Answers]]:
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
        raise DataError(
            f"{file} is not valid YAML: {' '.join(str(error).split())[:200]}"
        ) from error
    if root is None:  # Its writer was stopped.
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise DataError(f"{file} should hold the keys {', '.join(ANSWERS)}.")
    return {
        key.value: node.value
        for key, node in root.value
        if key.value in ANSWERS and isinstance(node.value, str) and not node.tag.endswith(":null")
    }


def _table(path: Path) -> Iterator[tuple[str, int, Setting, Answers]]:
    table = read_table(path, expect=[*ANSWERS, "setting"])
    present = {fold(name) for name in table.columns}
    if "id" not in present or not present & {fold(ANSWERS[-1]), "prediction", "answera"}:
        raise DataError(
            f"{path} needs the columns ID, {', '.join(ANSWERS)}, or id and prediction (a list of "
            f"three answers). It has {', '.join(table.columns)}."
        )
    for where, cells in table:
        values = {fold(name): value for name, value in cells.items()}
        try:
            number, _, setting = (as_text(values.get("id")) or "").partition("/")
            setting = (as_text(values.get("setting")) or "").strip() or setting or "normal"
            yield where, read_id(number), _setting(setting), _answers(values, path)
        except DataError as error:
            raise DataError(f"{where}: {error}") from error


def _setting(name: str) -> Setting:
    for setting in SETTINGS.values():
        if fold(name) in (fold(setting.name), setting.folder):
            return setting
    raise DataError(f"{excerpt(name)} is not a setting. They are {', '.join(SETTINGS)}.")


def _answers(values: Json, path: Path) -> Answers:
    if any(fold(name) in values for name in ANSWERS):
        texts = (as_text(values.get(fold(name))) for name in ANSWERS)
        return tuple(brought_answer(text, values.get("error")) for text in texts)
    listed = values.get("prediction", values.get("answera")) or [None] * len(ANSWERS)
    if isinstance(listed, str) and listed.lstrip().startswith("["):
        listed = parse_json(listed, path)  # A sheet holds a list as JSON text.
    if not isinstance(listed, list) or len(listed) != len(ANSWERS):
        raise DataError(f"its prediction should list three answers, not {excerpt(listed)}.")
    return tuple(map(as_text, listed))
