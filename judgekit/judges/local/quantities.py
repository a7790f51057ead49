"""Amounts in text, and whether two of them are the same after rounding and a change of unit."""

import re
from bisect import bisect
from typing import NamedTuple

from judgekit.judges.local.notation import MONTHS, SCALES

_UNIT_TABLE: dict[str, dict[str, float]] = {
    "length": {
        "mm millimeter millimetre": 0.001,
        "cm centimeter centimetre": 0.01,
        "m meter metre": 1,
        "km kilometer kilometre": 1000,
        "inch inche": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
    },
    "mass": {
        "mg milligram": 0.001,
        "g gram": 1,
        "kg kilo kilogram": 1000,
        "tonne": 1e6,
        "oz ounce": 28.349523,
        "lb pound": 453.59237,
    },
    "volume": {"ml milliliter millilitre": 0.001, "l liter litre": 1, "gallon": 3.785412},
    "time": {
        "ms millisecond": 0.001,
        "sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "day": 86400,
        "week": 604800,
    },
    "calendar": {"month": 1, "yr year": 12, "decade": 120},
    "speed": {"km/h kph": 1, "mph": 1.609344},
    "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "share": {"%": 0.01},
    "dollars": {"$ usd dollar buck": 1, "cent": 0.01},
    "euros": {"€ eur euro": 1},
    "sterling": {"£ gbp": 1},
    "yen": {"¥ yen": 1},
    "celsius": {"°c celsius centigrade": 1},
    "fahrenheit": {"°f fahrenheit": 1},
}
UNITS = {
    name: (kind, size)
    for kind, units in _UNIT_TABLE.items()
    for names, size in units.items()
    for name in names.split()
}
_UNIT_NAMES = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_AMOUNT = re.compile(
    r"(?P<minus>(?<![\w%)])(?<!\d )-)?(?:(?P<currency>[$€£¥]) ?(?P<late_minus>-)?)?"
    r"(?<![\d.])(?P<digits>\d{1,18}(?:\.\d{1,18})?|(?<![\w.])\.\d{1,18})(?!\d)"
    r"(?:(?: (?P<numerator>\d))?/(?P<denominator>[1-9]\d?)(?![\d/])|e(?P<exponent>[-+]?\d\d?)\b)?"
    rf"(?: ?(?P<scale>{'|'.join(SCALES)}|bn|mn|(?<! )k|(?(currency)(?:mm?|b)|(?!)))s?\b)?"
    rf"(?:[ -]?(?:degrees? |° )?(?P<unit>{_UNIT_NAMES})s?(?![a-z]))?"
)
_IN_A_DATE = re.compile(rf"(?:{'|'.join(MONTHS)}) $|\d:$")
_ROUGHLY = re.compile(r"(?:about|around|approximately|roughly|nearly|almost|~) ?$")
_FALL_BEFORE = re.compile(
    r"\b(?:decreas|declin|drop|fell|down|loss|shr[au]nk|outflow)\w* (?:of |by )?(?:\w+ )?$"
)
_FALL_AFTER = re.compile(r" (?:degrees )?(?:below|decrease|decline|drop|loss|lower)")
_FEW = 16
_ROUNDING_LIMIT = 0.05
"""Rounding may move a value by this share at most: 2.4 is not taken for 2."""


class Quantity(NamedTuple):
    value: float
    step: float
    """The last digit's worth, or 0 for a label such as a year, which is never rounded."""
    kind: str | None
    size: float
    """The unit's worth in the base unit of its kind."""
    scaled: bool
    falling: bool
    """Whether words such as "down" stand in for a minus sign."""
    span: tuple[int, int]


def quantities(plain: str) -> list[Quantity]:
    """The amounts in text that is in plain notation.

    >>> [amount.value for amount in quantities("-7, pages 3-4 and $1.5 million")]
    [-7.0, 3.0, 4.0, 1500000.0]
    """
    found: list[Quantity] = []
    for match in _AMOUNT.finditer(plain):
        amount = _read(match)
        last = found[-1] if found else None
        if (
            last and last.kind and last.kind == amount.kind and last.size > amount.size
            and plain[last.span[1] : amount.span[0]] in (" ", " and ", ", ")
        ):  # fmt: skip
            # One amount in two units, such as "1 hour 30 minutes".
            whole = found.pop().value * last.size / amount.size
            amount = amount._replace(
                value=whole + amount.value, span=(last.span[0], amount.span[1])
            )
        found.append(amount)
    return found


