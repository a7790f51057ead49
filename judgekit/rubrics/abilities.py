"""The six conversational abilities that the `mmrc` rubric tells apart."""

import re

ABILITIES = {
    "IE": "Information Extraction",
    "CR": "Cross-turn Reasoning",
    "IU": "Information Update",
    "IM": "Image Management",
    "MR": "Memory Recall",
    "AR": "Answer Refusal",
}
_OTHER_NAMES = [
    ("CR", "Multi-turn Reasoning"),
    ("IU", "Information Updating"),
    ("MR", "Memory Retrieval"),
]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


_CODES = {_letters(code): code for code in ABILITIES} | {
    _letters(name): code for code, name in [*ABILITIES.items(), *_OTHER_NAMES]
}


def ability_code(name: str) -> str | None:
    """The code for an ability's code or name, in any case; None if it is not one of the six.

    >>> ability_code("multi_turn reasoning")
    'CR'
    """
    return _CODES.get(_letters(name))
