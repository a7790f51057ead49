"""Kinds of answer that need no weighing. Each rule settles a comparison or passes it on."""

from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.findings import Ruling
from judgekit.judges.local.rules.guesses import one_of_several_guesses
from judgekit.judges.local.rules.lists import whole_list
from judgekit.judges.local.rules.literal import (
    quotes_the_reference,
    same_amount,
    same_date,
    same_era,
    same_identifiers,
)
from judgekit.judges.local.rules.polarity import same_yes_or_no

# The rules that can fail an answer come before those that would pass it for its words.
_RULES = (
    same_identifiers,
    same_yes_or_no,
    one_of_several_guesses,
    whole_list,
    same_amount,
    same_date,
    same_era,
    quotes_the_reference,
)


def first_ruling(pair: Comparison) -> Ruling | None:
    return next(filter(None, (rule(pair) for rule in _RULES)), None)
