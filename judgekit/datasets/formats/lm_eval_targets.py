"""What the `target` in one of lm-evaluation-harness's files means.

It may be the right answer, an option's index, a worked solution or a mere filler, and the file
does not say which. So each reading is checked against the marks that the harness gave.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from judgekit.core.types import Json
from judgekit.datasets.table import field_of
from judgekit.datasets.values import as_text, is_blank

_FILLERS = ("0", "-1")
_FINAL = "####"
"""What GSM8K's worked solutions put before their answer."""
_DECORATED_NUMBER = re.compile(r"-?\$?-?[\d,]*\.?\d+\.?,?")


@dataclass(frozen=True, slots=True)
class HarnessRow:
    """One row: the model's try at one document."""

    asked: Json
    """The question, and any history and images."""
    target: Any
    doc: Json
    mark: float | None
    """1 if the harness found the answer right, and 0 if wrong."""
    metrics: tuple[str, ...]
    answers: bool = True
    """False if the task only measures a likelihood."""
    prediction: Any = None
    options: tuple[str, ...] = ()
    fills_gap: bool = False
    """The options fill a gap in a sentence, and the target is the rest of that sentence."""


HarnessRows = Callable[[], Iterator[HarnessRow]]
Reading = Callable[[HarnessRow], Any]
"""Gives a row's reference, or None if the row cannot be read in that way."""


def reference_reader(rows: HarnessRows) -> Reading | None:
    """The reading that fits the harness's own marks best; None if none fits."""
    readings: list[Reading] = [_option_at_index, _option_in_gap]
    if _are_class_numbers(rows):
        readings.append(_class_names(rows))
    elif not _are_fillers(rows):
        readings.append(_target)
    checks = [_MarkCheck(reading) for reading in [*readings, _answer_in_doc]]
    for row in rows():
        for check in checks:
            check.add(row)
    # Nothing says that the document's `answer` is the reference, unless the marks bear it out.
    if not checks[-1].right:
        checks.pop()
    sound = [check for check in checks if check.is_sound()]
    return min(sound, key=_MarkCheck.faults).reading if sound else None


@dataclass(slots=True)
class _MarkCheck:
    """How well one reading agrees with the harness's marks."""

    reading: Reading
    read: int = 0
    unread: int = 0
    right: int = 0
    wrong: int = 0
    right_but_unlike: int = 0
    wrong_but_equal: int = 0

    def add(self, row: HarnessRow) -> None:
        reference = self.reading(row)
        if is_blank(reference):
            self.unread += 1
            return
        self.read += 1
        if row.prediction is None:
            return
        references = reference if isinstance(reference, list) else [reference]
        equal = row.prediction in references
        if row.mark == 1:
            self.right += 1
            if not equal and (row.options or not _mentions(row.prediction, references)):
                self.right_but_unlike += 1
        elif row.mark == 0:
            self.wrong += 1
            if equal:
                self.wrong_but_equal += 1

    def is_sound(self) -> bool:
        """Some rows may disagree, since the harness also accepts forms such as 0.5 for 1/2."""
        return (
            self.read > self.unread
            and self.right_but_unlike <= self.right / 2
            and self.wrong_but_equal <= self.wrong / 2
        )

    def faults(self) -> int:
        return self.unread + self.right_but_unlike + self.wrong_but_equal


def _mentions(prediction: Any, references: list[Any]) -> bool:
    """Whether a generated answer states a reference, whatever its case and punctuation."""
    said = _words(prediction)
    return any(_words(reference) in said for reference in references)


def _words(value: Any) -> str:
    text = (as_text(value) or "").casefold().replace(",", "")
    # Outside ASCII each letter counts as a word, since some scripts put no spaces between them.
    words = re.findall(r"[a-z0-9]+|[^\W_]", text)
    return f" {' '.join(words)} "


def _has_one_right_option(row: HarnessRow) -> bool:
    """False for TruthfulQA's mc2, whose `acc` is the probability given to all the true options."""
    return row.mark in (None, 0, 1)