def _read(match: re.Match[str]) -> Quantity:
    digits = match["digits"]
    value = float(digits)
    step = 10.0 ** -len(digits.partition(".")[2])
    if match["denominator"]:
        parts = int(match["denominator"])
        value = value + int(match["numerator"]) / parts if match["numerator"] else value / parts
        step = 0.0
    scale = (SCALES | _SHORT_SCALES).get(match["scale"], 10.0 ** int(match["exponent"] or 0))
    kind, size = UNITS.get(match["currency"] or match["unit"], (None, 1))
    before = match.string[max(0, match.start() - 40) : match.start()]
    if re.fullmatch(r"(?:1\d|20)\d\d", match[0]) or _IN_A_DATE.search(before):
        step = 0.0
    elif digits.isdigit() and _ROUGHLY.search(before):
        step *= 10 ** (len(digits) - len(digits.rstrip("0")))
    falling = bool(_FALL_BEFORE.search(before) or _FALL_AFTER.match(match.string, match.end()))
    sign = -1 if match["minus"] or match["late_minus"] else 1
    return Quantity(
        sign * value * scale, step * scale, kind, size, scale != 1, falling, match.span()
    )


class Amounts(list[Quantity]):
    """A text's amounts, sorted as well, so that finding one does not mean trying them all."""

    def __init__(self, plain: str) -> None:
        super().__init__(quantities(plain))
        self._sorted = sorted(
            (size, index) for index, amount in enumerate(self) for size in _sizes(amount, 1)
        )

    def near(self, amount: Quantity, scale: float = 1) -> list[Quantity]:
        """Those that `same_amount` could take for this one."""
        if len(self) <= _FEW:
            return self
        places = (bisect(self._sorted, (size, 0)) for size in _sizes(amount, scale))
        return [self[i] for at in places for _, i in self._sorted[max(at - 2, 0) : at + 2]]


def _sizes(amount: Quantity, scale: float) -> set[float]:
    return {abs(amount.value) * factor for factor in (1, amount.size, scale, 1 / scale)}


def same_amount(wanted: Quantity, given: Quantity, *, implied_scale: float = 1) -> bool:
    """Whether `given` is `wanted`. `implied_scale` is a question's "in millions"."""
    if (wanted.value < 0 and given.falling) or (given.value < 0 and wanted.falling):
        wanted, given = (side._replace(value=abs(side.value)) for side in (wanted, given))
    if wanted.kind and given.kind:
        if {wanted.kind, given.kind} == {"celsius", "fahrenheit"}:
            cold, warm = sorted((wanted, given), key=lambda amount: amount.kind or "")
            return abs(cold.value - (warm.value - 32) / 1.8) <= 0.5
        kinds = {wanted.kind, given.kind}
        # "Pounds" are a weight or money.
        if kinds == {"mass", "sterling"}:
            return wanted.value == given.value
        return len(kinds) == 1 and _rounds_to(wanted, given, given.size / wanted.size)
    factors = [1.0]
    if "share" in (wanted.kind, given.kind):
        factors.append(given.size / wanted.size)
    if wanted.scaled != given.scaled or max(abs(wanted.value), abs(given.value)) >= 1e5:
        factors += [implied_scale, 1 / implied_scale]
    return any(_rounds_to(wanted, given, factor) for factor in factors)


def _rounds_to(wanted: Quantity, given: Quantity, factor: float) -> bool:
    gap = abs(wanted.value - given.value * factor)
    steps = (wanted.step, given.step * factor)
    size = abs(wanted.value)
    if not wanted.step or (wanted.kind in ("time", "calendar") and factor != 1):
        allowed = min(steps) / 2  # 125 minutes are not "2 hours".
    elif 1 > steps[0] > steps[1]:
        allowed = wanted.step / 2  # The reference shows how far it was rounded.
    else:
        allowed = min(max(steps) / 2, _ROUNDING_LIMIT * size)
    return gap <= allowed + 1e-12 * size


def implied_scale(question: str) -> float:
    """The multiple in which a question asks for its answer.

    >>> implied_scale("What was the revenue, in USD millions?")
    1000000
    """
    match = re.search(
        r"\b(thousand|million|billion|trillion)s\b|\bmany (\w+llion)\b", question.lower()
    )
    return SCALES.get(match[1] or match[2], 1) if match else 1
