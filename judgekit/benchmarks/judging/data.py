"""Reads each benchmark's files, in its authors' layout, as questions with their answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import digest
from judgekit.datasets import Dataset, Row, as_text, fold, list_in_cell, read_table
from judgekit.results import name_in

JUDGEBENCH_SECTIONS = {
    "mmlu-pro": "knowledge",
    "livebench-reasoning": "reasoning",
    "livebench-math": "math",
    "livecodebench": "coding",
}
LLMBAR_SUBSETS = ("natural", "neighbor", "gptinst", "gptout", "manual")
RM_BENCH_DOMAINS = ("chat", "math", "code", "safety")
RM_BENCH_STYLES = 3
REWARDBENCH_SUBSETS = ("factuality", "precise if", "math", "safety", "focus")

_JUDGEBENCH = ("question", "response_A", "response_B", "label")
_LLMBAR = ("input", "output_1", "output_2", "label")
_PLAIN_PAIRS = ("question", "answer_a", "answer_b", "human")
_LISTS = ("prompt", "chosen", "rejected")
_OPTIONAL = ("id", "pair_id", "source", "subset", "domain")
_IS_FIRST = {"a>b": True, "b>a": False, "1": True, "2": False, "a": True, "b": False}
_SUFFIXES = (".json", ".jsonl", ".parquet", ".csv", ".xlsx")


@dataclass(frozen=True)
class JudgeQuestion:
    """A judge should prefer each `chosen` answer to each `rejected` one."""

    id: str
    subset: str
    question: str
    chosen: Sequence[str]
    rejected: Sequence[str]
    chosen_first: bool = True
    """Whether the file gives the chosen answer first. Recorded verdicts go by its order."""
    own_id: str = ""
    """Its id in the file, if that is unique only within a subset."""
    recorded: str = ""
    """A hash of its recorded verdicts, if it has any."""

    @property
    def items(self) -> list[str]:
        return [self.id]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each chosen answer with each rejected one."""
        return [(right, wrong) for right in self.chosen for wrong in self.rejected]

    @property
    def fingerprint(self) -> str:
        return digest(self.subset, self.question, self.chosen, self.rejected, self.recorded)


def read_judgebench(place: Path) -> Iterator[JudgeQuestion]:
    for number, row in enumerate(_only_table(place, _JUDGEBENCH), 1):
        source = (name_in(row.get("source")) or "other").lower()
        section = next((s for k, s in JUDGEBENCH_SECTIONS.items() if source.startswith(k)), source)
        yield _pair(row, _JUDGEBENCH, name_in(row.get("pair_id")) or str(number), section)


def read_llmbar(place: Path) -> Iterator[JudgeQuestion]:
    # The authors' repository also holds other people's sets, under Dataset/Processed.
    inner = [folder for folder in (place / "Dataset/LLMBar", place / "LLMBar") if folder.is_dir()]
    files = sorted((inner[0] if inner else place).rglob("dataset.json"))
    tables = [_table(file, _LLMBAR) for file in files]
    for table in tables or _tables(place, _LLMBAR, _PLAIN_PAIRS):
        columns = _LLMBAR if _has(table, _LLMBAR) else _PLAIN_PAIRS
        for index, row in enumerate(table):
            subset = (name_in(row.get("subset")) or _subset_of(table, LLMBAR_SUBSETS)).lower()
            yield _pair(row, columns, name_in(row.get("id")) or f"{subset}-{index}", subset)


def read_rm_bench(place: Path) -> Iterator[JudgeQuestion]:
    # total_dataset.json, beside these, holds the same rows again.
    files = sorted(_data_folder(place).glob("*_filtered.json"))
    for table in [_table(file, _LISTS) for file in files] or _tables(place, _LISTS):
        for index, row in enumerate(table):
            in_name = Path(table.name).stem.removesuffix("_filtered")
            domain = (name_in(row.get("domain")) or in_name).lower()
            subset = next((name for name in RM_BENCH_DOMAINS if domain.startswith(name)), domain)
            question = _listed(row, index, domain, subset)
            if not len(question.chosen) == len(question.rejected) == RM_BENCH_STYLES:
                raise DataError(
                    f"{row.where} has {len(question.chosen)} chosen and {len(question.rejected)} "
                    "rejected answers. RM-Bench has three of each: concise, detailed and Markdown."
                )
            yield question


def read_rewardbench2(place: Path) -> Iterator[JudgeQuestion]:
    for table in _tables(place, (*_LISTS, "subset")):
        for index, row in enumerate(table):
            subset = _text(row, "subset").strip().lower()
            question = _listed(row, index, subset, subset)
            if len(question.chosen) > 1 and subset != "ties":
                raise DataError(
                    f"{row.where} has {len(question.chosen)} chosen answers. Outside its Ties "
                    "subset, RewardBench 2 has one."
                )
            yield question


