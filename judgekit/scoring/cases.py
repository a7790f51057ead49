"""From the rows of a table to checked cases, and back."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

from judgekit.datasets import (
    ALIASES,
    Row,
    Table,
    as_list,
    as_text,
    exchanges,
    fold,
    is_chat,
    is_missing,
    list_in_cell,
    load_image,
    map_columns,
    nested_in_cell,
    read_chat,
    split_chat,
)
from judgekit.errors import DataError, RubricError, excerpt
from judgekit.labels import read_label
from judgekit.models.requests import chat_messages
from judgekit.reports import counted
from judgekit.results import name_in, read_details
from judgekit.rubrics import ABILITIES, Rubric, ability_code
from judgekit.types import (
    ANSWER_FIELDS,
    CASE_FIELDS,
    FIELDS,
    Case,
    Cause,
    ChecklistItem,
    FailedCase,
    Image,
    Json,
    Message,
    Turn,
    to_json,
)
from judgekit.types.image import data_url

_JSON_ANSWERS = (
    "The answers of {} are structured, and are graded as JSON text. To grade one part, give its "
    "path, as in --column {}=NAME.key."
)
_LISTED_ANSWERS = "In {}, the {} is a list of one text, and that text is graded."
_WITHOUT_REFERENCE = (
    " With no reference, try --rubric faithfulness, --rubric relevance or --criteria."
)
_NO_ERROR = (None, "none", "false", "no", "{}", "[]", 0.0)
_FULL_SIDE = 2**16


def fields_of(rubric: Rubric) -> list[str]:
    """The fields that a row may give for this rubric."""
    used = {*rubric.prompt.variables, *(("question", "reference") * rubric.multi_turn)}
    fields = ["id", "group", *rubric.requires]
    for name, each in CASE_FIELDS.items():
        if {name, each.attribute} & used or (each.always_shown and not rubric.rule):
            fields.append(name)
    return list(dict.fromkeys("reference" if name == "references" else name for name in fields))


class CaseMaker:
    """A file's pictures are relative to its `folder`. In a `flat` file, lists are JSON text.

    With `from_chat`, each history is a whole chat, which holds the question and perhaps the answer.
    """

    def __init__(
        self, rubric: Rubric, table: Table | None = None, *, from_chat: bool = False
    ) -> None:
        self._rubric, self._from_chat, self._in_table = rubric, from_chat, table is not None
        self._folder, self._flat = (table.folder, table.flat) if table else (None, False)
        self._answers = ("answer_a", "answer_b") if rubric.pairwise else ("prediction",)
        self._columns = tuple(name for name in rubric.columns if name not in ("id", "images"))
        self._pictures: dict[str, Image] = {}
        self.reshaped: Counter[tuple[str, str]] = Counter()
        """How many answers were not plain text, by the sentence that says so and the field."""

    def make(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        """`values` is keyed by field. `number` counts rows from 1, and stands in for an id."""
        try:
            return self._make(values, name_in(values.get("id")) or str(number))
        except DataError as error:
            raise DataError(f"{where}: {error}") from error

    def check(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        """As `make`, but it also tries the user's own template, which may fail on one row."""
        case = self.make(values, number, where)
        if not (self._rubric.builtin or self._rubric.rule or self._rubric.multi_turn):
            try:
                self._rubric.messages(case)
            except RubricError as error:
                raise RubricError(f"{where}: {error}") from error
        return case

    def _make(self, values: Mapping[str, Any], id_: str) -> Case:
        rubric, fields = self._rubric, dict[str, Any](id=id_)
        if self._from_chat:
            values, fields["steps"] = self._split(values)
        if "passages" in rubric.requires and not self._listed(values.get("passages")):
            values = self._context_as_passages(values)
        turns = self._turns(values) if rubric.multi_turn else ()
        for name, value in values.items():
            if name in CASE_FIELDS and not (turns and name in Turn.__slots__):
                fields[CASE_FIELDS[name].attribute] = self._read(name, value)
        if fields.get("ability") and rubric.builtin:
            fields["ability"] = _ability(fields["ability"])
        given = values.get("reference")
        if rubric.rule and isinstance(given, str) and fields["references"] not in ((), (given,)):
            fields["references"] += (given,)  # The list itself may be the answer.
        if self._columns:
            fields["extra"] = {name: self._extra(name, values.get(name)) for name in self._columns}
        case = Case(**fields, turns=turns)
        for name in () if turns else rubric.requires:
            if name not in (*self._answers, *self._columns, "passages") and not getattr(case, name):
                raise DataError(self._lacks(name))
        return case

    def _read(self, name: str, value: Any) -> object:
        match CASE_FIELDS[name].kind:
            case "answer":
                return self._answer(name, value) if name in self._answers else as_text(value)
            case "text":
                return _filled(value)
            case "texts":
                items = self._listed(value)
                return _texts(map(_passage, items) if name == "passages" else items)
            case "paragraphs":
                return "\n\n".join(_texts(self._listed(value))) or None
            case "chat":
                return read_chat(self._listed(value), self._picture)
            case "images":
                return tuple(map(self._picture, self._listed(value)))
        return _checklist(self._listed(value)) if self._rubric.parts else ()

    def _split(self, values: Mapping[str, Any]) -> tuple[Json, int]:
        """The row with its chat taken apart, and how many messages followed the question."""
        listed = self._listed(values.get("history"))
        if not listed:
            raise DataError(self._lacks("messages"))
        if self._rubric.multi_turn:
            return {**values, "prediction": listed, "history": None}, 0
        messages = read_chat(listed, self._picture, whole=True)
        shown = {*self._rubric.requires, *self._rubric.prompt.variables}
        if (given := as_text(values.get("prediction"))) is not None:  # The chat holds the prompt.
            answered = messages and messages[-1] == Message.of("assistant", given)
            messages += () if answered else (Message.of("assistant", given),)
        elif "prediction" in values:
            self._answer("prediction", None)
        elif "prediction" not in shown and all(message.role != "assistant" for message in messages):
            messages += (Message.of("assistant"),)  # Retrieval can be judged with no answer.
        history, question, answer, steps = split_chat(messages)
        asked = _filled(values.get("question")) or (question and question.text)
        pictures = [*self._listed(values.get("images")), *answer.images]
        # What the template does not place stays in the history, so that the judge sees it all.
        if shown.isdisjoint(("prediction", "question")):
            history, steps = messages, ()
        elif question and ("question" not in shown or asked != question.text):
            history, steps = (*history[: len(history) - len(steps)], question, *steps), ()
        elif question:
            pictures[:0] = question.images
        found = {"question": asked, "prediction": answer.text, "images": pictures}
        return {**values, **found, "history": history}, len(steps)

    def _context_as_passages(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        if context := self._listed(values.get("context")):
            return {**values, "passages": context, "context": None}
        # An empty list says that nothing was retrieved, which a judge can work with.
        if not any(str(values.get(name)).strip() == "[]" for name in ("passages", "context")):
            raise DataError(f"{self._lacks('passages')} Write [] if none was retrieved.")
        return {**values, "passages": []}

    def _lacks(self, field: str) -> str:
        return (
            f"it has no {field}, which the rubric {self._rubric.name!r} needs. "
            "Fill it in, or leave the row out."
        )

    def _answer(self, field: str, value: object) -> str:
        if type(value) is not str or (self._flat and value.startswith("[")):
            value = self._unwrapped(field, value)
        text = as_text(value)
        if text is None:
            # It may mean that the model's call failed, and a failure is never a grade.
            raise DataError(
                f'its {field} is missing (null or NaN). Write "" if the answer really was empty, '
                "or leave the row out."
            )
        return text

    def _unwrapped(self, field: str, value: Any) -> object:
        """Tools log an answer as a list of one. Recordings are keyed by what a test gave, as is."""
        inner = list_in_cell(value) if isinstance(value, str) else value
        while self._in_table and isinstance(inner, list) and len(inner) == 1:
            if isinstance(inner := inner[0], str):
                self.reshaped[_LISTED_ANSWERS, field] += 1
                return inner
        if isinstance(value, list | Mapping):
            self.reshaped[_JSON_ANSWERS, field] += 1
        return value

    def _extra(self, name: str, value: object) -> object:
        if is_missing(value):
            raise DataError(self._lacks(name))
        if not isinstance(value, str):
            return json.loads(to_json(value))
        return listed if self._flat and isinstance(listed := nested_in_cell(value), list) else value

    def _picture(self, source: Any) -> Image:
        if not isinstance(source, str) or source.startswith("data:"):
            return load_image(source, self._folder)
        if source not in self._pictures:
            self._pictures[source] = load_image(source, self._folder)
        return self._pictures[source]

    def _listed(self, value: Any) -> list[Any]:
        """A value that may be one item or several."""
        if isinstance(value, str):
            items = list_in_cell(value) if self._flat else None
            return items if items is not None else [value] if value.strip() else []
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, set | frozenset):
            return sorted(value, key=str)
        return (
            list(value) if isinstance(value, list | tuple) else [] if is_missing(value) else [value]
        )

    def _turns(self, values: Mapping[str, Any]) -> tuple[Turn, ...]:
        """A conversation, if the answers are lists: of texts, or of whole chat messages."""
        first = values.get(self._answers[0])
        if not (_is_list(first) or (self._flat and list_in_cell(str(first)))):
            return ()
        columns = {"question": self._listed(values.get("question"))}
        for name in (*self._answers, "reference"):
            columns[name] = self._listed(values.get(name))
            if is_chat(columns[name]):
                asked, columns[name] = exchanges(columns[name])
                if columns["question"] not in ([], asked):
                    raise DataError(f"the user's turns in its {name} are not the same questions.")
                columns["question"] = asked
        if not columns["reference"] and "reference" not in self._rubric.requires:
            del columns["reference"]
        if len({len(items) for items in columns.values()}) > 1 or not columns["question"]:
            counts = ", ".join(f"{len(items)} for {name}" for name, items in columns.items())
            raise DataError(f"a conversation needs one of each for every turn, but has {counts}.")
        turns: list[Json] = [
            {name: self._answer(name, items[index]) for name, items in columns.items()}
            for index in range(len(columns["question"]))
        ]
        return tuple(Turn(**turn) for turn in turns)


