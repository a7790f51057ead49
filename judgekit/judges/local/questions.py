"""What kind of answer a question asks for."""

from judgekit.judges.local.text import any_of

ASKS_FOR_ONE = any_of(r"(?:where|when|how (?:many|much|long|old)|(?:name|give) (?:one|an?))\b")
ASKS_FOR_ORDER = any_of(r"(?:rank|sort|sequence|chronological\w*|(?:in|the|what) order)\b")
ASKS_FOR_REASONS = any_of(
    r"(?:why|explain|define|how (?:do|does|did|is|are|can))\b",
    r"what (?:is|are|was) the (?:\w+ )?(?:role|purpose|function|difference)",
)
ASKS_ABOUT_THE_PAST = any_of(
    r"before|previous|former|original|initial|used to|first|old\b|earlier|chang|from\b|history"
)
OFFERS_A_CHOICE = any_of(r"(?:or|versus|vs)\b")
_PLURAL = any_of(
    r"(?:list|all|both|two|three|four|five|are|were)\b", r"(?:which|what) (?:\w+ )?\w+[^\Wsiu]s\b"
)


def asks_for_several(question: str) -> bool:
    return bool(_PLURAL.search(question)) and not ASKS_FOR_ONE.match(question)
