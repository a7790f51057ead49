import pytest

from judgekit.core.errors import DataError
from judgekit.datasets import as_table, map_columns


def column_for(field, *columns):
    return map_columns(as_table([dict.fromkeys(columns, "x")]), [field], {})[field]


@pytest.mark.parametrize(
    ("field", "alias"),
    [("system", "model"), ("passages", "documents"), ("prediction", "answer"), ("id", "uid")],
)
def test_a_fields_own_name_wins_over_an_alias(field, alias):
    assert column_for(field, alias, field.title()) == field.title()
    assert column_for(field, alias) == alias


@pytest.mark.parametrize(
    ("field", "columns"),
    [
        ("prediction", ["output", "answer"]),
        ("prediction", ["prediction", "Prediction"]),
        ("passages", ["retrieved_contexts", "documents"]),
        ("history", ["history", "messages"]),
    ],
)
def test_columns_with_an_equal_claim_are_refused(field, columns):
    with pytest.raises(DataError, match=f"Choose one with --column {field}=NAME"):
        column_for(field, *columns)


def test_the_column_that_lost_is_said_to_be_unused(cli, jsonl):
    rows = jsonl([{"model": "m", "system": "s", "answer": "b", "prediction": "a", "gold": "a"}])

    result = cli("score", rows, "--rubric", "exact", "--json")

    assert result.json["mean"] == 1
    assert "Not used: model, answer." in result.stderr
