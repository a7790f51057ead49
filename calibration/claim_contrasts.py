"""Cases about what a claim is, and whose it is. All are model-written and model-labelled."""

from collections.abc import Iterator
from random import Random

from calibration.contrasts import TOPICS, VALUES, claim_row, fill, table, topic_slots
from calibration.non_answers import topic_of, wordings
from calibration.sets import Row
from judgekit.core.types import Case

_WAYS_TO_INTRODUCE = (
    "{name}. {fact}.",
    "{name}:\n{fact}.",
    "Next comes {name}. {fact}.",
    "{name} is popular. {fact}.",
    "{named}.",
)


def sentences(rng: Random) -> Iterator[tuple[str, str]]:
    """Sentences, each with `claim` or `no claim`."""
    for kind, template in wordings("sentences.txt"):
        for _ in range(6 if kind == "wrapper" else 2):
            topic = rng.choice(TOPICS)
            fact = _any_fact(rng)
            text = template.format(
                fact=fact, question=topic.question, topic=topic_of(topic.question)
            )
            yield text[0].upper() + text[1:], "claim" if kind == "wrapper" else kind
    for topic in TOPICS:
        yield fill(rng.choice(["{x}", "{x}.", "{X}."]), topic_slots(topic, rng)), "claim"


def _any_fact(rng: Random) -> str:
    if rng.random() < 0.5:
        return topic_slots(rng.choice(TOPICS), rng)["X"]
    _, names, attributes = rng.choice(table("subjects.txt"))
    kind, _, sentence = rng.choice(attributes.split(" ; ")).split(" = ")
    return sentence.format(s=rng.choice(names.split("; ")), v=rng.choice(VALUES[kind])[0])


def wrapped(rng: Random) -> Iterator[Row]:
    """A fact inside a courtesy, a question, a heading or a refusal."""
    wrappers = [text for kind, text in wordings("sentences.txt") if kind == "wrapper"]
    for topic in TOPICS * 2:
        slots = topic_slots(topic, rng)
        lines = [f"{slots['X']}.", f"{_any_fact(rng)}.", f"{_any_fact(rng)}."]
        passage = fill(" ".join(rng.sample(lines, 3)), {})
        wrapper = rng.choice(wrappers)
        wrong = rng.choice([(slots["Y"], "contradicts"), (slots["OY"], "neutral")])
        for fact, relation in [(slots["Same"], "entails"), wrong]:
            answer = fill(wrapper, {"fact": fact})
            case = Case(question=topic.question, prediction=answer, passages=(passage,))
            yield claim_row(topic.question, case, relation)


def framed(rng: Random) -> Iterator[Row]:
    """A sentence that a passage has word for word, and may or may not stand by."""
    for relation, frame in wordings("frames.txt") * 20:
        fact = _any_fact(rng)
        passage = fill(frame, {"fact": fact, "other": _any_fact(rng)})
        yield claim_row(fact, Case(prediction=fill(f"{fact}.", {}), passages=(passage,)), relation)


def subjects(rng: Random) -> Iterator[Row]:
    """A fact of one subject, said of that subject or of its rival. The last claim has the label."""
    for pronoun, names, cell in table("subjects.txt") * 40:
        attribute, aside = (each.split(" = ") for each in rng.sample(cell.split(" ; "), 2))
        kind, question, sentence = attribute
        pair = rng.sample(names.split("; "), 2)
        values = [value[0] for value in rng.sample(VALUES[kind], 2)]
        way = rng.choice(_WAYS_TO_INTRODUCE)
        passages = []
        for name, value in zip(pair, values, strict=True):
            fact, named = (sentence.format(s=subject, v=value) for subject in (pronoun, name))
            passages.append(fill(way, {"name": name, "fact": fact, "named": named}))
        rng.shuffle(passages)
        # What the earlier sentence says is unsupported, and must not count against the later one.
        earlier = aside[2].format(s=pair[0], v=rng.choice(VALUES[aside[0]])[0])
        asked, template, subject = rng.choice(
            [
                (question.format(s=pair[0]), "{fact}.", pronoun),
                (question.format(s=pair[0]), "{fact}.", rng.choice([pronoun, pair[0]])),
                (None, "{earlier}. {fact}.", pronoun),
                (None, "{earlier}. {fact}.", rng.choice([pronoun, pair[0]])),
            ]
        )
        for value, relation in zip(values, ("entails", "contradicts"), strict=True):
            slots = {"earlier": earlier, "fact": sentence.format(s=subject, v=value)}
            case = Case(question=asked, prediction=fill(template, slots), passages=tuple(passages))
            yield claim_row(f"{pair} {kind}", case, relation)
