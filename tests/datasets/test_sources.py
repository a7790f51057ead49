"""Parquet, gzip, data from Python, and rows under keys."""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from judgekit import DataError, UsageError
from judgekit.datasets import as_table, limits, read_table

ROWS = [
    {"id": 1, "prediction": "Café", "reference": ["a", "b"], "doc": {"level": 1.5}},
    {"id": 2, "prediction": None, "reference": [], "doc": {"level": None}},
]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


def values(table):
    return [row.values for row in table]


def from_json(document):
    Path("a.json").write_text(json.dumps(document))
    return values(read_table("a.json"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: iter(ROWS),
        lambda: COLUMNS | {"id": np.array([1, 2])},
        lambda: pandas.DataFrame(ROWS),
        lambda: pandas.DataFrame(ROWS).set_index("id"),
        lambda: pyarrow.table(COLUMNS).to_pandas(),
        lambda: pyarrow.table(COLUMNS),
        lambda: polars.DataFrame(ROWS),
        lambda: polars.DataFrame(ROWS).lazy(),
    ],
)
def test_data_from_python_gives_plain_rows_every_time(make):
    table = as_table(make())

    assert json.dumps(values(table)) == json.dumps(values(table)) == json.dumps(ROWS)
    assert (table.path, table.folder, table.name) == (None, None, "the data")


def test_rows_place_is_its_index_in_the_frame():
    table = as_table(pandas.DataFrame(ROWS).sort_values("id", ascending=False))

    assert [row.where for row in table] == ["the row at index 1", "the row at index 0"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (7, "not a table"),
        ([{"a": 1}, "Oslo"], "index 1 is 'Oslo'"),
        ({"a": [1], "b": [1, 2]}, "1 in a, 2 in b"),
        ({"prediction": "Oslo"}, "Put it in a list"),
        ({"test": pyarrow.table(COLUMNS)}, r"data\['test'\]"),
        (pandas.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
    ],
)
def test_data_that_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        as_table(data)


def test_parquet_is_read_across_batches():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS * 800), "a.parquet")

    assert values(as_table("a.parquet")) == ROWS * 800


def test_parquet_that_is_damaged_or_has_no_library(monkeypatch):
    Path("a.parquet").write_text("id,prediction")

    with pytest.raises(DataError, match="cannot be read as Parquet"):
        read_table("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UsageError, match="pip install pyarrow"):
        read_table("a.parquet")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl.gz", '{"id": "1", "prediction": "é"}\n'),
        ("a.JSON.GZ", '[{"id": "1", "prediction": "é"}]'),
        ("a.csv.gz", "id,prediction\n1,é\n"),
        ("a.tsv.gz", "id\tprediction\n1\té\n"),
    ],
)
def test_gzip_is_unpacked(name, text):
    Path(name).write_bytes(packed := gzip.compress(text.encode()))
    assert values(read_table(name)) == [{"id": "1", "prediction": "é"}]

    for damaged in (packed[:-9], text.encode()):
        Path(name).write_bytes(damaged)
        with pytest.raises(DataError, match="cannot be unpacked"):
            read_table(name)


def test_limit_on_json_counts_unpacked_bytes(monkeypatch):
    monkeypatch.setattr(limits, "JSON_FILE_BYTES", 1000)
    Path("a.json.gz").write_bytes(gzip.compress(b"[" + b" " * 1000 + b"]"))

    with pytest.raises(DataError, match="over 1,000 bytes"):
        read_table("a.json.gz")


def test_list_for_each_conversation_gives_every_row_with_its_group():
    rows = from_json({"0": [{"answer": "a"}, {"answer": "b"}], "1": [], "2": [{"answer": "c"}]})

    assert [(row["group"], row["answer"]) for row in rows] == [("0", "a"), ("0", "b"), ("2", "c")]


def test_keys_do_not_compete_with_the_rows_own_groups(caplog):
    rows = from_json({"train": [{"cluster": 1}], "test": [{"cluster": 2}]})

    assert rows[1] == {"group_key": "test", "cluster": 2}
    assert "group_key" in caplog.text


def test_list_of_messages_for_each_conversation_gives_a_row_for_each():
    chat = [{"role": "user", "content": "Hi"}]

    assert from_json({"x": chat, "y": chat}) == [{"id": key, "messages": chat} for key in "xy"]


def test_column_of_objects_is_not_taken_for_the_rows():
    assert from_json(COLUMNS) == ROWS
