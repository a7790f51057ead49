"""Labels as people type them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judgekit
from judgekit import DataError


def accuracy(judge, human, **options):
    figure = judgekit.calibrate(judge, human, **options).judges["judge"]["accuracy"]
    return figure.value, figure.n


@pytest.mark.parametrize(
    ("judge", "human"),
    [
        ([1] * 7, ["Yes", "PASS", "true", True, " y ", "1.0", "Correct."]),
        ([0] * 7, ["No", "FAIL", "false", np.False_, "n", "0,0", "not correct"]),
        (["pass", "fail"], ["✓", "✗"]),
        (["Yes, that is right.", "No. Yes would be wrong."], [1, 0]),
        ([4.5, 4, 4, 2, -1], ["4,5", "4/5", "4 stars", "2 - poor", "−１"]),
        (["Partial_Refusal", "refusal"], ["partial refusal", "REFUSAL"]),
        ([1, 0, 0.5, 0.75], ["model_a", "B", "Tie", "a"]),
        ([0.93, 0.2, 0.6], [1, 0, 1]),
        (["none", "minor", "unknown"], ["None", "Minor", "Unknown"]),
    ],
)
def test_spellings_of_one_label_agree(judge, human):
    assert accuracy(judge, human) == (1, len(judge))


def test_blanks_are_unlabelled():
    blanks = [None, "", "  ", float("nan"), pd.NA, "N/A", "-", "None"]
    assert accuracy([1, 0, *[1] * 8], [1, 0, *blanks]) == (1, 2)


def test_a_data_frame_names_its_raters():
    frame = pd.DataFrame({"ann": pd.array([1, 0, None], "Int64"), "bo": [1, 0, 0]}, index=[7, 8, 9])
    assert judgekit.calibrate(pd.Series([1, 0, 0]), frame).to_dict()["raters"] == ["ann", "bo"]


@pytest.mark.parametrize("stray", ["ERROR", -1, 7, "I cannot say"])
def test_a_recorded_judges_stray_is_a_failure(stray):
    found = judgekit.calibrate([1, 0, 1, stray], [1, 0, 1, 0]).to_dict()

    assert found["judges"]["judge"]["failed"] == 1
    assert found["judges"]["judge"]["accuracy"]["value"] == 1
    assert str(stray) in found["warnings"][0]


@pytest.mark.parametrize(
    ("judge", "human", "named"),
    [
        ([1, 0, 1], ["yes", "no", "Maybe"], "'Maybe' (1 row)"),
        ([1, 0, 1], ["good", "bad", "good"], "'good' (2 rows), 'bad' (1 row)"),
        (["pos", "neg", "pos"], ["good", "bad", "good"], "'pos' (2 rows)"),
        (["good", "bad", "good"], [1, 0, 1], "'good' (2 rows)"),
        ([1, 0, 1], [5, 1, 4], "'5' (1 row), '4' (1 row)"),
        ([1, 0] * 10, [1, 0] * 9 + [1, 2], "'2' (1 row)"),
        ([5, 1, 4], [5, 1, "yes"], "'yes' (1 row)"),
    ],
)
def test_labels_that_do_not_fit_are_named_with_the_way_to_map_them(judge, human, named):
    with pytest.raises(DataError) as raised:
        judgekit.calibrate(judge, human)
    assert named in str(raised.value) and "mapping={" in str(raised.value)


def test_a_mapping_applies_to_everyone_or_to_one_side():
    mapping = {"Good": 1, "bad": "no", "unsure": None}
    assert accuracy([1, "bad", 1], ["good", "BAD", "unsure"], mapping=mapping) == (1, 2)
    assert accuracy([1, 0], [5, 1], mapping={"human:5": 1, "human:1": 0}) == (1, 2)


def test_a_label_far_beyond_the_rest_is_refused():
    with pytest.raises(DataError, match="A label is 45, in the row with index 10"):
        judgekit.calibrate([3, 4, 5] * 4, [3, 4, 5] * 3 + [3, 45, 5])


def test_words_need_numbers_to_have_an_order():
    with pytest.raises(DataError, match="needs an order"):
        judgekit.calibrate(["low", "high"], ["low", "high"], level="ordinal")


def test_classes_have_corrected_shares_and_no_correlation():
    found = judgekit.calibrate(["cat", "dog", "dog", "dog"], ["cat", "dog", None, None]).to_dict()

    judge = found["judges"]["judge"]
    assert judge["spearman"]["why"] == "the labels have no order"
    assert judge["classes"]["dog"]["estimate"]["value"] == 0.75


cells = st.sampled_from(
    [None, "", 0, 1, 0.5, 3, 5, -1, 1e300, "yes", "a", "tie", "x", "error", [1]]
)


@pytest.mark.slow
@settings(max_examples=600)
@given(
    st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=5),
    st.sampled_from([1, 12]),
    st.sampled_from([None, "nominal", "ordinal", "interval"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_labels_give_a_report_or_a_message(rows, copies, level):
    judge, ann, bo = zip(*rows * copies, strict=True)
    try:
        found = judgekit.calibrate(judge, {"ann": ann, "bo": bo}, level=level)
    except DataError:
        return
    assert found.status in ("good", "promising", "weak", "poor", "unknown")
    assert "nan" not in " ".join(found.to_dict()["summary"])
