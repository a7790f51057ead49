"""The card themes. A face depends on its theme and its number alone."""

import colorsys
import math
import random
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from judgekit.benchmarks.rng.drawing import BOLD, Canvas, Colour, font

Outline = list[tuple[float, float]]
"""A polygon within the square from -1 to 1, with y pointing down."""

CARD_SIZE = 64
_SIDE = 2 * CARD_SIZE  # Drawn large and then reduced, for smooth edges.
_PAPER, _INK = (250, 248, 242), (25, 25, 30)
_BRIGHT: list[Colour] = [
    (225, 25, 30),
    (20, 70, 225),
    (20, 160, 50),
    (255, 135, 0),
    (125, 30, 175),
    (0, 195, 215),
    (255, 105, 195),
    (115, 70, 25),
    (225, 205, 0),
    _INK,
]
_MUTED: list[Colour] = [
    (95, 120, 170),
    (105, 150, 110),
    (175, 110, 110),
    (185, 165, 105),
    (85, 85, 95),
]


def _star(points: int, inner: float = 1) -> Outline:
    turns = [math.pi * step / points for step in range(2 * points)]
    radii = [1, inner * math.cos(math.pi / points)] * points
    return [(r * math.sin(t), -r * math.cos(t)) for r, t in zip(radii, turns, strict=True)]


def _arc(radius: float, start: int, end: int, x: float = 0, y: float = 0) -> Outline:
    turns = (math.radians(start + (end - start) * step / 40) for step in range(41))
    return [(x + radius * math.cos(turn), y + radius * math.sin(turn)) for turn in turns]


def _points(*numbers: float) -> Outline:
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _turned(outline: Outline, degrees: float) -> Outline:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [(x * cos - y * sin, x * sin + y * cos) for x, y in outline]


_ARM = _points(-0.3, -0.3, -0.3, -1, 0.3, -1)
_PLUS = [point for quarter in range(4) for point in _turned(_ARM, 90 * quarter)]
_ARROW = _points(-1, -0.3, 0.1, -0.3, 0.1, -0.85, 1, 0, 0.1, 0.85, 0.1, 0.3, -1, 0.3)
_SQUARE = _points(-0.8, -0.8, 0.8, -0.8, 0.8, 0.8, -0.8, 0.8, -0.8, -0.8)

_SHAPES: dict[str, Outline] = {
    "disc": _arc(0.92, 0, 360),
    "square": _SQUARE,
    "triangle": _points(0, -0.9, 0.95, 0.8, -0.95, 0.8),
    "star": _star(5, 0.5),
    "plus": _PLUS,
    "ring": _arc(0.95, 0, 360) + _arc(0.55, 360, 0),
    "diamond": _points(0, -1, 0.65, 0, 0, 1, -0.65, 0),
    "arrow": _ARROW,
    "crescent": _arc(0.95, 55, 305, 0.15) + _arc(0.78, 272, 88, 0.67),
    "hourglass": _points(-0.8, -0.9, 0.8, -0.9, 0.1, 0, 0.8, 0.9, -0.8, 0.9, -0.1, 0),
    "saltire": _turned(_PLUS, 45),
    "frame": _SQUARE + [(0.55 * x, 0.55 * y) for x, y in _SQUARE[::-1]],
    "heart": [*_arc(0.48, 140, 360, -0.48, -0.4), *_arc(0.48, 180, 400, 0.48, -0.4), (0, 0.95)],
    "dome": _arc(1, 180, 360, 0, 0.45),
    "bolt": _points(0.5, -1, 0.15, -0.2, 0.75, -0.2, -0.5, 1, -0.15, 0.2, -0.75, 0.2),
    "tee": _points(-0.9, -0.9, 0.9, -0.9, 0.9, -0.4, 0.25, -0.4)
    + _points(0.25, 0.9, -0.25, 0.9, -0.25, -0.4, -0.9, -0.4),
    "corner": _points(-0.8, -0.9, -0.2, -0.9, -0.2, 0.3, 0.8, 0.3, 0.8, 0.9, -0.8, 0.9),
    "chevron": _points(-0.95, -0.8, 0, 0, 0.95, -0.8, 0.95, 0, 0, 0.85, -0.95, 0),
    "bar": _points(-1, -0.3, 1, -0.3, 1, 0.3, -1, 0.3),
    "sun": _star(10, 0.55),
}


