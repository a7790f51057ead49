"""Grouping texts by their embeddings, and saying what each group is about."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgekit.models.sentence_vectors import SentenceVectors
from judgekit.stats.intervals import Codes, Floats

_TEXT_READ = 300
_STARTS, _ROUNDS = 4, 30
_WORDS_IN_A_NAME = 3
_FILLERS = frozenset(
    {"that", "this", "were", "with", "from", "have", "does", "what", "which", "there", "about"}
)


class TextCluster(NamedTuple):
    name: str
    """The words that set it apart."""
    members: Codes
    """The places of its texts, the most typical first."""


def clusters_of(texts: Sequence[str], most: int, seed: int) -> list[TextCluster]:
    """The largest first. From two clusters up to `most`, the clearest number is taken."""
    # An instruction that opens every text would take up all that is read of it.
    opening = os.path.commonprefix(list(texts))  # noqa: RUF071 (these are no paths)
    if len(opening) > _TEXT_READ // 3:
        texts = [text[len(opening) :] for text in texts]
    distinct = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    model = SentenceVectors(user="Grouping by meaning", instead="--no-embeddings")
    vectors = np.array([model.of(text[:_TEXT_READ]) for text in distinct])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors[[distinct[text] for text in texts]]
    rng = np.random.default_rng(seed)
    counts = range(2, max(most, 2) + 1)
    tried = [_k_means(vectors, min(count, len(distinct)), rng) for count in counts]
    centres = max(tried, key=lambda each: _clarity(vectors, each))
    nearness = vectors @ centres.T
    labels, words = nearness.argmax(axis=1), [_words(text) for text in texts]
    everywhere = Counter(word for own in words for word in own)
    found: dict[str, TextCluster] = {}
    for label, _ in Counter(labels.tolist()).most_common():
        members = np.flatnonzero(labels == label)
        name = _name([words[place] for place in members], everywhere, len(texts))
        if not name or name in found:
            name = f"{name} (group {len(found) + 1})".strip()
        order = np.argsort(-nearness[members, label], kind="stable")
        found[name] = TextCluster(name, members[order])
    return list(found.values())


def _k_means(vectors: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The centres of spherical k-means, from the best of a few k-means++ starts."""
    results = []
    for _ in range(_STARTS):
        centres = vectors[[rng.integers(len(vectors))]]
        while len(centres) < count:
            distances = np.maximum(1 - (vectors @ centres.T).max(axis=1), 1e-12)
            chosen = rng.choice(len(vectors), p=distances / distances.sum())
            centres = np.vstack([centres, vectors[chosen]])
        for _ in range(_ROUNDS):
            labels = (vectors @ centres.T).argmax(axis=1)
            sums = (labels == np.unique(labels)[:, None]) @ vectors
            centres = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        results.append(centres)
    best: Floats = max(results, key=lambda each: (vectors @ each.T).max(axis=1).sum())
    return best


def _clarity(vectors: Floats, centres: Floats) -> float:
    """The simplified silhouette: how much nearer texts are to their centre than to the next."""
    if len(centres) < 2:
        return 0.0
    nearest, second = np.sort(1 - vectors @ centres.T, axis=1)[:, :2].T
    return float(np.mean(1 - nearest / np.maximum(second, 1e-12)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text[:_TEXT_READ].casefold())) - _FILLERS


def _name(members: Sequence[set[str]], everywhere: Counter[str], total: int) -> str:
    own = Counter(word for words in members for word in words)

    def distinctness(word: str) -> float:
        inside = own[word] / len(members)
        return float(inside * np.log(inside / (everywhere[word] / total)))

    ranked = sorted(sorted(own), key=distinctness, reverse=True)
    return ", ".join(ranked[:_WORDS_IN_A_NAME])
