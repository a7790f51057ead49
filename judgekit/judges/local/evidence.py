"""Finds the few sentences of the passages, however long, that bear on a claim."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from judgekit.judges.local.language import ENGLISH, with_english_numbers
from judgekit.judges.local.notation import plain_notation
from judgekit.judges.local.overlap import share
from judgekit.judges.local.text import FUNCTION_WORDS, pieces, stem, tidy, words

_SENTENCE_WORDS = 50
_RECORD_WORDS = 16
_CANDIDATES = 200
_KEY_LETTERS = 6
_RETOLD_SHARE = 0.8
_SURROUNDING_WORDS = 35
_SUBJECT_WEIGHT = 0.4
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_CURRENCY_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_SUM_OF_MONEY = re.compile(r"\b(?:amount|price|(?:sub)?total|cost|fee|balance|refund|tax)$")


class Excerpt(NamedTuple):
    text: str
    """The chosen sentences, in their own order."""
    best: str | None
    """The one that has most of the claim, as its passage gives it."""
    is_whole: bool
    """Whether nothing was left out, so that no evidence can have been missed."""


def keys_of(text: str) -> list[str]:
    """The words that carry meaning, cut short so that "scatter" finds "scattering"."""
    meaningful = (word for word in words(plain_notation(text)) if word not in FUNCTION_WORDS)
    return [
        f"{float(word):.12g}" if word[0] in "0123456789" else stem(word)[:_KEY_LETTERS]
        for word in meaningful
    ]


class Evidence:
    def __init__(self, passages: Sequence[str], language: str = ENGLISH) -> None:
        self.language = language
        self._sentences = [sentence for passage in passages for sentence in _sentences(passage)]
        self._tidied = [
            with_english_numbers(" ".join(tidy(sentence).split()), language)
            for sentence in self._sentences
        ]
        self._keys = [_with_pairs(keys_of(sentence)) for sentence in self._tidied]
        self._places: dict[str, list[int]] = defaultdict(list)
        for index, keys in enumerate(self._keys):
            for key in keys:
                self._places[key].append(index)

    def __bool__(self) -> bool:
        return bool(self._places)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def select(
        self, claim: str, budget: int, subject: str = "", *, in_full: bool = False
    ) -> Excerpt:
        """Up to `budget` words, chosen greedily to cover the rarest words of claim and subject.

        Where one sentence has nearly the whole claim, less is needed, and the model is faster.
        `in_full` uses the whole budget even then.
        """
        own = keys_of(claim)
        weights = {key: _SUBJECT_WEIGHT * rarity for key, rarity in self._rarity(keys_of(subject))}
        weights.update(self._rarity(own))
        rarest_first = sorted(weights, key=lambda key: len(self._places[key]))
        found = [index for key in rarest_first for index in self._places[key][:_CANDIDATES]]
        shared = {
            index: [key for key in weights if key in self._keys[index]]
            for index in list(dict.fromkeys(found))[:_CANDIDATES]
        }
        chosen: list[int] = []
        used: Counter[str] = Counter()

        def take(index: int) -> None:
            nonlocal budget
            length = len(self._tidied[index].split())
            if index not in chosen and length <= budget:
                chosen.append(index)
                used.update(shared.get(index, ()))
                budget -= length

        while shared and budget > 3:
            # A word that is covered still counts a little: it may be contradicted elsewhere.
            index = max(shared, key=lambda i: sum(weights[k] / 4 ** used[k] for k in shared[i]))
            take(index)
            del shared[index]
            if chosen == [index]:
                # A sentence depends most on the one before it, which says who "she" is.
                take(max(index - 1, 0))
                is_retold = share(key in self._keys[index] for key in own) >= _RETOLD_SHARE
                if is_retold and not in_full:
                    budget = min(budget, _SURROUNDING_WORDS)
        best = self._closest(chosen, own)
        # What is left goes to the neighbours, and then to the opening.
        for index in [*(i + step for i in chosen for step in (-1, 1, -2)), *range(10)]:
            if 0 <= index < len(self._tidied):
                take(index)
        text = " ".join(self._tidied[index] for index in sorted(chosen))
        return Excerpt(text, best, len(chosen) == len(self._tidied))

    def _closest(self, chosen: list[int], keys: list[str]) -> str | None:
        """The sentence to quote. It has the claim's own words, where others have its subject's."""
        rarities = dict(self._rarity(keys))

        def shared(index: int) -> float:
            return sum(rarity for key, rarity in rarities.items() if key in self._keys[index])

        return self._sentences[max(chosen, key=shared)] if chosen else None

    def _rarity(self, keys: list[str]) -> Iterator[tuple[str, float]]:
        for key in sorted(_with_pairs(keys)):
            if key in self:
                rarity = math.log(1 + len(self._keys) / len(self._places[key]))
                yield key, rarity / 2 if " " in key else rarity


def _with_pairs(keys: list[str]) -> set[str]:
    return {*keys, *map(" ".join, pairwise(keys))}


def _sentences(passage: str) -> list[str]:
    try:
        data = json.loads(passage)
        if isinstance(data, dict | list):
            return list(_in_sentences(data, ""))
    except (ValueError, RecursionError):
        pass
    return _prose(passage)


def _prose(text: str) -> list[str]:
    return [text[start:end] for start, end in pieces(text, _SENTENCE_WORDS)]


def _in_sentences(data: object, subject: str) -> Iterator[str]:
    """JSON as short statements, each of which says what it is about.

    >>> list(_in_sentences({"rooms": [{"name": "Loft", "seaView": False, "beds": 2}]}, ""))
    ['rooms: name: Loft; sea view: no; beds: 2.']
    """
    if isinstance(data, list) and not _is_short(data):
        for item in data:
            yield from _in_sentences(item, subject)
    elif isinstance(data, dict):
        named = {_CAMEL_HUMP.sub(" ", key).lower(): value for key, value in data.items()}
        named = _with_currency(named)
        fields = [f"{key}: {_spoken(value)}" for key, value in named.items() if _is_short(value)]
        # In a list of records, a later statement must still say which record it is from.
        owner = next((f"{named[key]} " for key in ("name", "title", "id") if key in named), "")
        owner = owner if subject and _is_short(owner) else ""
        lead = f"{subject}: " if subject else ""
        line: list[str] = []
        for index, field in enumerate(fields, 1):
            line.append(field)
            if index == len(fields) or len(" ".join(line).split()) >= _RECORD_WORDS:
                yield f"{lead}{'; '.join(line)}."
                lead = f"{owner}{subject}: " if subject else ""
                line = []
        for key, value in named.items():
            if not _is_short(value):
                yield from _in_sentences(value, f"{owner}{key}")
    else:
        yield from _prose(f"{subject}: {_spoken(data)}" if subject else _spoken(data))


def _with_currency(record: dict[str, object]) -> dict[str, object]:
    """The model does not tie a field `currency` to the sums beside it, so each gets its sign.

    >>> _with_currency({"total": 11.5, "items": 2, "currency": "GBP"})
    {'total': '£11.50 (11.5 GBP)', 'items': 2, 'currency': 'GBP'}
    """
    code = str(record.get("currency")).upper()
    if (sign := _CURRENCY_SIGNS.get(code)) is None:
        return record
    signed = dict(record)
    for name, value in record.items():
        if _SUM_OF_MONEY.search(name) and type(value) in (int, float):
            cents = re.sub(r"(\.\d)$", r"\g<1>0", str(value))
            signed[name] = f"{sign}{cents} ({value} {code})"
    return signed


def _is_short(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    is_flat = not any(isinstance(item, dict | list) for item in items)
    return is_flat and len(_spoken(value)) <= 100


def _spoken(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spoken, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value)
