"""From one row's values to a checked case, and back."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from judgekit.core.errors import DataError, RubricError, excerpt
from judgekit.core.types import (
    CASE_FIELDS,
    GRADE_INPUT,
    SLICE_INPUT,
    Case,
    ChecklistItem,
    FailedCase,
    Image,
    Json,
    Message,
    Turn,
    to_json,
)
from judgekit.core.types.image import LinkedImage, data_url
from judgekit.datasets import (
    Dataset,
    as_messages,
    as_text,
    exchanges,
    is_chat,
    is_missing,
    join_answer,
    list_in_cell,
    load_image,
    nested_in_cell,
    no_picture,
    read_chat,
    write_chat,
)
from judgekit.grading.conversations import (
    Said,
    Ungradable,
    conversation_fields,
    final_answer,
    tool_results,
    whole_run,
)
from judgekit.judges.tool_calls import EXPECTED, expected_calls
from judgekit.results import name_in
from judgekit.results.labels import read_label
from judgekit.rubrics import ABILITIES, Rubric, ability_code
from judgekit.rubrics.runs import TOOLS

_JSON_ANSWERS = (
    "The answers of {} are structured, and are graded as JSON text. To grade one part, give its "
    "path, as in --column {}=NAME.key."
)
_LISTED_ANSWERS = "In {}, the {} is a list of one text, and that text is graded."
_IN_A_RUN = ("history", "question", "prediction")
_FULL_SIDE = 2**16
OTHER_COLUMNS = "other columns"
"""Among a row's values, the key of those that only the user's own judge sees."""


class CaseMaker:
    """A file's pictures are relative to its `folder`. In a `flat` file, lists are JSON text.

    With `from_chat`, each history may be a whole chat, which holds the question or the answer.
    """

    joins_answers = True
    """Whether an answer that came as several messages is all of them, or only the last."""

    def __init__(
        self, rubric: Rubric, table: Dataset | None = None, *, from_chat: bool = False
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
        id_ = name_in(values.get("id")) or str(number)
        try:
            return self._make(values, id_)
        except Ungradable as error:
            return FailedCase(id=id_, error=str(error), cause=error.cause)
        except DataError as error:
            raise DataError(f"{where}: {error}") from error

    def check(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        """As `make`, but it also tries the user's own template, which may fail on one row."""
        case = self.make(values, number, where)
        rubric = self._rubric
        if not (isinstance(case, FailedCase) or rubric.builtin or rubric.rule or rubric.multi_turn):
            try:
                rubric.messages(case)
            except RubricError as error:
                raise RubricError(f"{where}: {error}") from error
        return case

    def _make(self, values: Mapping[str, Any], id_: str) -> Case:
        rubric, fields = self._rubric, dict[str, Any](id=id_)
        if rubric.judges_runs:
            fields["history"] = self._run(values)
            values = {name: value for name, value in values.items() if name not in _IN_A_RUN}
        elif rubric.multi_turn and self._from_chat:
            values = {**values, "prediction": self._chat(values), "history": None}
        elif not rubric.multi_turn and (found := self._conversation(values)):
            fields |= {name: found.pop(name) for name in ("steps", "reply")}
            values = {**values, **found}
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
        for name in (name for name in rubric.judge_inputs if name in values):
            cell = values[name]
            read = read_label(cell) if name.startswith(GRADE_INPUT) else name_in(cell) or "(blank)"
            fields["extra"] = {**fields.get("extra", {}), name: read}
        if rubric.rule == "tool-calls":
            expected_calls(fields["extra"][EXPECTED])  # A faulty cell is refused before the run.
        elif rubric.judges_runs and self._listed(values.get(TOOLS)):
            fields["extra"] = {**fields.get("extra", {}), TOOLS: self._extra(TOOLS, values[TOOLS])}
        if others := values.get(OTHER_COLUMNS):
            fields["extra"] = {**others, **fields.get("extra", {})}
        case = Case(**fields, turns=turns)
        given_apart = (
            *self._answers,
            *self._columns,
            "passages",
            *(_IN_A_RUN if rubric.judges_runs else ()),
        )
        for name in () if turns else rubric.requires:
            if name not in given_apart and not getattr(case, name):
                raise DataError(self._lacks(name))
        return _with_tool_results(case) if rubric.parts == "claims" else case

    def _read(self, name: str, value: Any) -> object:
        match CASE_FIELDS[name].kind:
            case "answer":
                return self._answer(name, value) if name in self._answers else as_text(value)
            case "text":
                return _filled(value)
            case "texts":
                items = self._listed(value)
                if name == "passages":
                    return _texts(map(_passage, items))
                said = self._messages_in(items) if name == "reference" else None
                return _texts([self._joined(said)[-1].text] if said else items)
            case "paragraphs":
                return "\n\n".join(_texts(self._listed(value))) or None
            case "chat":
                return read_chat(self._listed(value), self._picture)
            case "images":
                return tuple(map(self._picture, self._listed(value)))
        return _checklist(self._listed(value)) if self._rubric.parts else ()

    def asked(self, values: Mapping[str, Any], *, is_log: bool) -> list[Message]:
        """The chat up to the row's question. A log may go on past it, to an earlier answer."""
        chat = list(read_chat(self._listed(values.get("history")), self._picture))
        pictures = list(map(self._picture, self._listed(values.get("images"))))
        question = _filled(values.get("question"))
        if said := self._messages_in(values.get("question")):
            chat, question = [*chat, *said], None
        places = [place for place, each in enumerate(chat) if each.role == "user"]
        if question:
            places = [n for n in places if is_log and chat[n].text.split() == question.split()]
        if not places:
            if not question:
                raise DataError("it has no question for the app. Fill it in, or leave the row out.")
            return [*chat, Message.of("user", question, *pictures)]
        last = chat[places[-1]]
        return [*chat[: places[-1]], replace(last, parts=(*last.parts, *pictures))]

    def _run(self, values: Mapping[str, Any]) -> tuple[Message, ...]:
        question, answer = values.get("question"), values.get("prediction")
        return whole_run(
            read_chat(self._listed(values.get("history")), self._picture),
            self._messages_in(question) or _filled(question),
            self._messages_in(answer) or as_text(answer),
        )

    def _conversation(self, values: Mapping[str, Any]) -> Json | None:
        """The fields that are found by reading the row as one chat. None if it is plain text."""
        question: Said = self._messages_in(values.get("question"))
        answer: Said = self._messages_in(values.get("prediction"))
        if not (self._from_chat or question or answer):
            return None
        if not answer and "prediction" in values:
            answer = self._answer("prediction", values["prediction"])
        question = question or _filled(values.get("question"))
        is_whole = answer is None and not (question and "answer_a" in values)
        listed = self._chat(values) if is_whole else self._listed(values.get("history"))
        chat = read_chat(listed, self._picture)
        found = conversation_fields(self._rubric, chat, question, answer, join=self.joins_answers)
        found["images"] = [*self._listed(values.get("images")), *found["images"]]
        return found

    def _joined(self, messages: Sequence[Message]) -> Sequence[Message]:
        return join_answer(messages) if self.joins_answers else messages

    def _chat(self, values: Mapping[str, Any]) -> list[Any]:
        listed = self._listed(values.get("history"))
        if not listed and self._from_chat:
            raise DataError(self._lacks("messages"))
        return listed

    def _messages_in(self, value: object) -> tuple[Message, ...] | None:
        """Trainers and chat APIs give a question or an answer as messages, in place of text."""
        if type(value) is str:
            value = nested_in_cell(value) if self._flat else None
        listed = None if value is None else as_messages(value)
        return read_chat(listed, self._picture) if listed else None

    def _context_as_passages(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        if context := self._listed(values.get("context")):
            return {**values, "passages": context, "context": None}
        if self._rubric.parts == "claims" and self._relies_on_tools(values):
            return {**values, "passages": []}
        # An empty list says that nothing was retrieved, which a judge can work with.
        if not any(str(values.get(name)).strip() == "[]" for name in ("passages", "context")):
            raise DataError(f"{self._lacks('passages')} Write [] if none was retrieved.")
        return {**values, "passages": []}

    def _relies_on_tools(self, values: Mapping[str, Any]) -> bool:
        """Whether the row has a tool's result, or is of a log that has no other evidence."""
        if self._in_table and values.keys().isdisjoint(("passages", "context")):
            return True
        return bool(tool_results(read_chat(self._listed(values.get("history")), no_picture)))

    def _lacks(self, field: str) -> str:
        return (
            f"it has no {field}, which the rubric {self._rubric.name!r} needs. "
            "Fill it in, or leave the row out."
        )

    def _answer(self, field: str, value: object) -> str:
        if type(value) is not str or (self._flat and value.startswith(("[", "{"))):
            if messages := self._messages_in(value):
                return final_answer(self._joined(messages))
            value = self._unwrapped(field, value)
        text = as_text(value)
        if text is None:
            # It may mean that the model's call failed, and a failure is never a grade.
            raise DataError(
                f'its {field} is missing (null or NaN). Write "" if the answer really was empty. '
                "If your system failed on the row, say how in a column called error."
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
        if source.startswith(("http://", "https://")):
            return LinkedImage(source)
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


def _with_tool_results(case: Case) -> Case:
    """The case with each tool's result as one more passage, which every judge can then check."""
    results = dict.fromkeys(_texts(tool_results(case.history)))
    added = [text for text in results if text not in case.passages]
    return replace(case, passages=(*case.passages, *added)) if added else case


def values_of(case: Case) -> Json:
    """By column, all that a judge could see of a case, in a form that reads back the same."""
    values: Json = {}
    for name, each in CASE_FIELDS.items():
        value = getattr(case, each.attribute)
        if case.turns and name in Turn.__slots__:
            value = [said for turn in case.turns if (said := getattr(turn, name)) is not None]
        elif each.kind == "chat":
            value = write_chat(value)
        elif each.kind == "images":
            value = [data_url(image, _FULL_SIDE) for image in value]
        elif each.kind == "checklist":
            value = [item._asdict() for item in value]
        elif each.kind == "texts":
            value = value[0] if name == "reference" and len(value) == 1 else list(value)
        if value or value == "":
            values[name] = value
    extra = case.extra.items()
    return values | {n.removeprefix(GRADE_INPUT).removeprefix(SLICE_INPUT): v for n, v in extra}


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _filled(value: object) -> str | None:
    text = as_text(value)
    return text if text and not text.isspace() else None


def _texts(items: Iterable[object]) -> tuple[str, ...]:
    return tuple(text for item in items if (text := _filled(item)))


def _passage(item: Any) -> object:
    """A retrieved document as lines of text, which a judge can quote without JSON's escapes."""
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
