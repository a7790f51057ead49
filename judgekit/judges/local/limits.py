"""Which model and heads may grade a row, or why none may."""

import re
from typing import NamedTuple

from judgekit.core.types import Case, Cause, Verdict, without_reasoning
from judgekit.judges.local.answers import normalised
from judgekit.judges.local.comparison import is_long
from judgekit.judges.local.formulas import is_other_formula
from judgekit.judges.local.history import points_back
from judgekit.judges.local.language import ENGLISH, is_latin, is_plainly_english, language_of
from judgekit.judges.local.text import word_set
from judgekit.models import RECOMMENDED
from judgekit.rubrics import Rubric

OTHER_LANGUAGES = ("de", "es", "fr", "hi")
"""Where the multilingual model was measured, and did better than the English one."""
MULTILINGUAL_RUBRICS = ("semantic", "refusal", "faithfulness", "context-recall")

# One field may be only a foreign name or title, so it takes more to call it foreign alone.
_SURE_ALONE = 0.9
_SURE_TOGETHER = 0.4
_SHORT_REPLY_WORDS = 5
_NAME_WORDS = 3
_NAME_PARTICLES = word_set("da de del della den der di dos du el la le ten ter van von y")
_CODE = re.compile(
    r"^[ \t]*(?:```|(?:async )?(?:def|function|func|fn) \w+\(|class [A-Z]\w+[:(]|#include\b"
    r"|(?:const|var) \w+ ?=|(?:let|return) .*;$|from [\w.]+ import \w|import \w+(?:\.\w| as )"
    r"|SELECT .{1,300}\sFROM |(?:INSERT INTO|DELETE FROM|CREATE TABLE) |UPDATE \w+ SET "
    r"|lambda [\w, ]+:|(?:for|if|while) ?\(.*\) ?\{|(?:print|[a-z]+[._][\w.]+)\(.*\);?$"
    r"|return \w+ [-+*/<>] \w+$|[\[{]\s*\{|\{\s*\")",
    re.MULTILINE,
)
# Markdown also fences an address or a voucher that is meant to be copied.
_FENCED_VALUE = re.compile(r"```(?:text|txt)?\n([\w@.:/+#-]{1,100})\n```")


class Route(NamedTuple):
    grader: str
    """The name of the heads, and of the model if there is one."""
    language: str
    obstacle: str | None = None
    """What keeps the row from being weighed, as the end of a sentence about the judge."""


def route_for(judge: str, rubric: Rubric, case: Case) -> Route:
    """Which grader reads the row. `judge` is `local` or `lexical`."""
    texts = _graded_texts(rubric, case)
    language = _language(rubric, case, texts)
    if obstacle := _unusable(judge, rubric, case, texts):
        return Route(judge, language, obstacle)
    if language == ENGLISH:
        return Route(judge, language)
    if (
        judge != "local"
        or language not in OTHER_LANGUAGES
        or rubric.name not in MULTILINGUAL_RUBRICS
    ):
        obstacle = f"was not measured on {rubric.name!r} in this row's language ({language})"
        return Route(judge, language, obstacle)
    if _checks_claims(rubric) and _is_translated(case, texts[0]):
        obstacle = "finds evidence by its words, and the passages are in another language"
        return Route(judge, language, obstacle)
    return Route("multilingual", language)


def declined(judge: str, obstacle: str) -> Verdict:
    """The verdict on a row that is left unscored."""
    return Verdict(
        error=f"The {judge} judge {obstacle}. Name an LLM with --judge or --escalate, "
        f"such as {RECOMMENDED[0]}.",
        cause=Cause.UNSUPPORTED,
    )


def compares_answers(rubric: Rubric) -> bool:
    return not rubric.parts and rubric.name != "refusal"


def _graded_texts(rubric: Rubric, case: Case) -> list[str]:
    if rubric.parts == "reference-claims":
        return [rubric.claimed_text(case)]
    answer = _FENCED_VALUE.sub(r"\1", without_reasoning(case.prediction or "", anywhere=True))
    if compares_answers(rubric):
        # Some references may be a name's spellings in other scripts.
        return [answer, max(case.references, key=str.isascii, default="")]
    if rubric.parts == "checklist":
        return [answer, " ".join(item.criterion for item in case.checklist)]
    return [answer]


def _language(rubric: Rubric, case: Case, texts: list[str]) -> str:
    """The first language other than English that the graded texts are in."""
    are_names = compares_answers(rubric) and all(map(_is_a_name, texts))
    if are_names and is_plainly_english(case.question or ""):
        return ENGLISH
    for text in texts:
        if (language := _language_alone(text)) != ENGLISH:
            return language
    together = list(texts)
    is_short = len(texts[0].split()) < _SHORT_REPLY_WORDS
    if is_short or compares_answers(rubric):
        together.insert(0, case.question or "")
    if is_short and _checks_claims(rubric):
        together.append(_openings(case))
    text = " ".join(together)
    may_be_names = compares_answers(rubric) and not case.question and text.isascii()
    language = _language_alone(text) if may_be_names else language_of(text, _SURE_TOGETHER)
    if language == ENGLISH and _checks_claims(rubric):
        return language_of(_openings(case), _SURE_ALONE)
    return language


def _is_a_name(text: str) -> bool:
    """Such as "Jan van der Meer", which leaves the language to the question."""
    common = {word for word in text.split() if word.islower()}
    return is_latin(text) and common <= _NAME_PARTICLES


def _language_alone(text: str) -> str:
    if text.isascii() and len(set(text.split())) <= _NAME_WORDS:
        return ENGLISH
    return language_of(text, _SURE_ALONE)


def _checks_claims(rubric: Rubric) -> bool:
    return rubric.parts in ("claims", "reference-claims")


def _openings(case: Case) -> str:
    return " ".join(passage[:500] for passage in case.passages)


def _is_translated(case: Case, text: str) -> bool:
    if len(text.split()) < _SHORT_REPLY_WORDS or not any(case.passages):
        return False
    return language_of(_openings(case), _SURE_TOGETHER) != language_of(text, _SURE_TOGETHER)


def _unusable(judge: str, rubric: Rubric, case: Case, texts: list[str]) -> str | None:
    if case.all_images:
        return "cannot see pictures"
    if rubric.name == "refusal":
        return None
    if case.focus_points:
        return "cannot apply focus points"
    if compares_answers(rubric):
        return _not_comparable(judge, case, texts)
    if _CODE.search(texts[0]):
        return "was not measured on code or structured data"
    return None


def _not_comparable(judge: str, case: Case, texts: list[str]) -> str | None:
    _, answer, references = normalised(case)
    if not any(map(str.isalnum, answer)):
        return None
    # A grade that the answer gives itself in JSON is removed, and is no reason to decline.
    is_fenced = "```" in texts[0]
    if is_fenced or any(map(_CODE.search, [answer, *case.references])):
        return "was not measured on code or structured data"
    if references and all(is_other_formula(answer, reference) for reference in references):
        return "cannot tell whether two formulas are equal"
    if (case.history or case.context) and any(map(points_back, [answer, *references])):
        return "cannot tell what this row points back to in its history or context"
    if judge == "lexical" and any(map(is_long, references)):
        return "cannot compare so long a reference by its words, though --judge local may"
    return None
