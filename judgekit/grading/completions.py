"""A trainer's sample as a case: its prompt, its completion and its data set's other columns."""

import re
from collections.abc import Mapping
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Case, Cause, FailedCase, Json, without_reasoning
from judgekit.datasets import Dataset, Row
from judgekit.datasets.table import field_of
from judgekit.datasets.values import plain
from judgekit.grading.columns import CaseReader
from judgekit.rubrics import Rubric

COMPLETION, PROMPT = "completion", "prompt"

_OPENS_REASONING = "<think>"
_ANSWER_TAGS = re.compile(r"<answer>((?:(?!<answer>).)*)</answer>", re.DOTALL)
_FINAL_ANSWERS = (
    _ANSWER_TAGS,
    re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"),
    re.compile(r"(?:\A|\s)#### *([^\n#]{1,40})\Z"),  # GSM8K's last line.
)


def case_of(sample: Json, rubric: Rubric, columns: Mapping[str, str]) -> Case:
    """A missing column raises. A fault in this sample alone gives a case that cannot be graded."""
    values = plain(sample)
    # The prompt holds the conversation. A column of messages would also hold the wanted answer.
    chosen = {"prediction": COMPLETION, "history": "", "id": "", "group": "", "system": ""}
    if PROMPT in values:
        chosen["question"] = PROMPT
    chosen |= columns
    compares = bool({"reference", "references"} & {*rubric.requires})
    if "reference" not in chosen:
        chosen["reference"] = _reference_column(values, chosen, compares)
    if compares and chosen["reference"] in values:
        values[chosen["reference"]] = _wanted_answer(values[chosen["reference"]])
    completion, prompt = values[COMPLETION], values.get(PROMPT)
    if isinstance(completion, str) and str(prompt).rstrip().endswith(_OPENS_REASONING):
        completion = _OPENS_REASONING + completion
    values[COMPLETION] = _answer_in(completion, compares)

    table = Dataset(None, tuple(values), lambda: iter([Row("The sample", values)]))
    reader = CaseReader(table, [rubric], chosen, new_answers=True)
    try:
        [row] = reader
    except DataError as error:
        return FailedCase(error=str(error), cause=Cause.UNSUPPORTED)
    return row.cases[0]


def _reference_column(values: Json, chosen: Mapping[str, str], is_needed: bool) -> str:
    """Elsewhere `answer` is the model's own. In a training set, the model has not answered yet."""
    free = [name for name in values if name not in chosen.values()]
    if "reference" in free:
        return "reference"
    found = [name for name in free if name == "answer" or field_of(name) == "reference"]
    # Beside a worked solution, a column such as `target` may name something else altogether.
    if "solution" in free and not any("answer" in name or "truth" in name for name in found):
        found.append("solution")
    if len(found) > 1 and is_needed:
        raise DataError(
            f"The data set has more than one column that could be the reference: "
            f"{' and '.join(map(repr, found))}. Choose one with --column reference=NAME."
        )
    return found[0] if found else ""


def _wanted_answer(reference: Any) -> Any:
    """The answer itself, out of a worked solution or a record such as `{"target": …}`."""
    if isinstance(reference, dict):
        keys = [key for key in reference if key == "answer" or field_of(key) == "reference"]
        return _wanted_answer(reference[keys[0]]) if len(keys) == 1 else reference
    return _final_answer(reference.strip()) if isinstance(reference, str) else reference


def _final_answer(text: str) -> str:
    """What the text marks as its answer. With several different ones, it is the whole text.

    >>> _final_answer(r"So 3 + 1 is $\\boxed{4}$."), _final_answer(r"\\boxed{3} or \\boxed{4}")
    ('4', '\\\\boxed{3} or \\\\boxed{4}')
    """
    for pattern in _FINAL_ANSWERS:
        marked = {each.strip() for each in pattern.findall(text)}
        if len(marked) > 1:
            break
        if marked:
            [text] = marked
    return text


def _answer_in(completion: Any, compares: bool) -> Any:
    """The completion without its reasoning. A lone message becomes its text.

    If it `compares` with a reference, only a marked answer counts, and not the working around it.
    """
    if isinstance(completion, str):
        text = without_reasoning(completion).strip()
        if compares:
            return _final_answer(text)
        tagged = _ANSWER_TAGS.fullmatch(text)
        return tagged[1].strip() if tagged else text
    if not isinstance(completion, list):
        return completion
    messages = []
    for message in completion:
        is_reply = isinstance(message, dict) and message.get("role") == "assistant"
        if is_reply and isinstance(message.get("content") or "", str):
            message = message | {"content": _answer_in(message.get("content") or "", compares)}
            if len(completion) == 1 and not message.get("tool_calls"):
                return message["content"]
        messages.append(message)
    return messages