class CaseRow(NamedTuple):
    source: Row
    cases: Sequence[Case]
    """One for each rubric."""
    group: str | None


class CaseReader:
    """A table's rows as cases for each of some rubrics. `chosen` maps a field to its column.

    With `every_field`, a case also holds the chosen fields that its rubric has no use for.
    """

    def __init__(
        self,
        table: Table,
        rubrics: Sequence[Rubric],
        chosen: Mapping[str, str],
        limit: int | None = None,
        *,
        every_field: bool = False,
    ) -> None:
        self.table, self._limit = table, limit
        given = [name for name in FIELDS if chosen.get(name)] if every_field else []
        wanted = [[*fields_of(rubric), *given] for rubric in rubrics]
        chat = _chat_column(table, chosen)
        self.from_chat = bool(chat) and not _has_answers(table, chosen) and not rubrics[0].pairwise
        wanted = [[*names, "history"] if self.from_chat else names for names in wanted]
        everything = dict.fromkeys([*(name for names in wanted for name in names), "system"])
        self.fields = map_columns(table, everything, chosen)
        """The column of each field that is used."""
        self._asks_in_chat = bool(chat) and "question" not in self.fields
        self._makers = [
            CaseMaker(
                r,
                table,
                from_chat=self.from_chat or (self._asks_in_chat and "question" in r.requires),
            )
            for r in rubrics
        ]
        self._columns = [{f: c for f, c in self.fields.items() if f in names} for names in wanted]
        self._error = next((c for c in table.columns if fold(c) == "error"), None)
        for rubric in rubrics if table.columns else ():
            self._require_fields(rubric)

    def _require_fields(self, rubric: Rubric) -> None:
        given = {*self.fields, "turns", *["prediction"] * self.from_chat}
        given |= {"question"} if self._asks_in_chat else set()
        given |= {"passages"} if "context" in given else set()
        given |= {"references"} if "reference" in given else set()
        for field in (name for name in rubric.requires if name not in given):
            field = "reference" if field == "references" else field
            raise DataError(
                f"{self.table.name} has no {field!r} column, which the rubric {rubric.name!r} "
                f"needs. Its columns are {', '.join(self.table.columns)}. "
                f"Choose one with --column {field}=NAME."
                + _WITHOUT_REFERENCE
                * (field == "reference")
            )

    def column_for(self, name: str, flag: str) -> str:
        """A column or a path. A field's name stands for its column, as `system` does for `model`."""
        return self.table.column(
            self.fields.get(name, name) if name not in self.table.columns else name, flag
        )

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
                cases = [FailedCase(id=id_, error=error)] * len(makers)
            else:
                cases = [
                    make({field: row.get(c) for field, c in columns.items()}, number, row.where)
                    for make, columns in zip(makers, self._columns, strict=True)
                ]
            yield CaseRow(row, cases, name_in(row.get(group_column)))

    def _recorded_failure(self, row: Row) -> str | None:
        """An error beside a missing answer says that the call for that answer failed."""
        cell = row.values.get(self._error or "")
        if not cell or (error := name_in(cell)) is None or read_label(error) in _NO_ERROR:
            return None
        if details := read_details(row.values, row.where):  # Any other error is the judge's.
            return (
                error.removeprefix("no answer: ")
                if details.get("cause") == Cause.UPSTREAM
                else None
            )
        if self.from_chat:
            chat = row.get(self.fields["history"])
            chat = list_in_cell(chat) if isinstance(chat, str) else chat
            last = read_chat(chat, lambda _: Image(b""))[-1:] if is_chat(chat) else ()
            return None if any(m.role == "assistant" and m.text.strip() for m in last) else error
        answers = (row.get(c) for field, c in self.fields.items() if field in ANSWER_FIELDS)
        return error if any(name_in(answer) is None for answer in answers) else None

    def describe_columns(self, by: Sequence[str] = ()) -> tuple[str, Json]:
        """Which columns were used for what, and which were left: as one line, and as data."""
        roles = dict(self.fields)
        if self.from_chat:
            roles = {"messages" if f == "history" else f: c for f, c in roles.items()}
        used = {column.partition(".")[0] for column in (*roles.values(), *by)} | {
            *roles.values(),
            *by,
        }
        left = [column for column in self.table.columns if column not in used]
        names = {"messages": "question, answer and history"}
        parts = [
            c if f == c and f not in names else f"{c} as {names.get(f, f)}"
            for f, c in roles.items()
        ]
        parts += [f"{column} to slice by" for column in by if column not in roles.values()]
        source = f" of {self.table.format}" if self.table.format else ""
        line = f"Columns{source} used: {', '.join(parts)}. Not used: {', '.join(left) or 'none'}."
        return line, {"used": roles, "unused": left}

    def notices(self) -> list[str]:
        """About the answers that the last reading had to reshape."""
        found = self._makers[0].reshaped.items()
        return [text.format(counted(count, "row"), field) for (text, field), count in found]


