"""A board as text, as a picture of that text, or as cards on a table."""

import random
from functools import cache, cached_property
from string import ascii_lowercase, ascii_uppercase

from PIL import Image as Pillow
from PIL import ImageDraw

from judgekit.benchmarks.rng.drawing import BOLD, MONO, Canvas, font, jpeg, lettering
from judgekit.benchmarks.rng.pairs.faces import CARD, face, face_count
from judgekit.benchmarks.rng.pairs.rules import DOWN, GONE, Board, Cards

_QUALITY = 85
_MARGIN, _PITCH = 28, CARD + 4
_TABLE = (50, 120, 50)
_TYPE_SIZE, _TYPE_WIDTH, _LINE, _PADDING = 36, 21.67, 44, 40


def board_text(board: Board, cards: Cards) -> str:
    width = len(board.symbols[-1])

    def cells(contents: Cards | str) -> str:
        return "".join(f"[{content:>{width}}]" for content in contents)

    rows = (cards[start : start + board.columns] for start in range(0, len(cards), board.columns))
    lines = (f"{letter} {cells(row)}" for letter, row in zip(ascii_lowercase, rows, strict=False))
    return "\n".join([f"  {cells(ascii_uppercase[: board.columns])}", *lines])


class Painter:
    """Draws one board in one theme."""

    def __init__(self, board: Board, theme: str, seed: int, side: int | None = None) -> None:
        self._board, self._theme, self._side = board, theme, side
        self._numbers: dict[str, int] = {}
        if count := face_count(theme):
            drawn = random.Random(seed).sample(range(count), len(board.symbols))
            self._numbers = dict(zip(board.symbols, drawn, strict=True))

    def draw(self, cards: Cards) -> bytes:
        if self._theme == "ascii":
            return jpeg(_typeset(board_text(self._board, cards)), _QUALITY, self._side)
        canvas = self._face_down.copy()
        for place, card in enumerate(cards):
            if card != DOWN:
                tile = _gap() if card == GONE else face(self._theme, self._numbers[card])
                canvas.paste(tile, self._corner(place))
        return jpeg(canvas, _QUALITY, self._side)

    def _corner(self, place: int) -> tuple[int, int]:
        row, column = divmod(place, self._board.columns)
        return _MARGIN + _PITCH * column, _MARGIN + _PITCH * row

    @cached_property
    def _face_down(self) -> Canvas:
        rows, columns = self._board.rows, self._board.columns
        canvas = Pillow.new("RGB", (_MARGIN + _PITCH * columns, _MARGIN + _PITCH * rows), _TABLE)
        draw, letters = ImageDraw.Draw(canvas), font(BOLD, 21)
        for index in range(max(rows, columns)):
            middle = _MARGIN + _PITCH * index + CARD // 2
            draw.text((middle, 14), ascii_uppercase[index], "white", letters, "mm")
            draw.text((14, middle), ascii_lowercase[index], "white", letters, "mm")
        for place in range(rows * columns):
            canvas.paste(_back(), self._corner(place))
        return canvas


@cache
def _back() -> Canvas:
    card = Pillow.new("RGB", (CARD, CARD), (44, 72, 150))
    draw = ImageDraw.Draw(card)
    for row in range(4):
        for column in range(row % 2, 4, 2):
            draw.rectangle((16 * column, 16 * row, 16 * column + 15, 16 * row + 15), (54, 84, 164))
    draw.rectangle((0, 0, CARD - 1, CARD - 1), outline=(150, 170, 215), width=2)
    return card


@cache
def _gap() -> Canvas:
    card = Pillow.new("RGB", (CARD, CARD), (240, 243, 240))
    draw = ImageDraw.Draw(card)
    for start in range(4, CARD - 4, 12):
        for edge in (4, CARD - 6):
            draw.rectangle((start, edge, start + 7, edge + 1), (175, 182, 175))
            draw.rectangle((edge, start, edge + 1, start + 7), (175, 182, 175))
    return card


def _typeset(text: str) -> Canvas:
    lines = text.split("\n")
    size = (int(len(lines[0]) * _TYPE_WIDTH) + 2 * _PADDING, len(lines) * _LINE + 2 * _PADDING)
    canvas = Pillow.new("L", size, 255)
    for row, line in enumerate(lines):
        for column, letter in enumerate(line):
            corner = (_PADDING + round(column * _TYPE_WIDTH), _PADDING + row * _LINE)
            canvas.paste(0, corner, lettering(letter, MONO, _TYPE_SIZE))
    return canvas.convert("RGB")
