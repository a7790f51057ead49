"""Which column holds which field."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from judgekit.errors import DataError, suggest

if TYPE_CHECKING:
    from judgekit.datasets.table import Table

ALIASES = {
    "id": ("row_id", "case_id", "sample_id", "example_id", "uid"),
    "question": ("questions", "input", "user_input", "prompt", "query", "instruction"),
    "prediction": (
        *("predictions", "pred", "output", "actual_output", "model_output", "response"),
        *("model_response", "completion", "answer", "model_answer", "system_answer"),
        *("student_answer", "generated_answer", "hypothesis", "candidate", "actual"),
    ),
    "reference": (
        *("references", "ref", "refs", "expected", "expected_output", "expected_answer"),
        *("expected_response", "gold", "gold_answer", "target", "ground_truth", "ideal"),
        *("reference_answer", "correct_answer", "desired_answer", "original_answer"),
    ),
    "answer_a": ("a", "output_a", "response_a", "prediction_a", "output_1", "answer_1"),
    "answer_b": ("b", "output_b", "response_b", "prediction_b", "output_2", "answer_2"),
    "group": ("group_id", "cluster", "conversation_id"),
    "ability": (),
    "focus_points": (),
    "context": ("contexts",),
    "history": ("chat_history", "messages"),
    "images": ("image", "image_path"),
}


def fold(name: str) -> str:
    """A column's name without its case, spacing and punctuation.

    >>> fold(" Expected-Output ") == fold("expected_output") == fold("expectedOutput")
    True
    """
    return re.sub(r"[\W_]", "", name).casefold() or name.strip()


# A single letter is as likely to be a label in a row as a name in the header.
KNOWN_HEADERS = frozenset(
    fold(name) for field, names in ALIASES.items() for name in (field, *names) if len(name) > 1
)


def map_columns(
    table: "Table", fields: Collection[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """The column for each of `fields` that the table has. `chosen` holds the user's own choices.

    Choosing an empty name leaves a field without a column.
    """
    for field in chosen:
        if field not in ALIASES and field not in fields:
            raise DataError(
                f"--column {field}=… names no field.{suggest(field, ALIASES)} "
                f"The fields are {', '.join(dict.fromkeys([*ALIASES, *fields]))}."
            )
    mapping = {
        field: table.column(name, f"--column {field}") for field, name in chosen.items() if name
    }
    free = [column for column in table.columns if column not in mapping.values()]
    for field in fields:
        if field in chosen:
            continue
        names = {fold(name) for name in (field, *ALIASES.get(field, ()))}
        candidates = [column for column in free if fold(column) in names]
        if len(candidates) > 1:
            raise DataError(
                f"{table.path} has more than one column that could be the {field}: "
                f"{' and '.join(map(repr, candidates))}. Choose one with --column {field}=NAME, "
                "or say what the other is, as in --column reference=NAME."
            )
        if candidates:
            mapping[field] = candidates[0]
    return {field: column for field, column in mapping.items() if field in fields}
