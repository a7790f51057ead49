"""The board, dealt from a seed as the benchmark's authors deal it, and the flipping of cards."""

import random
from string import ascii_lowercase, ascii_uppercase, digits

DOWN, GONE = "*", " "
MAX_SIDE = 26
_SYMBOLS = digits + ascii_uppercase + ascii_lowercase

Cards = tuple[str, ...]
"""Row by row, what lies at each place: a face, `DOWN` or `GONE`."""


def symbols(count: int) -> list[str]:
    return list(_SYMBOLS[:count]) if count <= len(_SYMBOLS) else [str(n) for n in range(count)]


def deal(rows: int, columns: int, seed: int, faces: int | None = None) -> Cards:
    """
    >>> "".join(deal(2, 4, seed=0))
    '20210133'
    """
    pairs = rows * columns // 2
    names = symbols(faces or pairs)
    cards = [names[pair % len(names)] for pair in range(pairs) for _ in range(2)]
    random.Random(seed).shuffle(cards)
    return tuple(cards)


class Board:
    def __init__(self, rows: int, columns: int, seed: int, faces: int | None = None) -> None:
        self.rows, self.columns = rows, columns
        self.faces = deal(rows, columns, seed, faces)
        self.pairs = self.pairs_left = len(self.faces) // 2
        self.symbols = symbols(faces or self.pairs)
        self.up: list[int] = []
        self.cards = [DOWN] * len(self.faces)
        self.seen = [DOWN] * len(self.faces)
        """The memory aid: the board as if no card were ever turned back."""

    def name(self, place: int) -> str:
        row, column = divmod(place, self.columns)
        return ascii_lowercase[row] + ascii_uppercase[column]

    def flip(self, place: int) -> None:
        self.up.append(place)
        self.cards[place] = self.seen[place] = self.faces[place]

    def settle(self) -> bool:
        """End the round: remove the cards that are up if they match, or else turn them back."""
        matched = len(self.up) == 2 and self.faces[self.up[0]] == self.faces[self.up[1]]
        for place in self.up:
            self.cards[place] = GONE if matched else DOWN
            self.seen[place] = GONE if matched else self.faces[place]
        self.pairs_left -= matched
        self.up = []
        return matched