def _chat_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """One that may hold a whole chat. A column called `history` holds only what came before."""
    named = (column for column in table.columns if fold(column) == "messages")
    return chosen["history"] if "history" in chosen else next(named, None)


def _has_answers(table: Table, chosen: Mapping[str, str]) -> bool:
    if "prediction" in chosen:
        return bool(chosen["prediction"])
    names = set(map(fold, ("prediction", *ALIASES["prediction"])))
    return any(fold(column) in names for column in table.columns if column not in chosen.values())


def table_of(rubric: Rubric, arguments: Mapping[str, Any], extra: Mapping[str, Any]) -> Table:
    """A table with a column for each field, from per-row arguments such as `preds`."""
    if not isinstance(extra, Mapping):
        raise DataError("columns must map each of the rubric's own inputs to its values.")
    field_of = {each.keyword: name for name, each in FIELDS.items()}
    named = {name: arguments[name] for name in field_of if arguments.get(name) is not None}
    columns = {name: as_list(values, name) for name, values in {**named, **extra}.items()}
    fields = tuple(field_of.get(name, name) if name in named else name for name in columns)
    for field in rubric.requires:
        alternative = {"passages": "context", "references": "reference", "turns": "prediction"}
        if field not in fields and alternative.get(field) not in fields:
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
    return Table(None, tuple(dict.fromkeys(fields)), lambda: iter(made))


