"""LoCoMo's official score of one answer."""

import re
import string
from collections.abc import Sequence
from statistics import fmean

from judgekit.benchmarks.locomo.data import ADVERSARIAL, MULTI_HOP, OPEN_DOMAIN
from judgekit.benchmarks.memories.scores import token_f1

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the|and)\b")
_LETTER = re.compile(r"\W*(?:(?:answer|option)\W+)?([ab])\W*", re.IGNORECASE)
_DECLINING = ("not mentioned", "no information available")


def official_score(prediction: str, reference: str, category: str) -> float:
    """
    >>> official_score("Oslo, hiking", "hikes, Oslo, Lima", "multi-hop")
    0.6666666666666666
    """
    if category == ADVERSARIAL:
        return float(any(words in prediction.lower() for words in _DECLINING))
    if category == MULTI_HOP:
        given = prediction.split(",")
        return fmean(max(_f1(each, part) for each in given) for part in reference.split(","))
    return _f1(prediction, reference.partition(";")[0] if category == OPEN_DOMAIN else reference)


def spelt_out(reply: str, choices: Sequence[str]) -> str:
    """
    >>> spelt_out("**(B)**", ["Oslo", "Lima"]), spelt_out("A dog", ["Oslo", "Lima"])
    ('Lima', 'A dog')
    """
    letter = _LETTER.fullmatch(reply)
    return choices["ab".index(letter[1].lower())] if letter and choices else reply


def _f1(prediction: str, reference: str) -> float:
    return token_f1(_tokens(prediction), _tokens(reference))


def _tokens(text: str) -> list[str]:
    """Punctuation is deleted, where Mem-Gallery puts a space."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
