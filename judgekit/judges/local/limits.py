"""Warnings about input that the judge was not measured on, or cannot use."""

import re

from judgekit.core.types import Case
from judgekit.judges.local.text import FUNCTION_WORDS, fold, word_set
from judgekit.rubrics import Rubric

NOT_ENGLISH = "The text does not look like English, the only language this judge was measured on."
CODE = "The text looks like code or structured data, which this judge was not measured on."
LONG_REFERENCE = "The reference is longer than those that this judge was measured on."
UNUSED_INPUT = "This judge does not read focus points, history or context; an LLM judge does."
NO_PICTURES = "This judge cannot see pictures."

_LONGEST_REFERENCE = 100
# Common short words of the larger languages in Latin script that are not also English words.
_FOREIGN_WORDS = word_set("""
    el los las una es esta que por para con pero donde cual como muy su se y en del al lo
    le les des une est et dans pour avec pas sont je il elle vous nous quel quelle ou au ce ne
    der das und ist nicht ein eine ich sie mit auf dem wo wie ihr sind zu im kann
    che non di sono della gli uma nao um em voce ela het een niet ik zijn och ar det att inte
    jest nie sie bir ve bu yang dan tidak adalah khong cua la de
""")
_CODE = re.compile(
    r"```|^\s*(?:def |class \w+[:(]|#include|SELECT .* FROM |[\[{]\s*[{\"])", re.MULTILINE
)


def warnings_for(rubric: Rubric, case: Case) -> tuple[str, ...]:
    texts = [text[:2000] for text in (case.question, case.prediction, *case.references[:1]) if text]
    applies = {
        NOT_ENGLISH: any(map(_is_foreign, [*texts, " ".join(texts)])),
        CODE: any(map(_CODE.search, texts)),
        LONG_REFERENCE: not rubric.parts
        and any(len(text.split()) > _LONGEST_REFERENCE for text in case.references),
        UNUSED_INPUT: bool(case.focus_points or case.history or case.context),
        NO_PICTURES: bool(case.images),
    }
    return tuple(warning for warning, found in applies.items() if found)


def _is_foreign(text: str) -> bool:
    letters = [letter for letter in fold(text) if letter.isalpha()]
    if sum(not letter.isascii() for letter in letters) > max(1, 0.3 * len(letters)):
        return True
    # Capitalised words are left out: an English answer may well name "Los Angeles".
    lowered = text[:1].lower() + text[1:]
    tokens = [fold(word) for word in re.findall(r"[^\W\d_]+", lowered) if word.islower()]
    foreign = len({token for token in tokens if token in _FOREIGN_WORDS})
    return foreign >= 2 and foreign > sum(
        len(token) > 1 and token in FUNCTION_WORDS for token in tokens
    )
