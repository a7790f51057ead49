"""Which columns of a table a rubric uses, and the table's rows as cases."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from judgekit.core.errors import DataError
from judgekit.core.types import (
    ANSWER_FIELDS,
    CASE_FIELDS,
    FIELDS,
    Case,
    Cause,
    FailedCase,
    Json,
    to_json,
)
from judgekit.datasets import (
    ALIASES,
    Dataset,
    Row,
    as_list,
    fold,
    is_chat,
    list_in_cell,
    map_columns,
    no_picture,
    read_chat,
    refuse_other_orders,
)
from judgekit.grading.cases import OTHER_COLUMNS, CaseMaker
from judgekit.grading.conversations import holds_tool_result
from judgekit.reports import counted
from judgekit.results import ResultsFile, name_in, read_details, verdict_columns
from judgekit.results.failures import error_column, error_in, reports_a_crash
from judgekit.results.labels import holds_labels
from judgekit.rubrics import Rubric
from judgekit.rubrics.runs import TOOLS

ANSWER_KEYS = {"expected_calls", "reward", "reward_info", "info"}
"""Beside an agent's run, these say how it should have gone, or how it did."""
_WITHOUT_REFERENCE = (
    " With no reference, try --rubric faithfulness, --rubric relevance or --criteria."
)


def _fields_of(rubric: Rubric) -> list[str]:
    """The fields that a row may give for this rubric."""
    used = set(rubric.prompt.variables)
    if rubric.multi_turn:
        used |= {"question", "reference"}
    fields = ["id", "group", *rubric.requires]
    if rubric.judges_runs:
        used |= {"history", "question", "prediction"}
        fields += [] if rubric.rule else [TOOLS]
    for name, each in CASE_FIELDS.items():
        if {name, each.attribute} & used or (each.always_shown and not rubric.rule):
            fields.append(name)
    return list(dict.fromkeys("reference" if name == "references" else name for name in fields))


class CaseRow(NamedTuple):
    source: Row
    cases: Sequence[Case]
    """One for each rubric."""
    group: str | None


