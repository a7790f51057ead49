"""Weighting a grade by the judge's own token probabilities (G-Eval; Liu et al., 2023)."""

import math
import re
from collections import defaultdict

from judgekit.models import Reply
from judgekit.rubrics import Level, Scale

_PADDING = ' \t\r\n":,}'


def weighted_value(
    reply: Reply, span: tuple[int, int], key: str, level: Level, scale: Scale
) -> float | None:
    """The expected grade at the position of the field `key`; None if the tokens cannot give it.

    A grade may span tokens, as 10 and 0.75 can. At each, the probability that leaves the
    written path goes to the level that it spells, and the rest carries on.
    """
    spoken = "".join(token.text for token in reply.tokens)
    field = re.compile(rf'(?<!\\)"{re.escape(key)}"\s*:\s*"?([^",}}\n]*[^",}}\s])', re.I)
    stated = list(field.finditer(reply.text, *span))
    # Tokens may cover reasoning that the text lacks, so the field is counted from the end.
    later = len(field.findall(reply.text, stated[-1].end())) if stated else 0
    heard = list(field.finditer(spoken))
    if not stated or len(heard) <= later or scale.find(heard[-1 - later][1]) != level:
        return None
    start, end = heard[-1 - later].span(1)

    mass: dict[float, float] = defaultdict(float)
    position = 0
    on_path = 1.0
    for token in reply.tokens:
        begins = position
        position += len(token.text)
        if position <= start or begins > end:
            continue
        written = spoken[start:begins]
        for text, logprob in token.alternatives:
            if text != token.text and (other := _level_starting(written + text, scale)):
                mass[other.value] += on_path * math.exp(min(logprob, 0))
        own = [logprob for text, logprob in token.alternatives if text == token.text]
        if not own and begins < end:
            return None
        on_path *= math.exp(min(own[0], 0)) if own else 1
    mass[level.value] += on_path
    total = math.fsum(mass.values())
    return math.fsum(value * share for value, share in mass.items()) / total if total > 0 else None


def _level_starting(text: str, scale: Scale) -> Level | None:
    """The level that a text is, or is the only possible start of."""
    start = text.strip(_PADDING).casefold()
    if not start:
        return None
    if level := scale.find(start):
        return level
    spellings = zip(scale.levels, map(str, scale.choices), strict=True)
    options = [level for level, spelling in spellings if spelling.casefold().startswith(start)]
    return options[0] if len(options) == 1 else None