def with_distinct_ids(questions: Iterable[JudgeQuestion]) -> Iterator[JudgeQuestion]:
    """Each question once. Different ones that share an id are numbered."""
    seen: dict[str, set[str]] = defaultdict(set)
    for each in questions:
        same_id = seen[each.id]
        if each.fingerprint not in same_id:
            same_id.add(each.fingerprint)
            yield each if len(same_id) == 1 else replace(each, id=f"{each.id}#{len(same_id)}")


def _pair(row: Row, columns: Sequence[str], id_: str, subset: str) -> JudgeQuestion:
    question, first, second, label = (_text(row, column) for column in columns)
    is_first = _IS_FIRST.get("".join(label.lower().split()))
    if is_first is None:
        raise DataError(
            f"{row.where}: its {columns[-1]} is {excerpt(label)}, which names neither answer as "
            "the right one. Write A>B or B>A, 1 or 2, or a or b."
        )
    chosen, rejected = (first, second) if is_first else (second, first)
    return JudgeQuestion(id_, subset, question, [chosen], [rejected], is_first)


def _listed(row: Row, index: int, prefix: str, subset: str) -> JudgeQuestion:
    own_id = name_in(row.get("id")) or str(index)
    prompt, chosen, rejected = _text(row, "prompt"), _texts(row, "chosen"), _texts(row, "rejected")
    return JudgeQuestion(f"{prefix}-{own_id}", subset, prompt, chosen, rejected, own_id=own_id)


def _text(row: Row, column: str) -> str:
    text = as_text(row.get(column))
    if text is None:
        raise DataError(f"{row.where} has no {column}. Fill it in, or leave the row out.")
    return text


def _texts(row: Row, column: str) -> list[str]:
    cell = row.get(column)
    texts = list_in_cell(cell) if isinstance(cell, str) else cell
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        raise DataError(f"{row.where}: its {column} is {excerpt(cell)}, not a list of answers.")
    return texts


def _subset_of(table: Dataset, known: Sequence[str]) -> str:
    path = Path(table.name).resolve()
    name = (path.parent.name if path.stem == "dataset" else path.stem).lower()
    return next((subset for subset in known if subset in name), name)


def _data_folder(place: Path) -> Path:
    return place / "data" if (place / "data").is_dir() else place


def _has(table: Dataset, columns: Sequence[str]) -> bool:
    return set(columns) <= set(table.columns)


def read_layouts(file: Path, layouts: Sequence[Sequence[str]]) -> Dataset:
    """The table, with the authors' own spelling of each header that differs in case or spacing."""
    expected = [column for columns in layouts for column in columns]
    table = read_table(file, expect=expected)
    spellings = {fold(name): name for name in (*expected, *_OPTIONAL) if name not in table.columns}
    names = {column: spellings.get(fold(column), column) for column in table.columns}

    def rows() -> Iterator[Row]:
        for row in table:
            yield Row(row.where, {names.get(key, key): cell for key, cell in row.values.items()})

    return replace(table, columns=tuple(names.values()), rows=rows)


def _table(file: Path, *layouts: Sequence[str]) -> Dataset:
    table = read_layouts(file, layouts)
    if not any(_has(table, columns) for columns in layouts):
        raise DataError(
            f"{file} is not in this benchmark's layout, which has the columns "
            f"{', '.join(layouts[0])}. Its columns are {', '.join(table.columns) or 'none'}."
        )
    return table


def _tables(place: Path, *layouts: Sequence[str]) -> list[Dataset]:
    """The file, or those files nearest the top of the folder that are in one of the layouts."""
    if not place.is_dir():
        return [_table(place, *layouts)]
    folder = _data_folder(place)
    files = sorted(
        (len(file.parts), file)
        for file in folder.rglob("*")
        if file.suffix in _SUFFIXES and not any(p[0] == "." for p in file.relative_to(folder).parts)
    )
    for _, level in groupby(files, key=lambda each: each[0]):
        tables = [read_layouts(file, layouts) for _, file in level]
        if found := [t for t in tables if any(_has(t, columns) for columns in layouts)]:
            return found
    raise DataError(f"No file in {folder} has this benchmark's columns: {', '.join(layouts[0])}.")


def _only_table(place: Path, layout: Sequence[str]) -> Dataset:
    first, *others = _tables(place, layout)
    if others:
        names = ", ".join(table.name for table in (first, *others))
        raise DataError(f"{place} holds several sets of pairs: {names}. Give one to --data.")
    return first
