"""The parsers, on generated input."""

import asyncio
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from judgekit.core.types import Case, Cause
from judgekit.judges.local import LexicalJudge
from judgekit.rubrics import load_rubric

RUBRICS = {name: load_rubric(name) for name in ("semantic", "mmrc", "memgallery", "refusal")}
FRAGMENTS = [
    *("yes", "No,", "or", "and", "not", "maybe", "I don't know", "but", "used to", "now", "the"),
    *("twenty", "one", "hundred", "second", "0", "-7", "1/2", "3.5", "1e9", "$", "%", "km", "pm"),
    *("May", "2020", "31/31/2020", "1990s", "D1:IMG_2", "Oslo", "(", ")", ",", ".", ":", "\n"),
    *("</think>", "Score: 5", "?", "-", "1.", "*", '"', "é", "\ud800"),
]
texts = st.text(max_size=20) | st.lists(st.sampled_from(FRAGMENTS), max_size=9).map(" ".join)
UNITS = ["", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def grade(prediction, reference, rubric="semantic", question=None):
    case = Case(question=question, prediction=prediction, references=(reference,))
    return asyncio.run(LexicalJudge().grade(RUBRICS[rubric], case))


@given(texts, texts.filter(str.strip), texts, st.sampled_from(list(RUBRICS)))
def test_any_text_gets_a_level_of_the_scale_or_is_declined(prediction, reference, question, rubric):
    verdict = grade(prediction, reference, rubric, question)

    if verdict.cause is Cause.UNSUPPORTED:
        assert verdict.value is None
        return
    assert (verdict.value, verdict.label) in RUBRICS[rubric].scale.levels
    assert verdict.reason
    assert 0 <= verdict.confidence <= 1


@given(texts.filter(str.strip), texts)
def test_the_reference_itself_gets_full_marks(reference, question):
    assert grade(reference, reference, "mmrc", question).value == 5


@given(st.integers(-(10**7), 10**7), st.integers(-2, 2))
def test_whole_numbers_match_only_themselves(number, offset):
    assert grade(f"It came to {number + offset:,}.", str(number)).value == (offset == 0)


@given(st.integers(1, 9), st.integers(2, 9), st.integers(1, 9))
def test_numbers_in_words_match_their_digits(hundreds, tens, units):
    words = f"{UNITS[hundreds]} hundred and {TENS[tens - 2]}-{UNITS[units]}"

    assert grade(words, f"{hundreds}{tens}{units}").value == 1
    assert grade(words, f"{hundreds}{tens}{units - 1}").value == 0


dates = st.dates(date(1900, 1, 1), date(2099, 12, 31))
layouts = st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%m/%d/%Y", "%d.%m.%Y"])


@given(dates, dates, layouts, layouts)
def test_dates_match_by_the_day_they_name(day, other, layout, other_layout):
    assert grade(day.strftime(other_layout), day.strftime(layout)).value == 1
    assert grade(other.strftime(other_layout), day.strftime(layout)).value == (day == other)
