"""Set precision, recall and F1 of the items or pictures that an answer names.

These stand in for the paper's EP and IMP, whose formulas are not published. They are read from
the answer's text by rule, so they cost nothing and do not depend on the judge.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from judgekit.benchmarks.conversational import Overlap

_FOUND = "\0"
_LONGEST = 20_000
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_BULLET = re.compile(r"\s*(?:[-*•–]|\d+[.)])\s+")
_DESCRIPTION = re.compile(r":|\s[-–—]\s")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|。")
_SEPARATOR = re.compile(r"[,;、&和]|\b(?:and|or|as well as|plus|then)\b")
_COMMA = re.compile(r"[,;]|[.!?]\s")
# What opens a remark on the item before it, and never the name of another.
_ASIDE = re.compile(
    r"(?<=[,;])\s*(?:which|that|who|whose|where|when|because|since|although|though|but|especially"
    r"|from|for|with|in|on|at|it|they|(?:your|my|a) favou?rites?)\b[^,;\0]*(?=[,;]|$)"
)
_NUMBER_CHANGES = (
    *(("$", "s"), ("(?<=[hosx])$", "es"), ("y$", "ies")),
    *((r"(?<=\w\w[^s])s$", ""), (r"(?<=\w\w[hosx])es$", ""), ("ies$", "y")),
)
_FILLER = frozenset(
    """about according all also among an are as at based before both by certainly chat
    conversation course during earlier etc far finally first following from had have here in
    included including is it later list listed me mention mentioned much my named note notes of
    okay on order our recall remember respectively said second shared so sure talked that the
    these they third this those throughout to told total ve was we well were what yes you
    your discussed discussion""".split()  # noqa: SIM905
)

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_PLACES = {word: place for place, word in enumerate(_ORDINALS.split(), 1)}
_NOUN = r"(?:image|picture|photo|photograph|img|pic)s?"
_JOIN = r"(?:\s?+(?:,|&|\band\b|\bor\b)\s?+)++"  # Possessive: a model can loop on commas.
_NUMBER = r"#?\d{1,6}\b"
_NUMBERS = rf"{_NUMBER}(?:(?:{_JOIN}|\s?(?:[-–]|to)\s?){_NUMBER})*"
_ORDINAL = rf"\b(?:{'|'.join(_PLACES)}|last|\d{{1,3}}(?:st|nd|rd|th))\b"
_ORDINAL_LIST = rf"{_ORDINAL}(?:{_JOIN}(?:the )?{_ORDINAL}){{0,30}}"
_BY_NUMBER = re.compile(rf"\b{_NOUN}\s?(?:ids?:? |numbers? |no\. ?)?({_NUMBERS})|^({_NUMBERS})\.?$")
_NEW_CLAUSE = re.compile(r"[a-z]*[^s\W] #?\d+, \d+ (?!and |or )[a-z]")  # "In image 2, 3 dogs…"
_BY_PLACE = re.compile(rf"({_ORDINAL_LIST}) (?:{_NOUN}|ones?)\b|^(?:the )?({_ORDINAL_LIST})\.?$")


def item_scores(answer: str, items: Sequence[str]) -> Overlap:
    """A wanted item counts wherever it stands. Any other entry of the answer's list is an extra."""
    text = _normalized(answer)
    right = 0
    wanted = sorted(
        {" ".join(_normalized(item).split()) for item in items}, key=lambda i: (-len(i), i)
    )
    for item in wanted:  # The longest first, so that "apple pie" does not also count as "apple".
        text, found = re.subn(_pattern(item), _FOUND, text)
        right += bool(found)
    entries = {
        tuple(word for word in re.findall(r"\w+", entry) if word not in _FILLER)
        for stretch in _lists(text)
        for entry in _SEPARATOR.split(_ASIDE.sub("", stretch))
        if _FOUND not in entry
    }
    return Overlap.from_counts(right, right + len(entries - {()}), len(wanted))


def image_scores(answer: str, wanted: Sequence[str], pictures: Sequence[str]) -> Overlap:
    """`pictures` are the conversation's ids, in order."""
    return Overlap.of(named_images(answer, pictures), set(wanted))


