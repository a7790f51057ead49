"""From one row's values to a checked case."""

import ast
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judgekit.datasets import as_text, is_missing, load_image
from judgekit.datasets.chats import is_chat, read_chat
from judgekit.errors import DataError, RubricError, excerpt
from judgekit.rubrics import ABILITIES, Rubric, ability_code
from judgekit.types import Case, Image, Json, Turn, to_json

_SHOWN_TO_ANY_JUDGE = ("focus_points", "context", "history", "images")


def fields_of(rubric: Rubric) -> list[str]:
    """The fields that a row may give for this rubric."""
    used = rubric.prompt.variables
    fields = ["id", "group", *rubric.requires]
    fields += [name for name in ("question", "ability") if name in used]
    if used & {"reference", "references"}:
        fields.append("reference")
    if rubric.multi_turn:
        fields += ["question", "reference"]
    if not rubric.rule:
        fields += _SHOWN_TO_ANY_JUDGE
    return list(dict.fromkeys("reference" if name == "references" else name for name in fields))


class CaseMaker:
    """A file's pictures are relative to its `folder`. In a `flat` file, lists are JSON text."""

    def __init__(self, rubric: Rubric, folder: Path | None = None, *, flat: bool = False) -> None:
        self._rubric, self._folder, self._flat = rubric, folder, flat
        self._answers = ("answer_a", "answer_b") if rubric.pairwise else ("prediction",)
        self._columns = tuple(name for name in rubric.columns if name not in ("id", "images"))
        self._pictures: dict[str, Image] = {}

    def make(self, values: Mapping[str, Any], number: int, where: str) -> Case:
        """`values` is keyed by field. `number` counts rows from 1, and stands in for an id."""
        try:
            return self._make(values, number)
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

    def _make(self, values: Mapping[str, Any], number: int) -> Case:
        fields: Json = {"id": (as_text(values.get("id")) or "").strip() or str(number)}
        if self._rubric.multi_turn and (turns := self._turns(values)):
            fields["turns"] = turns
        else:
            fields |= {name: self._answer(name, values.get(name)) for name in self._answers}
            fields["question"] = _filled(values.get("question"))
            fields["references"] = listed = self._texts(given := values.get("reference"))
            if self._rubric.rule and isinstance(given, str) and listed not in ((), (given,)):
                fields["references"] += (given,)  # The list itself may be the answer.
        if "ability" in values:
            fields["ability"] = self._ability(_filled(values["ability"]))
        if "focus_points" in values:
            fields["focus_points"] = self._texts(values["focus_points"])
        if "context" in values:
            fields["context"] = "\n\n".join(self._texts(values["context"])) or None
        if history := self._listed(values.get("history")):
            fields["history"] = read_chat(history, self._picture)
        if "images" in values:
            fields["images"] = tuple(map(self._picture, self._listed(values["images"])))
        if self._columns:
            fields["extra"] = {name: self._extra(name, values.get(name)) for name in self._columns}
        case = Case(**fields)
        for name in self._rubric.requires:
            if not (case.turns or name in self._answers or getattr(case, name, True)):
                raise DataError(self._lacks(name))
        return case

    def _lacks(self, field: str) -> str:
        return (
            f"it has no {field}, which the rubric {self._rubric.name!r} needs. "
            "Fill it in, or leave the row out."
        )

    def _answer(self, field: str, value: object) -> str:
        text = as_text(value)
        if text is None:
            # It may mean that the model's call failed, and a failure is never a grade.
            raise DataError(
                f'its {field} is missing (null or NaN). Write "" if the answer really was empty, '
                "or leave the row out."
            )
        return text

    def _ability(self, name: str | None) -> str | None:
        if name is None or not self._rubric.builtin:
            return name
        if (code := ability_code(name)) is None:
            raise DataError(f"{excerpt(name)} is not an ability. Use {', '.join(ABILITIES)}.")
        return code

    def _extra(self, name: str, value: object) -> object:
        if is_missing(value):
            raise DataError(self._lacks(name))
        return value if isinstance(value, str) else json.loads(to_json(value))

    def _picture(self, source: Any) -> Image:
        if not isinstance(source, str) or source.startswith("data:"):
            return load_image(source, self._folder)
        if source not in self._pictures:
            self._pictures[source] = load_image(source, self._folder)
        return self._pictures[source]

    def _texts(self, value: object) -> tuple[str, ...]:
        return tuple(text for item in self._listed(value) if (text := _filled(item)))

    def _listed(self, value: Any) -> list[Any]:
        """A value that may be one item or several."""
        if isinstance(value, str):
            items = _list_in_cell(value) if self._flat else None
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
        if not (_is_list(first) or (self._flat and _list_in_cell(str(first)))):
            return ()
        columns = {"question": self._listed(values.get("question"))}
        for name in (*self._answers, "reference"):
            columns[name] = self._listed(values.get(name))
            if is_chat(columns[name]):
                asked, columns[name] = _exchanges(columns[name])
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


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _filled(value: object) -> str | None:
    text = as_text(value)
    return text if text and not text.isspace() else None


def _list_in_cell(cell: str) -> list[Any] | None:
    """The texts or messages in a cell that holds a list as JSON, or as pandas writes one."""
    text = cell.strip()
    if not (text.startswith("[") and text.endswith("]")):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        # `[1, 2, 3]` is more likely one answer than three.
        if isinstance(items, list) and (is_chat(items) or all(isinstance(i, str) for i in items)):
            return items
    return None


def _exchanges(chat: list[Any]) -> tuple[list[str], list[str]]:
    """The questions and the answers of a chat."""

    def no_picture(_: object) -> Image:
        raise DataError("a conversation's pictures go in its images, not in its messages.")

    questions: list[str] = []
    answers: list[str] = []
    for message in read_chat(chat, no_picture):
        side = answers if message.role == "assistant" else questions
        if (side is answers) == (len(questions) > len(answers)):
            side.append(message.text)
        elif side:  # Neighbouring messages from one side make one turn.
            side[-1] += f"\n\n{message.text}"
        else:
            raise DataError("a conversation must start with the user's message.")
    return questions, answers