class CaseReader:
    """A table's rows as cases for each of some rubrics. `chosen` maps a field to its column.

    With `every_field`, a case also holds the chosen fields that its rubric has no use for.
    `labels` names columns of people's labels that their names do not give away. With
    `new_answers`, the answers are newer than the table, so its errors are not theirs.
    """

    def __init__(
        self,
        table: Dataset,
        rubrics: Sequence[Rubric],
        chosen: Mapping[str, str],
        limit: int | None = None,
        *,
        every_field: bool = False,
        labels: Collection[str] = (),
        new_answers: bool = False,
    ) -> None:
        self.table, self._limit, self._chosen = table, limit, chosen
        self._own_inputs = [name for rubric in rubrics for name in rubric.columns]
        given = [name for name in FIELDS if chosen.get(name)] if every_field else []
        wanted = [[*_fields_of(rubric), *given] for rubric in rubrics]
        chat = _chat_column(table, chosen)
        self.from_chat = bool(chat) and not _has_answers(table, chosen) and not rubrics[0].pairwise
        wanted = [[*names, "history"] if self.from_chat else names for names in wanted]
        everything = dict.fromkeys([*(name for names in wanted for name in names), "system"])
        self.fields = map_columns(table, everything, chosen)
        """The column of each field that is used."""
        self._asks_in_chat = bool(chat) and "question" not in self.fields
        self._makers = [CaseMaker(r, table, from_chat=self._splits(r, chat)) for r in rubrics]
        self._columns = [{f: c for f, c in self.fields.items() if f in names} for names in wanted]
        self._judge_inputs: dict[str, str] = {}
        for rubric, columns in zip(rubrics, self._columns, strict=True):
            for name in rubric.judge_inputs:
                columns[name] = self.column_for(name.partition(":")[2], "the aligned judge")
                self._judge_inputs[columns[name]] = name
        self._others = [
            _other_columns(
                table, [c for f, c in columns.items() if f not in ("group", "system")], labels
            )
            if rubric.every_column
            else []
            for rubric, columns in zip(rubrics, self._columns, strict=True)
        ]
        self._error = None if new_answers else error_column(table.columns)
        if table.columns:
            for rubric in rubrics:
                self._require_fields(rubric)

    def _splits(self, rubric: Rubric, chat: str | None) -> bool:
        """Whether this rubric looks for its question or its answer in the column of chats."""
        if self.from_chat or (self._asks_in_chat and "question" in rubric.requires):
            return True
        if not chat or rubric.pairwise or rubric.multi_turn or rubric.rule:
            return False
        return fold(chat) not in map(fold, ("history", "chat_history"))

    def _require_fields(self, rubric: Rubric) -> None:
        given = {*self.fields, "turns"}
        if rubric.judges_runs:
            if given.isdisjoint(("history", "prediction")):
                raise DataError(
                    f"{self.table.name} has no 'messages' column, which the rubric {rubric.name!r} "
                    f"needs. Its columns are {', '.join(self.table.columns)}. Choose the one that "
                    "holds each run with --column messages=NAME."
                )
            given |= {"question", "prediction", "history"}
        if self.from_chat:
            given.add("prediction")
        if self._asks_in_chat:
            given.add("question")
        if "context" in given:
            given.add("passages")
        if "reference" in given:
            given.add("references")
        if "passages" not in given and rubric.parts == "claims" and self._has_tool_results():
            given.add("passages")
        if lacking := [name for name in rubric.requires if name not in given]:
            field = "reference" if lacking[0] == "references" else lacking[0]
            advice = ""
            if field == "reference":
                advice = _WITHOUT_REFERENCE
                if self._has_tool_results():
                    advice += " For an agent, try --rubric tool-calls or --rubric goal."
            raise DataError(
                f"{self.table.name} has no {field!r} column, which the rubric {rubric.name!r} "
                f"needs. Its columns are {', '.join(self.table.columns)}. Choose one with "
                f"--column {field}=NAME.{advice}"
            )

    def _has_tool_results(self) -> bool:
        chats = [c for f, c in self.fields.items() if f in ("history", "question", "prediction")]
        return any(holds_tool_result(row.get(column)) for row in self.table for column in chats)

    def column_for(self, name: str, flag: str) -> str:
        """A column, a path, or a field's column, as `system` stands for `model`."""
        return self.table.column(
            self.fields.get(name, name) if name not in self.table.columns else name, flag
        )

    def as_file(self) -> ResultsFile:
        """The same rows as every other command reads them, with the fields that no rubric uses."""
        # Each row counts by itself, whoever labelled it.
        file = ResultsFile(self.table, {"rater": "", "judge": "", **self._chosen, **self.fields})
        file.own_inputs = [name for name in self._own_inputs if name not in FIELDS]
        return file

    def __iter__(self) -> Iterator[CaseRow]:
        return self.rows(checked=False)

    def rows(self, *, checked: bool) -> Iterator[CaseRow]:
        """With `checked`, the user's own templates are tried on each row too."""
        makers = [maker.check if checked else maker.make for maker in self._makers]
        id_column, group_column = (self.fields.get(name, "") for name in ("id", "group"))
        for maker in self._makers:
            maker.reshaped.clear()
        for number, row in enumerate(islice(self.table, self._limit), 1):
            cases: list[Case]
            if error := row.error or (self._error and self._recorded_failure(row)):
                id_ = name_in(row.get(id_column)) or str(number)
                cases = [FailedCase(id=id_, error=error, cause=row.cause)] * len(makers)
            else:
                cases = []
                for make, columns, others in zip(makers, self._columns, self._others, strict=True):
                    values = {field: row.get(column) for field, column in columns.items()}
                    if others:
                        values[OTHER_COLUMNS] = {c: _as_json(row.values.get(c)) for c in others}
                    cases.append(make(values, number, row.where))
            yield CaseRow(row, cases, name_in(row.get(group_column)))

    def _recorded_failure(self, row: Row) -> str | None:
        """The error in a row that says that the call for its answer failed."""
        if (error := error_in(row.values.get(self._error or ""))) is None:
            return None
        if details := read_details(row.values, row.where):  # Any other error is the judge's.
            return (
                error.removeprefix("no answer: ")
                if details.get("cause") == Cause.UPSTREAM
                else None
            )
        if reports_a_crash(error):  # Any answer beside it is the app's stock apology.
            return error
        if self.from_chat:
            chat = row.get(self.fields["history"])
            chat = list_in_cell(chat) if isinstance(chat, str) else chat
            last = read_chat(chat, no_picture)[-1:] if is_chat(chat) else ()
            return None if any(m.role == "assistant" and m.text.strip() for m in last) else error
        answers = (row.get(c) for field, c in self.fields.items() if field in ANSWER_FIELDS)
        return error if any(name_in(answer) is None for answer in answers) else None

    def describe_columns(
        self, by: Sequence[str] = (), groups: Sequence[str] = (), others: Sequence[str] = ()
    ) -> tuple[str, Json]:
        """Which columns were used for what, and which were left: as one line, and as data."""
        roles = dict(self.fields)
        if self.from_chat:
            roles = {"messages" if f == "history" else f: c for f, c in roles.items()}
        for_judge = dict.fromkeys([*self._judge_inputs, *(c for cs in self._others for c in cs)])
        for_judge = {c: None for c in for_judge if c not in (*roles.values(), *by)}
        named = (*roles.values(), *by, *groups, *for_judge, *others, self._error or "")
        used = {part for column in named for part in (column, column.partition(".")[0])}
        left = [column for column in self.table.columns if column not in used]
        names = {"messages": "question, answer and history"}
        parts = [
            c if f == c and f not in names else f"{c} as {names.get(f, f)}"
            for f, c in roles.items()
        ]
        parts += [f"{column} to slice by" for column in by if column not in roles.values()]
        parts += [f"{column} as groups" for column in groups if column not in roles.values()]
        parts += [f"{column} for the judge" for column in for_judge]
        source = f" of {self.table.format}" if self.table.format else ""
        line = f"Columns{source} used: {', '.join(parts)}. Not used: {', '.join(left) or 'none'}."
        return line, {"used": roles, "unused": left}

    def notices(self) -> list[str]:
        """About the answers that the last reading had to reshape."""
        found = self._makers[0].reshaped.items()
        return [text.format(counted(count, "row"), field) for (text, field), count in found]