def named_images(answer: str, pictures: Sequence[str]) -> set[str]:
    """
    >>> sorted(named_images("Images 1 and 9, and the last one. It shows 2 cats.", ["1", "2", "3"]))
    ['1', '3', '9']
    """
    text = " ".join(_normalized(answer).split())
    named = set()
    for picture in sorted(pictures, key=len, reverse=True):
        if not picture.isdecimal():
            name = re.escape(_normalized(picture))
            # An id such as "a" or "cat" is also a word, so it counts only after "image".
            cue = rf"\b{_NOUN} (?:\w+{_JOIN}){{0,30}}" if picture.isalpha() else ""
            if re.search(rf"(?:{cue}|^(?={name}\.?$))(?<!\w){name}(?!\w)", text):
                named.add(picture)
                text = text if cue else re.sub(rf"(?<!\w){name}(?!\w)", _FOUND, text)
    by_number = {int(picture): picture for picture in pictures if re.fullmatch(r"\d{1,6}", picture)}
    by_place = dict(enumerate(pictures, 1))
    for match in _BY_NUMBER.finditer(text):
        numbers = match[1] or match[2]
        if _NEW_CLAUSE.match(text, match.start()):
            numbers = numbers.partition(",")[0]
        for low, high in re.findall(r"(\d+)(?:\s?(?:[-–]|to)\s?#?(\d+))?", numbers):
            last = int(high) if high and 0 < int(high) - int(low) < len(pictures) else int(low)
            named |= {(by_number or by_place).get(n, str(n)) for n in range(int(low), last + 1)}
    for match in _BY_PLACE.finditer(text):
        for word in re.findall(_ORDINAL, match[1] or match[2]):
            place = len(pictures) if word == "last" else _PLACES.get(word) or int(word[:-2])
            named.add(by_place.get(place, word))
    return named


def _normalized(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:_LONGEST]).casefold().replace("’", "'")
    return re.sub(r"\*\*|[`\0]", "", text)


def _pattern(item: str) -> str:
    """The item as whole words, singular or plural, with or without its article."""
    item = re.sub(r"^(?:an?|the) (?=\S)", "", item)
    if _UNSPACED.search(item) or not item:
        return re.escape(item) or "(?!)"
    forms = {item}
    if item[-1].isalpha() and len(item) > 2:
        forms |= {re.sub(ending, other, item) for ending, other in _NUMBER_CHANGES}
    spelt = (r"[\s-]+".join(map(re.escape, re.split(r"(?<=\w)[\s-]+", form))) for form in forms)
    return rf"(?<!\w)(?:{'|'.join(sorted(spelt, key=len, reverse=True))})(?!\w)"


def _lists(text: str) -> list[str]:
    """Where the answer lists things: its bullets, or else the sentences that name an item."""
    lines = list(_without_details(re.sub(r"\([^()\0]*\)", "", text).splitlines()))
    bullets = [line[mark.end() :] for line in lines if (mark := _BULLET.match(line))]
    if bullets:
        parts = [_DESCRIPTION.split(bullet, maxsplit=1) for bullet in bullets]
        named = [next((part for part in pair if _FOUND in part), pair[0]) for pair in parts]
        return _without_asides(named)
    sentences = [sentence for line in lines for sentence in _SENTENCE_END.split(line)]
    bare = [line for line in lines if len(line.split()) <= 3 and line[-1:].isalnum()]
    listing = [re.sub(r"^[^\0]*:", "", sentence) for sentence in sentences if _FOUND in sentence]
    entries = [entry for sentence in listing for entry in sentence.split(";")]
    return [line for line in bare if _FOUND not in line] + _without_asides(entries)


def _without_details(lines: list[str]) -> Iterator[str]:
    """The lines, stripped, less those that are indented under a wanted item and name none."""
    item_at = math.inf
    for line in filter(str.strip, lines):
        indent = len(line) - len(line.lstrip())
        if indent <= item_at or _FOUND in line:
            item_at = indent if _FOUND in line else math.inf
            yield line.strip()


def _without_asides(entries: list[str]) -> list[str]:
    """In a list with one item to an entry, what follows an item's comma is a remark on it."""
    split = [[*_COMMA.split(entry, maxsplit=1), ""] for entry in entries]
    if len(entries) < 2 or any(_FOUND in rest for _, rest, *_ in split):
        return entries
    return [head for head, *_ in split]
