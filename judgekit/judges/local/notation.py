"""Rewrites numbers, dates and times of day into one notation, so that equal values look equal."""

import re
from itertools import pairwise

from judgekit.judges.local.text import fold, word_list

MONTHS = word_list("""
    january february march april may june july august september october november december
""")
_SMALL = word_list("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen
""")
_TENS = word_list("twenty thirty forty fifty sixty seventy eighty ninety")
_ORDINALS = word_list("""
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
""")
_CARDINALS = {word: value for value, word in enumerate(_SMALL)}
_CARDINALS |= {word: 10 * tens for tens, word in enumerate(_TENS, 2)}
_RANKS = {word: value for value, word in enumerate(_ORDINALS, 1)} | {"thirtieth": 30}
_VALUES = _CARDINALS | _RANKS
SCALES = {
    "hundred": 10**2,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}

_ANY = "|".join([*_VALUES, *SCALES])
_SPELLED = re.compile(
    rf"\b(?:a(?= (?:{'|'.join(SCALES)})\b)|{'|'.join(_VALUES)})\b"
    rf"(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_ANY})\b){{0,12}}"
)
_MONTH = rf"({'|'.join(MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b\.?)"
_DAY = r"([12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b"
_IDIOMS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\bhalf an? (hour|day|year|mile|million|billion)\b", r"0.5 \1"),
        (r"\ban? (hour|day|week|month|year|mile) and a half\b", r"1.5 \1"),
        (r"\b(?:a |1[ -])?quarter of an hour\b", "15 minutes"),
        (r"\bhalf a dozen\b", "6"),
        (r"\b(?:an?|1) dozen\b", "12"),
        (r"\ba fortnight\b", "2 weeks"),
        (
            r"\b(for|about|in|takes?|took|lasts?|lasted|^) ?an? (hour|week|month|year|decade)\b",
            r"\1 1 \2",
        ),
        (r"\b(\d+) and a half\b", r"\1.5"),
        (r"\b(?:a|1)[ -]half\b|^half\W*$", "1/2"),
        (r"\b([13])[ -]quarters?\b", r"\1/4"),
        (r"\b(\d+) point (\d)\b", r"\1.\2"),
        (r"\b(?:early|mid|late)[ -](?=\d{4}\b)", ""),
        (r"\bonce(?=[.,;]|$| (?:a|per|every) )", "1 time"),
        (r"\btwice\b", "2 times"),
        (r"\b(?:minus|negative) (?=[$€£]?\d)", "-"),
        (r"\b(?:12 )?(?:noon|midday)\b", "12:00"),
        (r"\bhalf past (\d\d?)\b", r"\1:30"),
        (r"\b(\d\d?) o'clock\b", r"\1:00"),
        (r"(?<=\d) in the morning\b", " am"),
        (r"(?<=\d) in the (?:afternoon|evening)\b", " pm"),
        (r"(?<=\d) degrees\b(?! (?:cel|cent|f|below))", "°"),
        (r" ?\bper ?cent(?:age points?)?\b|(?<=\d) %", "%"),
    ]
]
_PLAIN_DATE = re.compile(
    rf"(?P<month>{'|'.join(MONTHS)})(?= \d)(?: (?P<day>\d\d?)\b)?(?: (?P<year>\d{{4}}))?"
)
# After a name, as in "Henry VIII". A single letter counts only where it cannot be a word.
_NUMERAL = re.compile(
    r"(\b[A-Z][a-z]+ )((?=[IVXL]{2}|[IV](?:$|[,;)]|\.$| of\b))"
    r"(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3}))\b(?<! )"
)
_CLOCK = re.compile(r"(?<![\d:.])(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))? ?([ap])\.?m\b")


def plain_notation(text: str) -> str:
    """Folded text with digits for numbers, "month day year" for dates and a 24-hour clock.

    >>> plain_notation("Twenty-one guests, on 3rd of Sept. 2020 at 7 p.m")
    '21 guests, on september 3 2020 at 19:00'
    """
    text = fold(_NUMERAL.sub(_from_roman, text))
    text = re.sub(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!\d)", lambda m: m[0].replace(",", ""), text)
    text = _SPELLED.sub(_in_digits, text)
    for pattern, plain in _IDIOMS:
        text = pattern.sub(plain, text)
    text = re.sub(r"\b(\d{1,3}) dozen\b", lambda m: str(12 * int(m[1])), text)
    text = _CLOCK.sub(_in_24_hours, text)
    text = re.sub(
        r"\b([12]\d{3})[-/](0?[1-9]|1[0-2])[-/](\d\d?)\b", lambda m: _date(m[2], m[3], m[1]), text
    )
    text = re.sub(r"\b(\d\d?)([/.-])(\d\d?)\2([12]\d{3})\b", _numeric_date, text)
    text = re.sub(
        rf"(?<![\d.:])\b{_DAY} (?:of )?{_MONTH}(?!\w)(?! {_DAY})", lambda m: _date(m[2], m[1]), text
    )
    text = re.sub(
        rf"\b{_MONTH} (?:the )?{_DAY}(?: ?,(?= ?\d{{4}}))?", lambda m: _date(m[1], m[2]), text
    )
    text = re.sub(rf"\b{_MONTH}(?: of|,)? (?=\d{{4}})", lambda m: _date(m[1]) + " ", text)
    text = re.sub(r"\b(1\d|20)(\d\d) ?- ?(\d\d)\b(?!-)", _year_range, text)
    return re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text)


def dates(plain: str) -> list[frozenset[tuple[str, str]]]:
    """Each date in text that is in plain notation, as the set of the parts that it states.

    >>> [sorted(date) for date in dates("in may 1984, as it may be")]
    [[('month', 'may'), ('year', '1984')]]
    """
    stated = (match.groupdict().items() for match in _PLAIN_DATE.finditer(plain))
    return [frozenset(part for part in parts if part[1]) for parts in stated]


def _from_roman(match: re.Match[str]) -> str:
    values = [{"I": 1, "V": 5, "X": 10, "L": 50}[letter] for letter in match[2]]
    return match[1] + str(sum(-a if a < b else a for a, b in pairwise([*values, 0])))


def _in_24_hours(match: re.Match[str]) -> str:
    hour = int(match[1]) % 12
    if match[3] == "p":
        hour += 12
    return f"{hour}:{match[2] or '00'}"


def _in_digits(match: re.Match[str]) -> str:
    names = [name for name in re.split("[ -]", match[0]) if name != "and"]
    before = match.string[max(0, match.start() - 8) : match.start()]
    after = match.string[match.end() : match.end() + 4]
    if names == ["one"] and (
        re.search(r"\b(?:the|no|that|this|which|any) $", before) or after == " of "
    ):
        return match[0]
    if names == ["second"] and re.search(r"(?:\d|\bper|\ba)[ -]$", before):
        return match[0]
    numbers: list[int] = []
    total = group = 0
    room = 1000  # The next word continues this number only if its value is below this.
    for name in names:
        if name == "hundred":
            group = max(group, 1) * 100
            room = 100
        elif name in SCALES:
            total += max(group, 1) * SCALES[name]
            group = 0
            room = 1000
        else:
            value = _VALUES.get(name, 1)
            if value >= room:
                if name == "second":
                    return f"{total + group} second"
                numbers.append(total + group)
                total = group = 0
            group += value
            room = 10 if value >= 20 and name not in _RANKS else 0
    numbers.append(total + group)
    spoken_year = len(numbers) == 2 and 15 <= numbers[0] <= 20 and 10 <= numbers[1] < 100
    return ("" if spoken_year else " ").join(map(str, numbers))


def _date(month: str, day: str = "", year: str = "") -> str:
    name = (
        MONTHS[int(month) - 1] if month.isdigit() else next(m for m in MONTHS if m[:3] == month[:3])
    )
    return " ".join(filter(None, [name, day.lstrip("0"), year]))


def _numeric_date(match: re.Match[str]) -> str:
    """Slashes put the month first, unless that is impossible; dots and dashes, the day."""
    first, mark, second, year = match.groups()
    orders = [(first, second), (second, first)][:: 1 if mark == "/" else -1]
    dates = (_date(month, day, year) for month, day in orders if 1 <= int(month) <= 12)
    return next(dates, match[0])


def _year_range(match: re.Match[str]) -> str:
    century, start, end = match.groups()
    return f"{century}{start}-{century}{end}" if end > start else match[0]
