"""Searching rows for whole words. `search.js` has the same rules, for saved pages."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from judgekit.datasets import as_text, nested_in_cell
from judgekit.stats.resampling import Mask

# Scripts that are written without spaces have no whole words, so their letters are left out.
_LETTER = r"[^\W_\u0e00-\u1dff\u2000-\U0010ffff]"
_WORD = re.compile(f"{_LETTER}+")
_ASCII_GAPS = {code: chr(code) if chr(code).isalnum() else " " for code in range(128)}
# A row shows what these keys of a chat message hold, and never the keys themselves.
_CHAT_KEYS = {"role", "content", "text", "name", "arguments", "function", "tool_calls"}
_UNSHOWN_KEYS = {"type", "tool_call_id", "image_url"}


class SearchTerm:
    """A word or a quoted phrase. With a star at its end, its last word may go on."""

    def __init__(self, typed: str) -> None:
        text = typed.lower()
        is_open = len(text) > 1 and text.endswith("*")
        if is_open:
            text = text[:-1]
        self.words: list[str] = _WORD.findall(text)
        """The whole words that a text must have, if it is to match."""
        self.is_one_word = self.words == [text]
        self.start = ""
        """How its last word starts, if that may go on."""
        first, *rest = map(re.escape, text.split())
        # With the word first, the search skips ahead to it, which is many times quicker.
        pattern = first
        if _WORD.match(text):
            pattern += f"(?<!{_LETTER}{first})"
        for part in rest:
            pattern += rf"\s+{part}"
        if _WORD.match(text[-1]) and is_open:
            self.start = self.words.pop()
        elif _WORD.match(text[-1]):
            pattern += f"(?!{_LETTER})"
        self._pattern = re.compile(pattern)

    def found_in(self, texts: Sequence[str], candidates: Mask, *, lower: bool = True) -> Mask:
        """Which of the candidates hold it. Without `lower`, the texts are in lower case already."""
        search = self._pattern.search
        rows = np.flatnonzero(candidates).tolist()
        found = np.zeros(len(candidates), bool)
        if lower:
            found[[row for row in rows if texts[row] and search(texts[row].lower())]] = True
        else:
            found[[row for row in rows if search(texts[row])]] = True
        return found


def search_terms(query: str) -> list[SearchTerm]:
    """The words and the quoted phrases of a search.

    >>> [term.words for term in search_terms('Cat "sat on" mat*')]
    [['cat'], ['sat', 'on'], []]
    """
    typed = (term.strip('"').strip() for term in re.findall(r'"[^"]+"|[^\s"]+', query))
    return [SearchTerm(term) for term in typed if term]


class WordIndex:
    """Texts, and which of them hold each word, so that a search need not read them all."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        # Python appends to an array of unsigned numbers much faster than to one of signed ones.
        self._places: dict[str, array[int]] = defaultdict(partial(array, "I"))

    def add(self, text: str) -> None:
        place, text = len(self._texts), text.lower()
        self._texts.append(text)
        # The same words either way, but splitting is several times quicker.
        words = text.translate(_ASCII_GAPS).split() if text.isascii() else _WORD.findall(text)
        places = self._places
        for word in set(words):
            places[word].append(place)

    def holding(self, term: SearchTerm) -> Mask:
        """Which texts hold the term."""
        found = np.ones(len(self._texts), bool)
        for word in term.words:
            found &= self._with_any([word])
        if term.start:
            found &= self._with_any([word for word in self._places if word.startswith(term.start)])
        if term.is_one_word:
            return found
        return term.found_in(self._texts, found, lower=False)

    def _with_any(self, words: Sequence[str]) -> Mask:
        places = array("I")
        for word in words:
            places.extend(self._places.get(word, ()))
        found = np.zeros(len(self._texts), bool)
        found[np.array(places, np.intp)] = True
        return found


def texts_in(cell: object) -> Iterator[str]:
    r"""The texts in a cell, however deep, without the escapes and the punctuation of JSON.

    >>> list(texts_in([{"role": "tool", "content": '{"note": "Late\\nagain"}'}]))
    ['tool', 'note', 'Late\nagain']
    """
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        cell = nested_in_cell(cell) or cell
    if isinstance(cell, dict):
        for key, value in cell.items():
            if key in _UNSHOWN_KEYS and not _CHAT_KEYS.isdisjoint(cell):
                continue
            if key not in _CHAT_KEYS:
                yield str(key)
            yield from texts_in(value)
    elif isinstance(cell, list | tuple):
        for item in cell:
            yield from texts_in(item)
    elif (text := as_text(cell)) and not text.startswith("data:image/"):
        yield text
