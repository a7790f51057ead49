"""A stand-in for your app. It answers with the sentence that is most like the question."""

import re

POLICY = [
    "You can return an unused item within 30 days.",
    "A refund reaches your account in five working days.",
    "Standard delivery costs 4 euros.",
    "Express delivery arrives the next day.",
    "Bicycles have a warranty of two years.",
    "Gift cards are valid for 18 months.",
    "Our warehouse is in Rotterdam.",
    "The helpline opens at 8 am.",
    "Students get a discount of 10 percent.",
    "A helmet is replaced after a crash for half price.",
]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def reply(messages: list[dict[str, str]]) -> dict[str, object]:
    """Takes OpenAI-style messages. It may return plain text, or this, or {"messages": […]}."""
    asked = words(messages[-1]["content"])
    passage = max(POLICY, key=lambda sentence: len(asked & words(sentence)))
    return {"answer": passage, "passages": [passage]}
