"""The one sentence splitter, which every judge uses."""

import re

Span = tuple[int, int]

_BREAK = re.compile(r"""(?:(?<=[.!?])|(?<=[.!?]["”)]))[^\S\n]+(?=[^a-z\s])|\n|(?<=[。！？।])""")
_TITLES = "Mr|Mrs|Ms|Dr|Prof|Rev|Gen|Sen|Gov|Capt|Lt|Col|Sgt|St|Jr|Sr|Mt|vs"
_ABBREVIATION = re.compile(rf"\b(?:[A-Z]|{_TITLES}|[a-z]\.[a-z])\.\Z")
_BEFORE_A_NUMBER = re.compile(r"\b(?:No|Fig|Vol|approx)\.\Z")
_NUMBER = re.compile(r"(?:\A|(?<=: ))(\d{1,2})\.\Z")
# German writes "the 17th" as "der 17.", and its nouns open with a capital as a sentence does.
_ORDINAL = re.compile(r"\b(?:[AaIi]m|[Vv]om|[Zz]u[mr]|[Dd](?:e[mnrs]|as|ie)|[Ss]eit) \d{1,3}\.\Z")
_ENGLISH_AGE = re.compile(r"\bI am \d+\.\Z")
_DAY = re.compile(r"\b\d\d?\.\Z")
_GERMAN_DATE = re.compile(
    r"(?:J[aä]n(?:uar|ner)|Februar|März|Mai|Ju[nl]i|Oktober|Dezember)\b|Jahrh"
)
_LONGEST_ABBREVIATION = 12


def sentence_spans(text: str) -> list[Span]:
    """Where each sentence starts and ends. A list's number stays with its item.

    >>> text = "Dr. Roy paid $3.50 in St. Louis. 1. Pay. 2. Go."
    >>> [text[start:end] for start, end in sentence_spans(text)]
    ['Dr. Roy paid $3.50 in St. Louis.', '1. Pay.', '2. Go.']
    """
    spans: list[Span] = []
    start = last_item = 0
    for gap in _BREAK.finditer(text):
        if gap[0] not in ("\n", ""):
            ending = text[max(start, gap.start() - _LONGEST_ABBREVIATION) : gap.start()]
            if _is_abbreviation(ending, text[gap.end()]) or _is_ordinal(ending, text, gap.end()):
                continue
            if number := _NUMBER.search(ending):
                item = int(number[1])
                place = gap.start() - len(number[0])
                if _opens_an_item(text, place, item, last_item):
                    last_item = item
                    continue
        spans += _trimmed(text, start, gap.start())
        start = gap.end()
    return spans + _trimmed(text, start, len(text))


def _is_abbreviation(ending: str, following: str) -> bool:
    return bool(
        _ABBREVIATION.search(ending) or (following.isdigit() and _BEFORE_A_NUMBER.search(ending))
    )


def _is_ordinal(ending: str, text: str, following: int) -> bool:
    """
    >>> len(sentence_spans("Er kam am 3. April. Das war Ende 19. Jahrhundert. I am 30. You are 9."))
    4
    """
    if _DAY.search(ending) and _GERMAN_DATE.match(text, following):
        return True
    return bool(_ORDINAL.search(ending)) and not _ENGLISH_AGE.search(ending)


def _opens_an_item(text: str, place: int, item: int, last_item: int) -> bool:
    """Whether a number opens a list's item. Within a line, "2." does so only in a sequence."""
    if place == 0 or text[place - 1] == "\n":
        return True
    if item == 1:
        return " 2. " in text[place : place + 2000]
    return item == last_item + 1


def _trimmed(text: str, start: int, end: int) -> list[Span]:
    sentence = text[start:end]
    if not sentence.strip():
        return []
    return [(end - len(sentence.lstrip()), start + len(sentence.rstrip()))]
