"""The ways in which judges that ignore a schema state a grade in prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.judges.reading.sides import preferences, side, sides_named
from judgekit.rubrics import Scale


class Claim(NamedTuple):
    """A place where a reply seems to state its grade."""

    start: int
    end: int
    grade: str
    """As written, and perhaps not on the scale."""


_NUMBER = r"[-+−]?\d+(?:[.,]\d+)?"
_OUT_OF = r"(?:/|(?:points? )?\(?out of|\(?on a scale (?:of|from) \d+ ?(?:[-–]|to))"
# A range, a list of options or a percentage is captured whole, so that it fits no level.
_GRADE = (
    rf"(?P<grade>{_NUMBER})(?:[*_\]}}]*+ ?{_OUT_OF} ?(?P<top>{_NUMBER}))?"
    r"(?P<rest> ?(?:[-–—~]|or\b|to\b) ?\d[\d.]*|,\s\d+\b(?!\s*\w)|\s?%|\w+|\?)?"
)
_WHOLE_NUMBER = re.compile(_GRADE)
_RUNS_ON = re.compile(r" +(?!because|since|as\b|points?\b)[a-z]")
_LIST_ITEM = re.compile(r"[.)] +\S")

_GRADING = r"score|rating|grade|label|verdict|judge?ment|overall"
_FIELD = rf"(?:{_GRADING}|result|winner|decision|final answer)"
_PADDING = r"[\s\"'*_`(\[{]*+"
_LEAD = rf"(?<![a-z]){_FIELD}[\"'*_]*+[ \t]*+(?:[:=]|\n|(?P<verb>\bis\b:?)){_PADDING}"
_RESULT = r"\[RESULT\][\s:(*]*+"
_TAGS = [
    re.compile(r"(?<![\w\])])\[\[ ?(?P<grade>[^\[\]\n]{1,40}?) ?\]\]"),
    re.compile(rf"<({_FIELD})>\s*+(?P<grade>[^<>\n]{{1,40}}?)\s*</\1>", re.I),
    re.compile(r"\\boxed\{(?P<grade>[^{}\n]{1,40})\}"),
]
_NAMED_NUMBER = re.compile(rf"(?:{_LEAD}|{_RESULT}){_GRADE}", re.I)
_NAMED_WORD = re.compile(
    rf"(?:{_LEAD}|{_RESULT})(?P<grade>[^\W\d][\w ()-]{{0,40}}?) ?(?=[\"'*`\]}}.,;!\n]|$)", re.I
)
_OWN_GRADE = re.compile(r"(?:the|my|final|overall|total|so|therefore|thus|hence)", re.I)
_WORD_BEFORE = re.compile(r"([^\W\d_]+)[ _*]+$")

_OPENER = re.compile(
    r"[\s*_#`]*+(?P<grade>[^\n.,:;!*`]{1,40}?)[*_`]*+(?P<mark>[.,:;!\n]|\s[-–—(]|\s*+$)"
)
_AFTER_KEY = re.compile(r"[\s*_`]*+(\w+)[*_`]*+ ?(?:[.,;!\n(]|$)")
_SAYS_WHETHER_RIGHT = re.compile(
    r"\b(?:answer|candidate|response|it)(?: is (?:(?P<denied>not correct|incorrect|wrong)|correct)"
    r"| (?:(?P<unmatched>does not match)|matches))\b",
    re.I,
)


def find_claims(text: str, scale: Scale, *, pairwise: bool) -> list[Claim]:
    """Every marked statement of a grade. The caller decides what to do when they disagree."""
    claims = list(_marked(text, scale))
    if not pairwise:
        return claims
    claims = [claim._replace(grade=side(claim.grade)) for claim in claims]
    return claims or [Claim(*found) for found in preferences(text)]


def bare_grade(text: str, scale: Scale, *, pairwise: bool) -> str | None:
    """The grade, if the text is one and nothing else: `4/5`, `**Yes**` or `Output (b)`."""
    bare = text.strip(" \t\r\n*_`.\"'")
    if len(bare) > 60:
        return None
    if number := _WHOLE_NUMBER.fullmatch(bare):
        return _number(number, scale)
    grade = side(bare) if pairwise else bare
    return grade if scale.find(grade) else None


def opening_claim(text: str, scale: Scale, *, pairwise: bool) -> Claim | None:
    """A grade that stands alone at the start, as in `Yes, because…`, `4` or `Output (b)`."""
    if (whole := bare_grade(text, scale, pairwise=pairwise)) is not None:
        return Claim(0, len(text), whole)
    if not (opener := _OPENER.match(text)):
        return None
    grade, mark = side(opener["grade"]) if pairwise else opener["grade"], opener["mark"][-1:]
    level = scale.find(grade)
    # `1. The answer…` starts a list.
    if level is None or (grade[0].isdigit() and mark not in "\n(-–—"):
        return None
    # An answer's name may head a discussion of it.
    if pairwise and (mark not in ".\n" or sides_named(text) - {grade}):
        return None
    if mark == ":" and len(scale.levels) == 2 and grade.lower() not in ("yes", "no"):
        # `Correct:` is as often a heading or a key as a verdict.
        following = _AFTER_KEY.match(text, opener.end())
        if following and scale.find(following[1]):
            return Claim(0, following.end(), following[1]) if level.value == scale.high else None
        return None if level.value == scale.high else Claim(0, opener.end(), grade)
    return Claim(0, opener.end(), grade)


def afterthoughts(text: str, scale: Scale) -> list[Claim]:
    """On a pass/fail scale, plain words that bear out or go against an opening `Yes` or `No`."""
    if scale.find("yes") is None:
        return []
    claims = []
    if said := _SAYS_WHETHER_RIGHT.search(text, 0, len(text) - len(text.lstrip()) + 60):
        claims.append(Claim(*said.span(), "no" if said["denied"] or said["unmatched"] else "yes"))
    ending = re.split(r"[.!?\n]", text.rstrip(" \n.!*")[-40:])
    if len(ending) > 1 and (word := ending[-1].strip(" *")).isalpha() and scale.find(word):
        claims.append(Claim(len(text), len(text), word))
    return claims


def _marked(text: str, scale: Scale) -> Iterator[Claim]:
    for tag in (tag for pattern in _TAGS for tag in pattern.finditer(text)):
        number = _WHOLE_NUMBER.fullmatch(tag["grade"])
        yield Claim(*tag.span(), _number(number, scale) if number else tag["grade"])
    for named in _NAMED_NUMBER.finditer(text):
        starts_list = "\n" in named[0] and _LIST_ITEM.match(text, named.end())
        if (
            re.match(rf"{_GRADING}|\[", named[0], re.I)
            and _is_own(named)
            and not (starts_list or _RUNS_ON.match(text, named.end()))
        ):
            yield Claim(*named.span(), _number(named, scale))
    for named in _NAMED_WORD.finditer(text):
        # Prose also says "the result is correct", so a word needs a colon, and must be a level.
        if (
            not named["verb"]
            and _is_own(named)
            and (scale.find(named["grade"]) or scale.find(side(named["grade"])))
        ):
            yield Claim(*named.span(), named["grade"])


def _is_own(named: re.Match[str]) -> bool:
    """Whether this is the grade, and not `the maximum score` or an `accuracy score`."""
    before = _WORD_BEFORE.search(named.string[max(0, named.start() - 30) : named.start()])
    if before is None or named[0].startswith("[") or _OWN_GRADE.fullmatch(before[1]):
        return True
    return before[1].islower() and named[0][0].isupper() and not named["verb"]


def _number(match: re.Match[str], scale: Scale) -> str:
    """The grade, unless it is out of another maximum or is more than a single number."""
    top = match["top"] and float(match["top"].replace(",", ".").replace("−", "-"))
    plain = not match["rest"] and top in (None, scale.high)
    return match["grade"] if plain else match.string[match.start("grade") : match.end()]