def _other_columns(table: Dataset, used: Collection[str], labels: Collection[str]) -> list[str]:
    """Those that the user's own judge may read. People's labels and earlier verdicts are kept back.

    A judge that read either would seem to agree with people when it only copied.
    """
    withheld = {*used, *labels, *verdict_columns(table), *table.scores}
    if any(fold(column) in ("messages", "traj") for column in table.columns):
        withheld |= ANSWER_KEYS
    return [c for c in table.columns if c not in withheld and not holds_labels(c)]


def _as_json(cell: object) -> object:
    return cell if isinstance(cell, str) else json.loads(to_json(cell))


def _chat_column(table: Dataset, chosen: Mapping[str, str]) -> str | None:
    """One that may hold a whole chat. A column called `history` holds only what came before."""
    named = (column for column in table.columns if fold(column) == "messages")
    return chosen["history"] if "history" in chosen else next(named, None)


def _has_answers(table: Dataset, chosen: Mapping[str, str]) -> bool:
    if "prediction" in chosen:
        return bool(chosen["prediction"])
    names = set(map(fold, ("prediction", *ALIASES["prediction"])))
    return any(fold(column) in names for column in table.columns if column not in chosen.values())


def table_of(rubric: Rubric, arguments: Mapping[str, Any], extra: Mapping[str, Any]) -> Dataset:
    """A table with a column for each field, from per-row arguments such as `preds`."""
    if not isinstance(extra, Mapping):
        raise DataError("columns must map each of the rubric's own inputs to its values.")
    field_of = {each.keyword: name for name, each in FIELDS.items()}
    named = {name: arguments[name] for name in field_of if arguments.get(name) is not None}
    refuse_other_orders({**named, **extra})
    columns = {name: as_list(values, name) for name, values in {**named, **extra}.items()}
    fields = tuple(field_of.get(name, name) if name in named else name for name in columns)
    for field in rubric.requires:
        alternative = {"passages": "context", "references": "reference", "turns": "prediction"}
        if field not in fields and alternative.get(field) not in fields:
            cells = (cell for values in columns.values() for cell in values)
            if (field, rubric.parts) == ("passages", "claims") and any(
                map(holds_tool_result, cells)
            ):
                continue
            how = f"{FIELDS[field].keyword}=…" if field in FIELDS else f"columns={{{field!r}: …}}"
            raise DataError(f"The rubric {rubric.name!r} needs each row's {field}. Give {how}.")
    if not columns:
        raise DataError("There is nothing to grade.")
    (first, rows), *others = columns.items()
    for name, values in others:
        if len(values) != len(rows):
            raise DataError(
                f"{first} has length {len(rows)}, but {name} has length {len(values)}. "
                "Give one of each for every row."
            )
    if not rows:
        raise DataError(f"{first} is empty, so there is nothing to grade.")
    made = [
        Row(f"The row at index {index}", dict(zip(fields, cells, strict=True)))
        for index, cells in enumerate(zip(*columns.values(), strict=True))
    ]
    return Dataset(None, tuple(dict.fromkeys(fields)), lambda: iter(made))
