"""The ways in which judges that ignore a schema state a grade in prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.rubrics import Scale


class Claim(NamedTuple):
    """A place where a reply seems to state its grade."""

    start: int
    end: int
    grade: str
    """As written, and perhaps not on the scale."""


_NUMBER = r"[-+−]?\d+(?:[.,]\d+)?"
# A range, a list of options or a percentage is captured whole, so that it fits no level.
_GRADE = (
    rf"(?P<grade>{_NUMBER})(?:[*_\]}}]*\s*(?:/|out of)\s*(?P<top>{_NUMBER}))?"
    r"(?P<rest>[ \t]*(?:[-–—~]|or\b|to\b)[ \t]*\d[\d.]*|,\s\d+\b(?!\s*\w)|\s?%|\w+|\?)?"
)
_FIELD = r"(?:score|rating|grade|label|verdict|judge?ment|result|winner|decision|final answer)"
_LEAD = rf"(?<![a-z]){_FIELD}[\"'*_]*[ \t]*(?:[:=]|\bis\b:?)[\s\"'*_`(\[{{]*"
_BRACKETED = re.compile(r"\[\[\s*([^\[\]\n]{1,40}?)\s*\]\]")
_XML = re.compile(rf"<({_FIELD})>\s*([^<>\n]{{1,40}}?)\s*</\1>", re.I)
_NAMED_NUMBER = re.compile(rf"(?:{_LEAD}|\[RESULT\][\s:(*]*){_GRADE}", re.I)
_NAMED_WORD = re.compile(
    rf"(?:{_LEAD}|\[RESULT\][\s:(*]*)(?P<grade>[^\W\d][\w ()-]{{0,40}}?)"
    rf"[ \t]*(?=[\"'*`\]}}.,;!\n]|$)",
    re.I,
)
_WHOLE_NUMBER = re.compile(_GRADE)
_OPENER = re.compile(r"[\s*_#`]*(?P<grade>[^\n.,:;!*`]{1,40}?)[*_`]*(?:[.,:;!\n]|\s[-–—(]|\s*$)")

_NOUN = r"(?:output|response|answer|assistant|option|model)"
_SIDE = rf"{_NOUN}[ _]?[*_]*(?:\((?P<bracketed>[ab])\)|(?P<bare>(?-i:[AB])|(?<=[ _])[ab])\b)[*_]*"
_ONLY_SIDE = re.compile(rf"{_SIDE}|\(?(?P<letter>[ab])\)?", re.I)
_DEGREE = r"(?:(?:slightly|much|clearly|definitely|far|significantly|still|overall|marginally) )*"
_BEST = r"(?:better|best|preferred|superior|winner)"
_PREFERENCES = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_SIDE} (?:is|would be|was) (?:considered )?{_DEGREE}(?:the |a )?{_DEGREE}{_BEST}\b",
        rf"\b{_BEST} (?:{_NOUN}|one|choice)(?: [\w ]{{1,40}}?)? (?:is|would be):?\s+[*_]*{_SIDE}",
        rf"\bI (?:would )?(?:choose|prefer|select|pick) [*_]*{_SIDE}",
    )
]
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|doubt\w*|not|never|neither|nor|cannot|might|could|may|unclear|unsure"
    r"|claims?|says?|hardly|or)\b|n['’]t\b",
    re.I,
)
_IN_ONE_RESPECT = re.compile(
    r"(?: than [\w ()]{1,14}?)? (?:on|at|in|for|with|regarding|\w+ed|only|when|if)\b"
    r"(?! (?:this|the given|the) (?:case|instruction|task|question|request)"
    r"| (?:\w+ ){1,2}reasons?\b| every\b)",
    re.I,
)
_RESPECT_FIRST = re.compile(
    r"\b(?:in terms of|when it comes to|as for|regarding) (?!overall)[\w ]+, $", re.I
)
_COMPARISON = re.compile(r"([ab])\s*(>+|<+|=|~=)\s*([ab])", re.I)


def find_claims(text: str, scale: Scale, *, pairwise: bool) -> list[Claim]:
    """Every statement of a grade. The caller decides what to do when they disagree."""
    claims = list(_tags(text, scale))
    if not pairwise:
        return claims
    claims = [claim._replace(grade=side(claim.grade)) for claim in claims]
    return claims or _preferences(text)


def opening_claim(text: str, scale: Scale, *, pairwise: bool) -> Claim | None:
    """A grade that stands alone at the start, as in `Yes, because…`, `4` or `Output (b)`."""
    bare = text.strip(" \t\r\n*_`.\"'")
    if number := _WHOLE_NUMBER.fullmatch(bare):
        return Claim(0, len(text), _number(number, scale))
    if pairwise and scale.find(side(bare)):
        return Claim(0, len(text), side(bare))
    if not (opener := _OPENER.match(text)):
        return None
    grade = side(opener["grade"]) if pairwise else opener["grade"]
    mark = opener[0].rstrip(" ")[-1]
    # `1. The answer…` starts a list, and `Output (a):` heads a discussion of that output.
    if (grade[0].isdigit() and mark not in "\n(-–—") or (pairwise and mark in ":(-–—"):
        return None
    if (
        pairwise
        and opener[0].endswith("\n")
        and re.search(rf"(?im)^\W*{_SIDE}\W*$", text[opener.end() :])
    ):
        return None
    return Claim(0, opener.end(), grade) if scale.find(grade) else None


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


def _tags(text: str, scale: Scale) -> Iterator[Claim]:
    for pattern, group in ((_BRACKETED, 1), (_XML, 2)):
        for tag in pattern.finditer(text):
            number = _WHOLE_NUMBER.fullmatch(tag[group])
            yield Claim(*tag.span(), _number(number, scale) if number else tag[group])
    for named in _NAMED_NUMBER.finditer(text):
        if not re.match(r"(?i)(?:result|decision|final answer|winner)", named[0]):
            yield Claim(*named.span(), _number(named, scale))
    for named in _NAMED_WORD.finditer(text):
        # Prose also says "the result is correct", so a word needs a colon, and must be a level.
        if not re.match(r"(?i)[\w ]+ is\b", named[0]) and (
            scale.find(named["grade"]) or scale.find(side(named["grade"]))
        ):
            yield Claim(*named.span(), named["grade"])


def _number(match: re.Match[str], scale: Scale) -> str:
    """The grade, unless it is out of another maximum or is more than a single number."""
    other_scale = (
        match["top"] and float(match["top"].replace(",", ".").replace("−", "-")) != scale.high
    )
    return (
        match.string[match.start("grade") : match.end()]
        if other_scale or match["rest"]
        else match["grade"]
    )


def _preferences(text: str) -> list[Claim]:
    """Sentences such as `Response A is better`, unless they are doubted or only partial."""
    claims = []
    for pattern in _PREFERENCES:
        for match in pattern.finditer(text):
            clause = re.split(r"[.!?\n,;:]", text[max(0, match.start() - 200) : match.start()])[-1]
            if _DOUBT.search(clause) or re.match(
                r"[^.!\n]{0,60}\?| or\b", text[match.end() : match.end() + 61]
            ):
                continue
            framed = _RESPECT_FIRST.search(text, max(0, match.start() - 120), match.start())
            if not (framed or _IN_ONE_RESPECT.match(text, match.end())):
                claims.append(Claim(*match.span(), (match["bracketed"] or match["bare"]).lower()))
    return claims