def _target(row: HarnessRow) -> Any:
    if row.options:
        text = str(row.target).strip()
        is_option = text in row.options and not row.fills_gap
        return text if is_option and _has_one_right_option(row) else None
    if any(metric.startswith(("pass@", "pass_at_")) for metric in row.metrics):
        return None  # The target is the code that tests the answer.
    return _after_solution(row.target)


def _option_at_index(row: HarnessRow) -> Any:
    if row.fills_gap or not _has_one_right_option(row):
        return None
    by_index = {str(index): option for index, option in enumerate(row.options)}
    indexes = str(row.target).strip("[]").split(",")
    options = [by_index.get(index.strip()) for index in indexes]
    if None in options:
        return None
    return options[0] if len(options) == 1 else options


def _option_in_gap(row: HarnessRow) -> Any:
    """The right one of Winogrande's two options, which the harness's mark gives away."""
    if not row.fills_gap:
        return None
    others = [option for option in row.options if option != row.prediction]
    if row.mark == 1:
        return row.prediction
    if row.mark == 0 and len(others) == 1:
        return others[0]
    # Winogrande's own documents number the options from 1.
    if row.mark is None and "option1" in row.doc:
        return dict(zip("12", row.options, strict=False)).get(str(row.doc.get("answer")))
    return None


def _answer_in_doc(row: HarnessRow) -> Any:
    answer = row.doc.get("answer")
    return _after_solution(answer) if isinstance(answer, str) else None


def _after_solution(target: Any) -> Any:
    """The answer at the end of a worked solution. Any other target is left as it is."""
    if not isinstance(target, str):
        return target
    solution = re.search(rf"(?:^|\s){_FINAL} ?(\S+)\Z", target.rstrip())
    if solution and _DECORATED_NUMBER.fullmatch(solution[1]):
        return _bare(solution[1])
    return target


def final_number(prediction: Any, row: HarnessRow) -> Any:
    """A number that GSM8K's filters cut out of a reply, less the signs that its metric ignores."""
    worked = _FINAL in str(row.target) or _FINAL in str(row.doc.get("answer"))
    if worked and isinstance(prediction, str) and _DECORATED_NUMBER.fullmatch(prediction):
        return _bare(prediction)
    return prediction


def _bare(number: str) -> str:
    return number.replace(",", "").replace("$", "").removesuffix(".")


def _are_fillers(rows: HarnessRows) -> bool:
    """Whether every target is a stand-in, as in IFEval, which has no right answer to give."""
    for row in rows():
        target = str(row.target)
        if target not in _FILLERS:
            return False
        # With no document to look in, only a metric that ignores the target gives it away.
        if not row.doc and (row.mark is not None or not row.metrics):
            return False
        for key, value in row.doc.items():
            holds_answer = key == "label" or field_of(key) in ("reference", "prediction")
            if holds_answer and str(value) == target:
                return False
    return True


def _are_class_numbers(rows: HarnessRows) -> bool:
    """Whether the targets number classes that the model names in words, as in generated BoolQ."""
    numbers = words = 0
    for row in rows():
        target = str(row.target)
        if row.options or not target.isdecimal() or str(row.doc.get("label")) != target:
            return False
        if re.search(r"\d", str(row.prediction)):
            numbers += 1
        else:
            words += 1
        if row.mark == 1 and _mentions(row.prediction, [target]):
            return False
    return words > numbers


def _class_names(rows: HarnessRows) -> Reading:
    """Names each class by an answer that the harness accepted for it: the file lists no names."""
    names: dict[str, str | None] = {}
    for row in rows():
        target = str(row.target)
        if names.setdefault(target) is None and row.mark == 1:
            names[target] = str(row.prediction).strip()
    if None in names.values():
        # With only some names, the rows that the model got wrong would be the ones left out.
        names.clear()
    return lambda row: names.get(str(row.target))