_OUTLINES = list(_SHAPES.values())
_Y, _X = (np.mgrid[:_SIDE, :_SIDE] + 0.5) / _SIDE
_PATTERNS: list[NDArray[np.bool_]] = [
    _Y * 4 % 1 < 0.5,
    _X * 4 % 1 < 0.5,
    (_X + _Y) * 3 % 1 < 0.5,
    (_X - _Y) * 3 % 1 < 0.5,
    (_X * 2 % 1 < 0.5) ^ (_Y * 2 % 1 < 0.5),
    (abs(_X * 3 % 1 - 0.5) < 0.13) | (abs(_Y * 3 % 1 - 0.5) < 0.13),
    np.hypot(_X * 3 % 1 - 0.5, _Y * 3 % 1 - 0.5) < 0.33,
    np.hypot(_X - 0.5, _Y - 0.5) * 4 % 1 < 0.5,
    (_Y + abs(_X * 2 % 1 - 0.5) / 2) * 3 % 1 < 0.5,
    np.arctan2(_Y - 0.5, _X - 0.5) * 3 / np.pi % 1 < 0.5,
]


@lru_cache(maxsize=1024)
def face(theme: str, number: int) -> Canvas:
    # Python's generator, unlike numpy's, gives the same numbers in every release.
    drawn = _THEMES[theme][1](number, random.Random(f"{theme} {number}"))
    card = drawn.resize((CARD_SIZE, CARD_SIZE), Pillow.Resampling.BOX)
    # Without a pale edge, a green face runs into the table.
    ImageDraw.Draw(card).rectangle((0, 0, CARD_SIZE - 1, CARD_SIZE - 1), outline=_PAPER, width=2)
    return card


def face_count(theme: str) -> int | None:
    """None for a view that shows symbols, of which there are always enough."""
    return _THEMES[theme][0] if theme in _THEMES else None


def _blank(colour: Colour = _PAPER) -> tuple[Canvas, ImageDraw.ImageDraw]:
    canvas = Pillow.new("RGB", (_SIDE, _SIDE), colour)
    return canvas, ImageDraw.Draw(canvas)


def _placed(outline: Outline, x: float = 0.5, y: float = 0.5, radius: float = 0.4) -> Outline:
    return [((x + radius * dx) * _SIDE, (y + radius * dy) * _SIDE) for dx, dy in outline]


def _hue(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb(hue % 1, saturation, value))
    return red, green, blue


def _any_colour(rng: random.Random) -> Colour:
    return _hue(rng.random(), rng.uniform(0.35, 1), rng.uniform(0.4, 1))


def _field(rng: random.Random, cells: int) -> NDArray[np.float64]:
    """Smooth noise between 0 and 1, with features of 1/cells of the card."""
    coarse = np.array([[rng.random() for _ in range(cells)] for _ in range(cells)], np.float32)
    smooth = Pillow.fromarray(coarse).resize((_SIDE, _SIDE), Pillow.Resampling.BICUBIC)
    return np.asarray(smooth, np.float64)


def _tinted(shares: NDArray[np.float64] | NDArray[np.bool_], low: Colour, high: Colour) -> Canvas:
    return ImageOps.colorize(Pillow.fromarray((shares * 255).astype(np.uint8)), low, high)


def _noise(number: int, rng: random.Random) -> Canvas:
    hue = number * 0.382
    mosaic = Pillow.new("RGB", (4, 4))
    for x, y in np.ndindex(4, 4):
        centre = number % 3 > 0 and 0 < x < 3 and 0 < y < 3
        shade = hue + 0.5 * centre + rng.uniform(-0.16, 0.16)
        mosaic.putpixel((x, y), _hue(shade, rng.uniform(0.3, 1), rng.uniform(0.25, 1)))
    return mosaic.resize((_SIDE, _SIDE), Pillow.Resampling.NEAREST)


