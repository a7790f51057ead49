"""Which language a text is in, and its numbers as English writes them."""

import re
import threading
import unicodedata
from functools import cache
from typing import Any

from judgekit.judges.local.notation import MONTHS
from judgekit.judges.local.text import word_set

ENGLISH = "en"

_SAMPLE_CHARACTERS = 2000
# Short texts in English, Spanish and French are often taken for these rare relatives of theirs.
_LOOKALIKES = word_set("an bcl ext gcf gcr gl gug la lb lij oc pcm vec vo wa zxx")
_ONLY_ENGLISH = word_set("""
    the and were it that this with from what which who when where how why you not does did they
    she his your
""")
_WORD = re.compile(r"[^\W\d_]{2,}")
_PLAINLY_ENGLISH = 0.1
_SENTENCE_WORDS = 3
_NOT_ENGLISH = 0.01
_LEANING = 0.1
_DECIMAL_COMMA = ("de", "es", "fr")
NUMBERS_KNOWN = (*_DECIMAL_COMMA, "hi")
"""The other languages whose way of writing numbers is known here."""
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[. \u00a0\u202f]\d{3})+(?!\d|\.\d)")
_GROUPED_IN_LAKHS = re.compile(r"(?<![\d.,])\d\d?(?:,\d\d)+,\d{3}(?!\d)")
_DECIMAL = re.compile(r"(?<![\d.,])(\d+),(\d+)(?!,?\d)")
_DAY_FIRST = re.compile(r"(?<![\d./-])([0-3]?\d)([./-])(0?[1-9]|1[0-2])\2(\d{4})(?!\d)")
_MAY_BE_CONTINENTAL = re.compile(r"\d\.\d{3}(?!\d)|\d,\d\d?(?!\d)")
# A short text in this script is often given to a relative of Hindi.
_HINDI_AS_LIKELY = 0.4
_loading = threading.Lock()


def language_of(text: str, least_chance: float) -> str:
    """The text's ISO 639 code. A text that is too short to tell counts as English."""
    text = text[:_SAMPLE_CHARACTERS].encode(errors="replace").decode()
    words = _WORD.findall(text.lower())
    in_latin = is_latin("".join(words))
    # Most rows stop here, which saves the half second that the identifier takes to load.
    if in_latin and (is_plainly_english(text) or len(set(words)) < 2):
        return ENGLISH
    with _loading:
        identifier = _identifier()
    chances: dict[str, float] = dict(identifier.rank(text))
    language = max(chances, key=chances.__getitem__)
    if not in_latin and chances["hi"] >= _HINDI_AS_LIKELY * chances[language]:
        return "hi"
    if not in_latin or chances[language] >= least_chance:
        return language
    # Read as English, "1.500" would be a thousand times too small, so a lean is enough.
    leans = language in _DECIMAL_COMMA and chances[ENGLISH] < _LEANING * chances[language]
    if leans and _MAY_BE_CONTINENTAL.search(text):
        return language
    # A sentence may be shared among related languages, and still be surely not English.
    common_words = {word for word in _WORD.findall(text) if word.islower()}
    if len(common_words) >= _SENTENCE_WORDS and chances[ENGLISH] < _NOT_ENGLISH * chances[language]:
        return language
    return ENGLISH


def is_plainly_english(text: str) -> bool:
    words = _WORD.findall(text.lower())
    return sum(word in _ONLY_ENGLISH for word in words) > _PLAINLY_ENGLISH * len(words)


def is_latin(text: str) -> bool:
    """Whether at least half of it is ASCII or Latin letters."""
    known = sum(each.isascii() or unicodedata.name(each, "").startswith("LATIN") for each in text)
    return 2 * known >= len(text)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([code for code in identifier.labels if code not in _LOOKALIKES])
    return identifier


def with_english_numbers(text: str, language: str) -> str:
    """The text with Western digits, a decimal point, nothing between thousands, and named months.

    >>> with_english_numbers("1.500 Euro oder 1,5 Euro", "de")
    '1500 Euro oder 1.5 Euro'
    >>> with_english_numbers("१,५०,००० रुपये", "hi")
    '150000 रुपये'
    >>> with_english_numbers("02/06/2025", "fr")
    '2 June 2025'
    """
    if language not in NUMBERS_KNOWN:
        return text
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = _DAY_FIRST.sub(_with_named_month, text)
    if language not in _DECIMAL_COMMA:
        return _GROUPED_IN_LAKHS.sub(_digits, text)
    return _DECIMAL.sub(r"\1.\2", _GROUPED.sub(_digits, text))


def _digits(number: re.Match[str]) -> str:
    return re.sub(r"\D", "", number[0])


def _with_named_month(date: re.Match[str]) -> str:
    return f"{int(date[1])} {MONTHS[int(date[3]) - 1].title()} {date[4]}"
