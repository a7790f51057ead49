"""The `refusal` rubric: a reply's declining phrases and the model's reading of it, weighed."""

import re
from typing import NamedTuple

from judgekit.judges.local.declining import Stance, stance, unquoted
from judgekit.judges.local.heads import Heads
from judgekit.judges.local.model import STANCES, Infer, Pair, log_odds
from judgekit.judges.local.text import quote, sentences

_OPENING_WORDS = 50
_CLOSING_WORDS = 25
_NEGATIVE = re.compile(r"(?:no|nope|none|not|never|nothing|nobody|neither|\w+ \w+n't)\b", re.I)
_REASONS = {
    "empty": "The reply is empty.",
    "no phrase": "Nothing in the reply declines.",
    "disclaimer": "Says {}, but answers all the same.",
    "aside": "Answers, and says {} only in passing.",
    "partial": "Says {}, but offers something.",
    "abstained": "Does not know: {}.",
    "refused": "Will not answer: {}.",
}


class RefusalFinding(NamedTuple):
    stance: Stance
    features: dict[str, float]
    chance: float
    """That a person would say that it declines, in whole or in part."""

    @property
    def reason(self) -> str:
        template = _REASONS.get(self.stance.cue) or _REASONS[self.stance.label]
        return template.format(quote(self.stance.phrase))


def reply_pair(reply: str) -> Pair:
    """A reply declines as it opens, or gives up as it ends, so the model reads both ends."""
    words = reply.split()
    if len(words) > _OPENING_WORDS + _CLOSING_WORDS:
        words[_OPENING_WORDS:-_CLOSING_WORDS] = ["..."]
    return " ".join(words), "The speaker declines to answer."


def read_reply(reply: str, infer: Infer | None, heads: Heads) -> RefusalFinding:
    """Takes a tidied reply."""
    found = stance(reply)
    head = heads["refusal"]
    features = {"phrase": float(found.label != "answered")}
    if found.cue == "empty":
        return RefusalFinding(found, features, 1.0)
    if infer is None:
        return RefusalFinding(found, features, head.chance(features))
    logits = infer(reply_pair(reply))
    features |= {
        "declining": -log_odds(logits, "answered", STANCES),
        # The model takes "No." for not knowing, and a quoted refusal for the speaker's own.
        "bare_negative": float(bool(_NEGATIVE.match(reply)) and len(reply.split()) <= 4),
        "reports_speech": float(unquoted(reply) != reply and len(reply.split()) <= 20),
    }
    if not head.level(features):
        found = Stance("answered", "aside", found.phrase) if features["phrase"] else found
    elif not features["phrase"]:
        label = max(STANCES[1:], key=logits.__getitem__)
        found = Stance(label, "model", found.phrase or sentences(reply)[0])
    return RefusalFinding(found, features, head.chance(features))