def values_of(case: Case) -> Json:
    """By column, all that a judge could see of a case, in a form that reads back the same."""
    values: Json = {}
    for name, each in CASE_FIELDS.items():
        value = getattr(case, each.attribute)
        if case.turns and name in Turn.__slots__:
            value = [said for turn in case.turns if (said := getattr(turn, name)) is not None]
        elif each.kind == "chat":
            value = chat_messages(value, _FULL_SIDE)
        elif each.kind == "images":
            value = [data_url(image, _FULL_SIDE) for image in value]
        elif each.kind == "checklist":
            value = [item._asdict() for item in value]
        elif each.kind == "texts":
            value = value[0] if name == "reference" and len(value) == 1 else list(value)
        if value or value == "":
            values[name] = value
    return values | dict(case.extra)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _filled(value: object) -> str | None:
    text = as_text(value)
    return text if text and not text.isspace() else None


def _texts(items: Iterable[object]) -> tuple[str, ...]:
    return tuple(text for item in items if (text := _filled(item)))


def _passage(item: Any) -> object:
    """A retrieved document as lines of text, so that a judge can quote it without JSON's escapes."""
    item = item.model_dump(exclude_none=True) if hasattr(item, "model_dump") else item
    if not isinstance(item, Mapping):
        return item
    return "\n".join(f"{key}: {text}" for key, value in item.items() if (text := _filled(value)))


def _ability(name: str) -> str:
    if (code := ability_code(name)) is None:
        raise DataError(f"{excerpt(name)} is not an ability. Use {', '.join(ABILITIES)}.")
    return code


def _checklist(given: list[Any]) -> tuple[ChecklistItem, ...]:
    if len(given) == 1 and isinstance(given[0], str):  # A cell may hold an item on each line.
        given = [line for line in given[0].splitlines() if line.strip()]
    items = []
    for item in given:
        text, points = item if isinstance(item, tuple) and len(item) == 2 else (item, 1)
        if isinstance(item, Mapping):
            text, points = item.get("criterion"), item.get("points", item.get("weight"))
            points = 1 if is_missing(points) else read_label(points)
        if not (
            isinstance(text, str)
            and text.strip()
            and isinstance(points, Real)
            and math.isfinite(points)
        ):
            raise DataError(
                f"{excerpt(item)} is not an item of a checklist. Give a text, or an object such as "
                '{"criterion": "Names the dose.", "points": 2}.'
            )
        items.append(ChecklistItem(text, float(points)))
    if items and not any(item.points > 0 for item in items):
        raise DataError("its checklist offers no points to earn. Add an item with points above 0.")
    return tuple(items)