def _textures(number: int, _: random.Random) -> Canvas:
    return _tinted(_PATTERNS[number % 10], _PAPER, _BRIGHT[number // 10])


def _abstract(number: int, _: random.Random) -> Canvas:
    canvas, draw = _blank()
    draw.polygon(_placed(_OUTLINES[number % 10]), _BRIGHT[number // 10])
    return canvas


def _similar_colors(number: int, _: random.Random) -> Canvas:
    canvas, draw = _blank((226, 226, 222))
    draw.polygon(_placed(_OUTLINES[number % 20]), _MUTED[number // 20])
    return canvas


def _composite(number: int, rng: random.Random) -> Canvas:
    canvas, draw = _blank()
    spots = rng.choice(
        [
            [(0.3, 0.3), (0.72, 0.72)],
            [(0.7, 0.3), (0.28, 0.72)],
            [(0.5, 0.28), (0.26, 0.75), (0.75, 0.75)],
            [(0.5, 0.72), (0.26, 0.25), (0.75, 0.25)],
        ]
    )
    # The first two colours spell out the number, so no two cards have the same ones.
    colours = [_BRIGHT[number // 10], _BRIGHT[number % 10], rng.choice(_BRIGHT)]
    for (x, y), colour, outline in zip(spots, colours, rng.sample(_OUTLINES[:10], 3), strict=False):
        draw.polygon(_placed(outline, x, y, 0.26 if len(spots) == 2 else 0.22), colour)
    return canvas


def _poker(number: int, _: random.Random) -> Canvas:
    canvas, draw = _blank()
    rank, suit = divmod(number, 4)
    colour = _BRIGHT[0] if suit % 2 else _INK
    if rank == 13:
        draw.text((64, 26), "JOKER", colour, font(BOLD, 32), "mm")
        draw.polygon(_placed(_SHAPES["star"], 0.5, 0.68, 0.3), colour)
    else:
        name = ["A", *map(str, range(2, 11)), "J", "Q", "K"][rank]
        draw.text((6, 56), name, colour, font(BOLD, 62), "ls")
        draw.text((126, 122), "♠♥♣♦"[suit], colour, font(BOLD, 88), "rs")
    return canvas


def _perlin(number: int, rng: random.Random) -> Canvas:
    clouds = _field(rng, 3) + _field(rng, 6) / 2 + _field(rng, 12) / 4
    shares = np.clip(0.5 + (clouds - clouds.mean()) / (3.5 * clouds.std()), 0, 1)
    return _tinted(shares, _hue(number % 10 / 10, 0.95, 0.5), _hue(number // 10 / 8, 0.5, 1))


def _voronoi(_: int, rng: random.Random) -> Canvas:
    sites = [(rng.random(), rng.random()) for _ in range(7)]
    nearest = np.argmin([np.hypot(_X - x, _Y - y) for x, y in sites], axis=0)
    return Pillow.fromarray(np.array([_any_colour(rng) for _ in sites], np.uint8)[nearest])


def _bezier(number: int, rng: random.Random) -> Canvas:
    canvas, draw = _blank()
    t = np.linspace(0, 1, 40)[:, None]
    for colour in (_BRIGHT[number // 10], _BRIGHT[number % 10], rng.choice(_BRIGHT)):
        # Each stroke joins opposite edges, so that none shrinks to a speck.
        ends = [(10, rng.uniform(10, 118)), (118, rng.uniform(10, 118))]
        bends = [(rng.uniform(-40, 168), rng.uniform(-30, 158)) for _ in range(2)]
        a, b, c, d = np.array([ends[0], *bends, ends[1]])[:, :: rng.choice([1, -1])]
        curve = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
        draw.line(curve.ravel().tolist(), colour, width=9, joint="curve")
    return canvas


def _rorschach(number: int, rng: random.Random) -> Canvas:
    ink = _field(rng, 7) + _field(rng, 16) / 3 - 6 * np.hypot(_X - 0.5, _Y - 0.5) ** 3
    ink[:, CARD_SIZE:] = ink[:, CARD_SIZE - 1 :: -1]
    colour = (_INK, (130, 20, 30), (25, 45, 135), (20, 95, 55))[number % 4]
    return _tinted(ink > np.quantile(ink, 0.66), _PAPER, colour)


_THEMES: dict[str, tuple[int, Callable[[int, random.Random], Canvas]]] = {
    "noise": (99, _noise),
    "textures": (95, _textures),
    "abstract": (100, _abstract),
    "similar_colors": (100, _similar_colors),
    "composite": (100, _composite),
    "poker": (54, _poker),
    "perlin": (80, _perlin),
    "voronoi": (80, _voronoi),
    "bezier": (80, _bezier),
    "rorschach": (80, _rorschach),
}
