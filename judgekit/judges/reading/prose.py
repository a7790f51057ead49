"""Finds a grade, or the better of two answers, in a reply that ignores the JSON schema."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.rubrics import Scale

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


class StatedGrade(NamedTuple):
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
]
_BOXED = re.compile(r"\\boxed\{(?P<grade>[^{}\n]{1,40})\}")
# A judge that solves the problem for itself marks its result in these ways too.
_WORKING = re.compile(r"\\boxed|final answer|\[\[[^\]]*,", re.I)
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


def find_stated_grades(text: str, scale: Scale, *, pairwise: bool) -> list[StatedGrade]:
    """Every marked statement of a grade. The caller decides what to do when they disagree."""
    stated = list(_marked_grades(text, scale))
    if pairwise:
        stated = [each._replace(grade=side(each.grade)) for each in stated]
    firm = [each for each in stated if not _WORKING.match(text, each.start)]
    if pairwise and not any(each in firm or scale.find(each.grade) for each in stated):
        firm = [StatedGrade(*found) for found in preferences(text)]
    if not firm:
        return stated
    # What may be working is dropped, unless it comes last and could be a change of mind.
    last = max(each.start for each in firm)
    return firm + [each for each in stated if each.start > last and scale.find(each.grade)]


def bare_grade(text: str, scale: Scale, *, pairwise: bool) -> str | None:
    """The grade, if the text is one and nothing else: `4/5`, `**Yes**` or `Output (b)`."""
    bare = text.strip(" \t\r\n*_`.\"'")
    if len(bare) > 60:
        return None
    if number := _WHOLE_NUMBER.fullmatch(bare):
        return _number(number, scale)
    grade = side(bare) if pairwise else bare
    return grade if scale.find(grade) else None


def opening_grade(text: str, scale: Scale, *, pairwise: bool) -> StatedGrade | None:
    """A grade that stands alone at the start, as in `Yes, because…`, `4` or `Output (b)`."""
    if (whole := bare_grade(text, scale, pairwise=pairwise)) is not None:
        return StatedGrade(0, len(text), whole)
    if not (opener := _OPENER.match(text)):
        return None
    grade = side(opener["grade"]) if pairwise else opener["grade"]
    mark = opener["mark"][-1:]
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
        is_pass = level.value == scale.high
        if following and scale.find(following[1]):
            return StatedGrade(0, following.end(), following[1]) if is_pass else None
        if is_pass:
            return None
    return StatedGrade(0, opener.end(), grade)


def follow_up_grades(text: str, scale: Scale) -> list[StatedGrade]:
    """On a pass/fail scale, plain words that bear out or go against an opening `Yes` or `No`."""
    if scale.find("yes") is None:
        return []
    stated = []
    if said := _SAYS_WHETHER_RIGHT.search(text, 0, len(text) - len(text.lstrip()) + 60):
        stated.append(
            StatedGrade(*said.span(), "no" if said["denied"] or said["unmatched"] else "yes")
        )
    ending = re.split(r"[.!?\n]", text.rstrip(" \n.!*")[-40:])
    if len(ending) > 1 and (word := ending[-1].strip(" *")).isalpha() and scale.find(word):
        stated.append(StatedGrade(len(text), len(text), word))
    return stated


def _marked_grades(text: str, scale: Scale) -> Iterator[StatedGrade]:
    for tag in (tag for pattern in (*_TAGS, _BOXED) for tag in pattern.finditer(text)):
        number = _WHOLE_NUMBER.fullmatch(tag["grade"])
        yield StatedGrade(*tag.span(), _number(number, scale) if number else tag["grade"])
    for named in _NAMED_NUMBER.finditer(text):
        starts_list = "\n" in named[0] and _LIST_ITEM.match(text, named.end())
        if (
            re.match(rf"{_GRADING}|\[", named[0], re.I)
            and _is_overall_grade(named)
            and not (starts_list or _RUNS_ON.match(text, named.end()))
        ):
            yield StatedGrade(*named.span(), _number(named, scale))
    for named in _NAMED_WORD.finditer(text):
        # Prose also says "the result is correct", so a word needs a colon, and must be a level.
        if (
            not named["verb"]
            and _is_overall_grade(named)
            and (scale.find(named["grade"]) or scale.find(side(named["grade"])))
        ):
            yield StatedGrade(*named.span(), named["grade"])


def _is_overall_grade(named: re.Match[str]) -> bool:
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
