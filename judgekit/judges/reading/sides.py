"""The ways in which judges name the better of two answers."""

import re
from collections.abc import Iterator

_NOUN = r"(?:output|response|answer|assistant|option|model)"
SIDE = rf"{_NOUN}[ _]?[*_]*(?:\((?P<bracketed>[ab])\)|(?P<bare>(?-i:[AB])|(?<=[ _])[ab])\b)[*_]*"
_ONLY_SIDE = re.compile(rf"{SIDE}|\(?(?P<letter>[ab])\)?", re.I)
_COMPARISON = re.compile(r"([ab])\s*(>+|<+|=|~=)\s*([ab])", re.I)

_DEGREE = r"(?:(?:slightly|much|clearly|definitely|far|significantly|still|overall|marginally) )*"
_BEST = r"(?:better|best|preferred|superior|winner)"
_PREFERENCES = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{SIDE} (?:is|would be|was) (?:considered )?{_DEGREE}(?:the |a )?{_DEGREE}{_BEST}\b",
        rf"\b{_BEST} (?:{_NOUN}|one|choice)(?: [\w ]{{1,40}}?)? (?:is|would be):?\s+[*_]*{SIDE}",
        rf"\bI (?:would )?(?:choose|prefer|select|pick) [*_]*{SIDE}",
        r"(?:\((?P<bracketed>[ab])\)|\b(?P<bare>(?-i:[AB])))[*_]* wins\b",
    )
]
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|doubt\w*|not|never|neither|nor|cannot|might|could|may|unclear|unsure"
    r"|claims?|says?|hardly|or)\b|n['’]t\b",
    re.I,
)
_IN_DOUBT = re.compile(r"[^.!\n]{0,60}\?| or\b")
_RESPECT_BEFORE = re.compile(
    r"\b(?:(?:in terms of|when it comes to|as for|regarding) (?!overall)[\w ]+"
    r"|at first(?: \w+)?), $",
    re.I,
)
_RESPECT_AFTER = re.compile(
    r"(?: than [\w ()]{1,14}?)? (?:on|at|in|for|with|regarding|\w+ed|written|only|when|if)\b"
    r"(?! (?:this|the given|the) (?:case|instruction|task|question|request)"
    r"| (?:\w+ ){1,2}reasons?\b| every\b)",
    re.I,
)
_CONCEDED = re.compile(r"[^.!\n]{0,60}?,? (?:but|yet|however)\b[^.!\n]{0,200}", re.I)


def side(grade: str) -> str:
    """`a`, `b` or `tie` for a way of naming one; anything else unchanged.

    >>> [side(grade) for grade in ("Output (b)", "B>>A", "A<B", "A=B", "C")]
    ['b', 'b', 'b', 'tie', 'tie']
    """
    word = grade.strip().lower()
    if named := _ONLY_SIDE.fullmatch(word):
        return named["bracketed"] or named["bare"] or named["letter"]
    if (compared := _COMPARISON.fullmatch(word)) and compared[1] != compared[3]:
        return {">": compared[1], "<": compared[3]}.get(compared[2][0], "tie")
    return "tie" if word in ("c", "draw", "equal", "a tie") else grade


def sides_named(text: str) -> set[str]:
    return {_letter(match) for match in re.finditer(SIDE, text, re.I)}


def preferences(text: str) -> Iterator[tuple[int, int, str]]:
    """Sentences such as `Response A is better`, unless they are doubted or only partial."""
    for pattern in _PREFERENCES:
        for match in pattern.finditer(text):
            start, end = match.span()
            before = text[max(0, start - 200) : start]
            conceded = _CONCEDED.match(text, end)
            if not (
                _DOUBT.search(re.split(r"[.!?\n,;:]", before)[-1])
                or _IN_DOUBT.match(text, end)
                or _RESPECT_BEFORE.search(before)
                or _RESPECT_AFTER.match(text, end)
                or (conceded and sides_named(conceded[0]) - {_letter(match)})
            ):
                yield start, end, _letter(match)


def _letter(match: re.Match[str]) -> str:
    return (match["bracketed"] or match["bare"]).lower()
