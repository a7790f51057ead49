"""Letters that a sign makes into another name: grades, blood types, notes and languages."""

import re

# With other letters a sign is mostly a charge, which people leave out: "the Na/K pump".
_SIGNED = re.compile(
    r"""
    (?<![\w.'°-]) (?P<letters> AB | (?P<letter>[A-GO])(?P=letter){0,2} )
    (?:
        (?P<sign> \+\+ | [+#♯♭](?!\w) )
        # Before most words a dash is punctuation, as in "B- Paris".
        | (?P<minus>-) (?= [.,;:!?)"'] | $ | \s(?:in|on|for|at|with|from|and|or)\b )
        | (?! [\w+#'-] | \.\w | \s[-+#] )
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
_ARTICLE = re.compile(r"A (?!m(?:aj|in)or\b)[a-z]")
_SIGN_IN_WORDS = re.compile(r"\b(?:plus|minus|sharp|flat|pos(?:itive)?|neg(?:ative)?|ve)\b", re.I)


def other_sign(question: str, answer: str, reference: str) -> tuple[str, str] | None:
    """What the answer and the reference give, if it is the same letters with another sign.

    >>> other_sign("", "She got a B-.", "B"), other_sign("", "Mostly C, not C++.", "C")
    (('B-', 'B'), None)
    """
    if _SIGN_IN_WORDS.search(f"{answer} {reference}"):  # "O positive" is for the model to read.
        return None
    wanted, given = _signed_letters(reference), _signed_letters(answer)
    # An answer may repeat a name from the question without offering it.
    offered = given - wanted - _signed_letters(question)
    for letters, sign in sorted(wanted - given):
        for other_letters, other in sorted(offered):
            if other_letters == letters:
                return letters + other, letters + sign
    return None


def _signed_letters(text: str) -> set[tuple[str, str]]:
    found = set()
    for match in _SIGNED.finditer(text):
        if not _ARTICLE.match(text, match.start()):
            sign = match["sign"] or match["minus"] or ""
            found.add((match["letters"], sign.replace("♯", "#")))
    return found
