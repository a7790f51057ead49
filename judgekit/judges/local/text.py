"""Text as words and sentences, in a form where spelling conventions no longer differ."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from judgekit.core.types.sentences import Span, sentence_spans


def word_list(words: str) -> list[str]:
    return words.split()


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def any_of(*patterns: str) -> re.Pattern[str]:
    """Matches any of the patterns at the start of a word, in either case."""
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


FUNCTION_WORDS = word_set("""
    a an the of in on at to for from by with as into onto about and or but if than then so that
    this these those it its is are was were be been being am do does did has have had will would
    can could shall should might must i me my you your he him his she her we our they them
    their there what which who whom whose when where why how also just very some any
    s t d ll re ve m
""")
NEGATION = re.compile(
    r"\b(?:not(?! only)|no(?!\.? ?\d)|never|none|neither|nor|cannot|without|nobody|nothing)\b"
    r"|n't\b",
    re.IGNORECASE,
)
SIGN = re.compile(r"[<>≤≥=+^√]|(?<= )-(?= \w)")
_TYPOGRAPHY = str.maketrans("‘’“”−‐‑–⁄", "''\"\"----/", "*`\u200b\ufeff")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})
_FOOTNOTE = re.compile(r"\[\^?\d{1,2}\^?\]|(?<=[^\W\d]{3})[⁰¹²³⁴-⁹]+")
_GROUP = r"\{([^{}]{1,80})\}"
_LATEX = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\$\$?([^$\n]{0,200}[\\^][^$\n]{0,200})\$\$?|\$([-\d.,/]{1,20}|[A-Za-z])\$", r"\1\2"),
        (r"\{,\}", ","),
        (r"\^\{?\\circ\}?", "°"),
        (rf"\\(?:text\w*|math\w+|operatorname){_GROUP}", r"\1"),
        (rf"\\sqrt ?{_GROUP}", r"√\1"),
        (r" ?(?:\\times|\\cdot|×|x) ?10\^\{?([-+]?\d\d?)\}?", r"e\1"),
        (rf"\^{_GROUP}", r"^\1"),
        (r"(?<=\d)(?=\\[dt]?frac)", " "),
        (rf"\\[dt]?frac ?(?:{_GROUP}|(\d)) ?(?:{_GROUP}|(\d))", r"\1\2/\3\4"),
        (rf"\\(?:boxed|fbox){_GROUP}", r"\nFinal answer: \1\n"),
        (r"\\(?:left|right|displaystyle)\b|\\[\[\]()!]|\\(?=[$%])|(?<=\d)\\,(?=\d)", ""),
        (r"\\[,; ]", " "),
        (r"\\pi\b", "π"),
    ]
]
# A run with no spaces, as in Chinese or a URL, counts as several words.
_TOKEN = re.compile(r"\S{1,24}")
# Python does not count the vowel signs of Devanagari as letters.
_WORD = re.compile(r"\d+(?:\.\d+)?|(?:[^\W\d_]|[\u0900-\u0963])+(?:(?<!\w\w)(?:\+\+|#))?")
# Endings that make another word, as "printer" from "print", are left on.
_INFLECTION = re.compile(r"(?<=\w{3})(?:ings?|ed|ly|(?<![sui])s)$")
_IRREGULAR = dict(
    pair.split(":")
    for pair in word_set("""
        children:child men:man women:woman mice:mouse feet:foot teeth:tooth went:go bought:buy
        mom:mother mum:mother dad:father usa:us saint:st mount:mt doctor:dr television:tv grey:gray
    """)
)


def tidy(text: str) -> str:
    r"""The text without markup, LaTeX, footnote marks, odd spaces or mis-decoded UTF-8.

    >>> tidy(r"**About** $\frac{3}{4}$ [1]")
    'About 3/4'
    """
    with suppress(UnicodeError):
        text = text.encode("cp1252").decode()
    text = text.encode(errors="replace").decode()
    if any(mark in text for mark in "\\$^{"):
        for pattern, plain in _LATEX:
            text = pattern.sub(plain, text)
    text = re.sub(r"(?<=\d)(?=[¼½¾⅓⅔])", " ", _FOOTNOTE.sub("", text))
    # Other stars are emphasis, and removing this one would make 23 of 2*3.
    text = re.sub(r"(?<=\d)\*(?=\d)", " × ", text)
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(filter(None, lines))


def fold(text: str) -> str:
    """Lower case with no accents.

    >>> fold("Røntgen Café")
    'rontgen cafe'
    """
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def words(text: str) -> list[str]:
    """Words and numbers in order. Dotted initials join up, so that "U.S." is "us"."""
    joined = re.sub(
        r"\b(?:[a-z]\. ?)+[a-z]\b\.?", lambda m: re.sub("[. ]", "", m[0]) + " ", fold(text)
    )
    return _WORD.findall(joined)


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A crude root, good only for telling whether two words are forms of one.

    >>> stem("berries") == stem("berry"), stem("baking") == stem("bakes")
    (True, True)
    """
    root = _INFLECTION.sub("", _IRREGULAR.get(word, word))
    if len(root) <= 3 or not root.isalpha():
        return root
    return re.sub(r"(.)\1$", r"\1", root.removesuffix("e")).replace("y", "i")


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def pieces(text: str, longest: int) -> list[Span]:
    """Where each sentence is. One of more than `longest` words is cut into equal pieces.

    >>> pieces("Dr. Roy left. It rained all of that day.", 4)
    [(0, 13), (14, 27), (28, 40)]
    """
    spans = []
    for start, end in sentence_spans(text):
        tokens = [token.span() for token in _TOKEN.finditer(text, start, end)]
        count = math.ceil(len(tokens) / longest)
        for index in range(count):
            piece = tokens[index * len(tokens) // count : (index + 1) * len(tokens) // count]
            spans.append((piece[0][0], piece[-1][1]))
    return spans


def first_words(text: str, count: int) -> str:
    return " ".join(text.split()[:count])


def quote(text: str, width: int = 70) -> str:
    """A phrase as it is shown in a reason."""
    line = " ".join(text.split()).strip(" .,;:")
    return f'"{line}"' if len(line) <= width else f'"{line[: width - 1]}…"'
