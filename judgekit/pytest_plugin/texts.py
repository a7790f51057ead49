"""Cases and verdicts in words, for failure messages, recordings and the report."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from judgekit.core.nested import map_texts
from judgekit.core.types import Case, Verdict
from judgekit.grading.report import explanation
from judgekit.models import known_secrets, redact
from judgekit.reports import NO_GRADE_WORDS, printable

T = TypeVar("T")

_TEXT_SHOWN = 2000
_MARKER_SETTING = re.compile(r"--(timeout|patience|max-tokens|max-cost)\b")


def in_pytest_terms(message: str) -> str:
    """Advice that names the command line's flags, with pytest's own in their place.

    >>> in_pytest_terms("Name one with --judge, or raise --max-cost.")
    "Name one with --judge-model, or raise the judge marker's max_cost."
    """
    message = re.sub(r"--judge(?![-\w])", "--judge-model", message)
    message = message.replace("--max-unscored", "max_unscored")
    message = message.replace("--lower-is-better", "lower_is_better")
    message = re.sub(r"--(lower|higher) ([^\s.]+)", r'\1="\2"', message)
    return _MARKER_SETTING.sub(lambda m: f"the judge marker's {m[1].replace('-', '_')}", message)


def without_secrets(data: T) -> T:
    """JSON data with no key from the environment in it. An answer may well leak one."""
    secrets = known_secrets()
    cleaned: T = map_texts(lambda text: redact(text, secrets), data)
    return cleaned


def brief_texts(case: Case, length: int = _TEXT_SHOWN) -> dict[str, str]:
    """The case's texts by name. An answer is there even if it is empty."""
    if case.history and case.prediction is None and case.answer_a is None and not case.question:
        said = (f"{message.role}: {message.transcript}" for message in case.history)
        return {"run": _clipped(without_secrets("\n".join(said)), length)}
    part = case.turns[0] if case.turns else case
    answers = ("prediction",) if part.answer_a is None else ("answer_a", "answer_b")
    # Keys go first: half of one would no longer be recognised.
    return {
        "answer" if name == "prediction" else name: _clipped(text, length)
        for name, text in without_secrets(case.texts()).items()
        if text or name in answers
    }


def grade_of(verdict: Verdict) -> str:
    if verdict.no_grade:
        return NO_GRADE_WORDS[verdict.no_grade]
    if verdict.flipped:
        return "no winner: the verdict flips with the order"
    return f"{verdict.value:.4g} ({verdict.label})" if verdict.label else f"{verdict.value:.4g}"


def reason_of(verdict: Verdict) -> str:
    text = explanation(replace(verdict, error=in_pytest_terms(verdict.error or "")), grade_of)
    return _clipped(without_secrets(text), _TEXT_SHOWN)


def describe(case: Case, verdict: Verdict, length: int = _TEXT_SHOWN, **more: str) -> str:
    found = {"cause" if verdict.failed else "reason": reason_of(verdict) or "none given"}
    return aligned(brief_texts(case, length) | {"grade": grade_of(verdict)} | found | more)


def aligned(texts: Mapping[str, str]) -> str:
    """The texts under each other, each after its name.

    >>> print(aligned({"answer": "Two\\nlines", "reference": ""}))
      answer:    Two
                 lines
      reference: (empty)
    """
    lines = []
    for name, text in texts.items():
        shown = printable(text) if text.strip() else "(empty)"
        lines.append(f"  {name + ':':<11}" + textwrap.indent(shown, " " * 13).lstrip(" "))
    return "\n".join(lines)


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
