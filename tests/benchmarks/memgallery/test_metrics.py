import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.benchmarks.memgallery.metrics import (
    answer_scores,
    three_levels,
    yes_or_no,
)
from judgekit.benchmarks.memories.scores import retrieval_scores
from judgekit.judges.rules import normalize

# From running upstream's functions: EM, F1, BLEU-1, BLEU-2 and BLEU-4.
WORKED = [
    ("The red bike.", "red bike", 1, 1, 1, 1, 0.316228),
    ("salt and pepper", "Salt, pepper", 1, 1, 1, 1, 0.316228),
    ("running shoes", "run shoe", 0, 1, 0, 0, 0),
    ("skies dying", "sky die", 0, 1, 0, 0, 0),
    ("3.50 kg", "3.5 kg", 0, 0.5, 0.5, 0.223607, 0.149535),
    ("1,000", "1000", 0, 0, 0, 0, 0),
    ("don't know", "dont know", 0, 0.4, 0.333333, 0.129099, 0.113622),
    ("2024-03-05", "2024-05-03", 0, 1, 1, 0.223607, 0.149535),
    ("D2:IMG_003", "D2:IMG_001", 0, 0.5, 0.5, 0.223607, 0.149535),
    ("D1:IMG_002, D2:IMG_001", "D1:IMG_001, D2:IMG_002", 0, 1, 1, 0.182574, 0.113622),
    ("“Not mentioned.”", "Not mentioned.", 0, 0.4, 0.333333, 0.129099, 0.113622),
    ("Yes, it conflicts.", "Yes.", 0, 0.5, 0.333333, 0.129099, 0.113622),
    ("blue", "dark blue wool coat", 0, 0.4, 0.049787, 0.015744, 0.008854),
    ("cat cat cat", "cat dog", 0, 0.4, 0.333333, 0.129099, 0.113622),
    ("A", "The", 1, 0, 0, 0, 0),
    ("", "Yes.", 0, 0, 0, 0, 0),
]
PHRASES = st.lists(st.sampled_from(["cat", "cats", "The", "3.5", "dog,", "“x”"])).map(" ".join)


@pytest.mark.parametrize("row", WORKED)
def test_upstreams_worked_values(row):
    scores = answer_scores(*row[:2])

    found = [scores[name] for name in ("em", "f1", "bleu1", "bleu2", "bleu4")]
    assert found == pytest.approx(row[2:], abs=1e-6)


def test_exact_only_trims_and_lowers():
    assert answer_scores(" PETREL\n", "Petrel")["exact"] == 1
    assert answer_scores("Petrel.", "Petrel")["exact"] == 0


@given(PHRASES, PHRASES, st.sampled_from([1, 2, 4]))
def test_bleu_agrees_with_nltk(prediction, reference, order):
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    ours, theirs = normalize(prediction).split(), normalize(reference).split()
    expected = sentence_bleu([theirs], ours, [1 / order] * order, SmoothingFunction().method1)

    assert answer_scores(prediction, reference)[f"bleu{order}"] == pytest.approx(expected)


@given(st.text(), st.text() | st.sampled_from(["D1:IMG_001", "2024-03-05"]))
def test_any_text_scores_between_zero_and_one(prediction, reference):
    assert all(0 <= value <= 1 for value in answer_scores(prediction, reference).values())


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("D2:IMG_003", "D2:IMG_001", 0),
        ("D1:IMG_002, D2:IMG_001", "D1:IMG_001, D2:IMG_002", 0),
        ("It is d2_img_001.", "D2:IMG_001.", 1),
        ("D12:IMG_001", "D2:IMG_001", 0),
        ("D1:IMG_001", "D1:IMG_001, D2:IMG_002", 2 / 3),
        ("2024-03-05", "2024-05-03", 0),
        ("On March 5th, 2024.", "2024-03-05", 1),
        ("5 Mar 2024", "2024-03-05", 1),
        ("2024‑03‑05", "2024-03-05", 1),
        ("2024-03-05 or 2024-03-06", "2024-03-05", 2 / 3),
        ("5 Aprıl 2024", "2024-03-05", 0),
        ("“Not mentioned.”", "Not mentioned.", 1),
        ("3", "3", 1),
    ],
)
def test_corrected_f1_takes_ids_and_dates_whole(prediction, reference, expected):
    assert answer_scores(prediction, reference)["f1_corrected"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("retrieved", "clues", "k", "expected"),
    [
        (["D1:1", "D1:2", "D2:1"], ["D1:2", "D3:4"], 10, [1 / 3, 0.5, 1]),
        (["D1:1", "D1:1", "D1:2"], ["D1:2"], 2, [0, 0, 0]),
        (["D1:2", "D1:2", "D1:3"], ["D1:2"], 3, [0.5, 1, 1]),
        (["D1:1"], [], 10, [0, 0, 0]),
    ],
)
def test_retrieval_cuts_to_k_and_then_drops_repeats(retrieved, clues, k, expected):
    assert list(retrieval_scores(retrieved, clues, k).values()) == pytest.approx(expected)


def test_upstream_keeps_three_levels():
    assert list(map(three_levels, [0, 0.25, 0.5, 0.75, 1])) == [0, 0.5, 0.5, 1, 1]


def test_a_verdict_on_a_conflict_is_the_opening_word():
    texts = ["No.", "Answer: no", "No it does not", "Yes it does", "Not mentioned.", "No idea", ""]

    assert list(map(yes_or_no, texts)) == ["no", "no", "no", "yes", None, None, None]
