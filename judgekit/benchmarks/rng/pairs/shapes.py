"""Outlines for the card faces, each within the square from -1 to 1, with y pointing down."""

import math

Outline = list[tuple[float, float]]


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

SHAPES: dict[str, Outline] = {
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
