"""Reading a language model's list of claims, and holding each to the texts that it names."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from judgekit.core.types import Case, Cause, Json, Verdict
from judgekit.core.types.sentences import sentence_spans
from judgekit.models import Unreadable
from judgekit.reports import counted

NO_CLAIM = "The answer makes no claim."
MADE_UP = (
    "The judge called a claim supported and quoted evidence that is not in the passages, so the "
    "claim counts as unsupported."
)
_WORD = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af]|[^\W_\u2e80-\u9fff\uac00-\ud7af]+")
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?|\n|(?<=[.!?])\s")
_MOST_NAMED = 3
_STEM_LETTERS = 4
_FRAGMENT_WORDS = 4


def claim_reason(label: str, evidence: str | None) -> str:
    if label == "unsupported":
        return "The passages do not say this."
    says = "A passage says" if label == "supported" else "A passage says otherwise"
    return f"{says}: {evidence}" if evidence else f"{says}."


def claims_verdict(claims: Sequence[Verdict]) -> Verdict:
    """The share of the claims that are supported. Saying nothing earns no grade."""
    if not claims:
        return Verdict(reason=NO_CLAIM, cause=Cause.NO_CLAIM)
    # Otherwise an answer could hide a false claim by repeating a true one.
    distinct: dict[object, Verdict] = {}
    for claim in claims:
        distinct.setdefault((_words(claim.name or ""), claim.label, claim.evidence), claim)
    claims = list(distinct.values())
    failing = [claim for claim in claims if not claim.value]
    supported = len(claims) - len(failing)
    reason = f"The passages support {supported} of {counted(len(claims), 'claim')}."
    return Verdict(
        supported / len(claims),
        reason=reason + named("Not supported", failing),
        parts=tuple(claims),
        warnings=tuple({warning for claim in claims for warning in claim.warnings}),
    )


def named(heading: str, parts: Sequence[Verdict]) -> str:
    """A sentence that lists the first few parts; empty if there are none."""
    names = "; ".join((part.name or "").rstrip(".") for part in parts[:_MOST_NAMED])
    more = f"; and {len(parts) - _MOST_NAMED} more" if len(parts) > _MOST_NAMED else ""
    return f" {heading}: {names}{more}." if parts else ""


class ClaimReader:
    """Checks that each claim is in `text`, and that its evidence is in the passages."""

    def __init__(self, text: str, case: Case) -> None:
        self._text = text
        self.spans = sentence_spans(text)
        self._passages = [_words(passage) for passage in case.passages]
        self._in_text = _stems(text)
        asked = [case.question or "", *(each.text for each in case.history if each.role != "tool")]
        self._in_context = self._in_text | _stems(" ".join(asked))

    def verdicts(self, listed: Sequence[Json]) -> list[Verdict]:
        """One for each claim that the text makes. One that it does not make earns nothing."""
        # A claim that is listed twice would count twice.
        distinct = {(each["sentence"], _words(each["claim"])): each for each in listed}.values()
        for each in distinct:
            if not 1 <= each["sentence"] <= len(self.spans):
                raise Unreadable(f"there is no sentence {each['sentence']}")
        made = [
            each
            for each in distinct
            if each["verdict"] != "supported" or self._is_made(each["sentence"], each["claim"])
        ]
        checked = {each["sentence"] for each in made}
        for each in distinct:
            # Leaving such a claim out would let its sentence pass unchecked.
            if each["sentence"] not in checked:
                raise Unreadable(
                    f"sentence {each['sentence']} does not make the claim listed for it; give "
                    "each claim in its sentence's own words"
                )
        return [self._verdict(**each) for each in made]

    def _is_made(self, sentence: int, claim: str) -> bool:
        """Whether the claim is in the text's words, with perhaps a subject from the question."""
        start, end = self.spans[sentence - 1]
        own = _stems(self._text[start:end])
        stems = _stems(claim)
        borrowed = stems - self._in_context
        if not stems or stems <= self._in_text:
            return True
        is_fragment = len(_WORD.findall(self._text, start, end)) <= _FRAGMENT_WORDS
        if not (is_fragment or stems & own) or 2 * len(borrowed) > len(stems):
            return False
        # The likeliest slip is to copy a passage's version of the sentence, with the right number
        # or name in place of the wrong one.
        replaced = own - stems
        copied = any(_words(claim) in passage for passage in self._passages)
        return not (replaced and borrowed and (copied or _each_has_a_number(borrowed, replaced)))

    def _verdict(self, sentence: int, claim: str, evidence: str, verdict: str) -> Verdict:
        start, end = self._place(claim, *self.spans[sentence - 1])
        quoted = self._is_quoted(evidence)
        made_up = verdict == "supported" and not quoted
        reason = claim_reason(verdict, evidence if quoted else None)
        return Verdict(
            float(verdict == "supported" and quoted),
            "unsupported" if made_up else verdict,
            f"The judge's quotation is not in the passages: {evidence!r}" if made_up else reason,
            name=claim.strip() or self._text[start:end],
            kind="claim",
            start=start,
            end=end,
            evidence=evidence if quoted else None,
            warnings=(MADE_UP,) if made_up else (),
        )

    def _place(self, claim: str, start: int, end: int) -> tuple[int, int]:
        """The stretch of its sentence that a claim's words come from, or else all of it."""
        claim = claim.strip()
        if claim and (found := self._text.find(claim, start, end)) >= 0:
            return found, found + len(claim)
        words = list(_WORD.finditer(self._text, start, end))
        wanted = _words(claim).split()
        matcher = SequenceMatcher(None, [word[0].casefold() for word in words], wanted)
        shared = [block for block in matcher.get_matching_blocks() if block.size]
        if 2 * sum(block.size for block in shared) <= len(wanted):
            return start, end
        return words[shared[0].a].start(), words[shared[-1].a + shared[-1].size - 1].end()

    def _is_quoted(self, evidence: str) -> bool:
        """Whether the passages have it, apart from case, spacing, punctuation and ellipses."""
        pieces = [
            _loosened(words) for piece in _OMISSION.split(evidence) if (words := _words(piece))
        ]
        return bool(pieces) and all(any(p in text for text in self._passages) for p in pieces)


def _words(text: str) -> str:
    words = _WORD.findall(text.casefold())
    return f" {' '.join(words)} " if words else ""


def _loosened(words: str) -> str:
    """A long quotation may start or end inside a word, since scraped text runs words together.

    >>> _loosened(" heat the grill to 200 ")
    'heat the grill to 200 '
    """
    if len(words.split()) <= _FRAGMENT_WORDS:
        return words
    return re.sub(r"^ (?=\D)|(?<=\D) $", "", words)


def _stems(text: str) -> set[str]:
    """Numbers whole, and words by their start. Short words in Latin letters are mostly grammar."""
    stems = set()
    for word in _WORD.findall(text.casefold()):
        if word[0].isdigit():
            stems.add(word.lstrip("0") or "0")
        elif len(word) >= _STEM_LETTERS or not word.isascii():
            stems.add(word[:_STEM_LETTERS])
    return stems


def _each_has_a_number(*sets: set[str]) -> bool:
    """Whether each of the sets holds a number."""
    return all(any(stem[0].isdigit() for stem in stems) for stems in sets)
