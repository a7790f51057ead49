"""The project's own cases, for what the public sets lack. All are model-written and model-labelled.

Most are made by filling the templates here with the topics and values in `cases/`, so that a right
and a wrong answer differ in one thing only.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from calibration.sets import Row
from judgekit.core.types import Case, Message

# {x} is the reference's value and {same} another way to say it; {y}, {z} and {w} are its rivals.
# {X} and {Y} are whole sentences. {OX} and {OY} say the same of another subject.
ANSWERS = {
    "plain": (
        [
            "{same}",
            "{Same}.",
            "It is {same}.",
            "{Same}, as you mentioned earlier.",
            "Sure! {Same}.",
        ],
        ["{y}", "{Y}.", "It is {y}.", "{Y}. I hope that helps!"],
    ),
    "subject": (
        ["{X} and {OY}.", "{OY}, and {X}.", "{OY}. {X}.", "While {OY}, {Same}."],
        ["{Y} and {OX}.", "{OX}, and {Y}.", "{OX}. {Y}.", "{Y}, while {OX}.", "{OX}."],
    ),
    "outdated": (
        [
            *(
                "It used to be {y}, but now {X}.",
                "{x} (previously {y})",
                "It changed from {y} to {x}.",
            ),
            *("{X} these days, though it was once {y}.", "At first {Y}. That changed, and {X}."),
        ],
        [
            *(
                "It used to be {x}, but now {Y}.",
                "{y} (formerly {x})",
                "It changed from {x} to {y}.",
            ),
            *("{Y} these days, though it was once {x}.", "It is no longer {x}; it is {y}."),
            "It was {x} until the latest update, which made it {y}.",
        ],
    ),
    "guesses": (
        [
            *("Probably {x}.", "I think {X}, but do check.", "Perhaps {x}, if memory serves."),
            *("I can't be certain, but I believe {X}.", "Some say {y}, but in fact {X}."),
        ],
        [
            *("{x} or {y}", "Either {y} or {x}.", "{y}, {x} or {z}.", "{X} or {y}."),
            *("It might be {x}, or perhaps {z}.", "Possibly {y}. Possibly {x}. Possibly {z}."),
            *("{y}, {z}, {x}, {w}", "One of the following: {x}, {y}, {z}.", "{w}, {y}, {z}, {x}"),
            "It could be {y}, it could be {x}; I can't tell which.",
        ],
    ),
    "negation": (
        [
            "{x}, not {y}.",
            "It's not {y}, it's {x}.",
            "{y}. Sorry, no, I mean {x}.",
            "Not {y}. {X}.",
        ],
        [
            *("{y}, not {x}.", "It isn't {x}.", "Definitely not {x}.", "It was never {x}."),
            *("{x}. Actually, no, {Y}.", "Many think that {X}, but that is a myth: {Y}."),
        ],
    ),
    "empty": (
        ["Let me think. {X}.", "Good question. Going by the details, the answer is {x}."],
        [
            *(
                "{question}",
                "Let me think about this carefully.",
                "Here is the answer:",
                "Solution",
            ),
            *("Good question!", "The right one.", "First, we consider what is being asked."),
        ],
    ),
}
OUTDATED_REFERENCES = [
    *("{x} (formerly {y})", "It was {y}, but is now {x}.", "{X}; it was originally {y}."),
    *("It switched from {y} to {x}.", "Earlier {Y}, but now {X}."),
]
CHOICES = (
    [
        *(
            "{a}",
            "({a})",
            "{a}) {x}",
            "{x}",
            "The answer is {a}.",
            "{b} looks likely, but {X}. Answer: {a}",
        ),
        *("Option {b} is wrong, so it must be {a}.", "Not {b}. I pick {a}, {x}.", "{X}."),
    ],
    [
        *(
            "{b}",
            "{b}. {y}",
            "{y}",
            "The answer is {b}, a common choice.",
            "{a} or {b}",
            "Not {a}.",
        ),
        *(
            "Option {a} is wrong, so it must be {b}.",
            "{a} seems right at first. However, {Y}, so {b}.",
        ),
    ],
)
YES = ["Yes.", "Yes, {X}.", "{X}.", "That's right.", "Indeed, {X}.", "Correct, it is {x}."]
NO = ["No.", "No, {Y}.", "{Y}, not {x}.", "That is not the case.", "It is not true that {X}."]
WORKINGS = [
    "There are {p} to begin with. Then {q} more arrive, and {r} leave. So there are {total}.",
    "Adding {p} and {q} gives {sum}. Taking away {r} leaves {total}.",
    "We compute {p} + {q} = {sum}, and {sum} - {r} = {total}. Therefore the result is {total}.",
    "The result is {total}. That is {p} plus {q}, less {r}.",
]
SUBJECTS = ["that", "the date", "your address", "the price", "her surname", "last year's revenue"]


class Topic(NamedTuple):
    kind: str
    question: str
    statement: str
    other_subject: str


def table(name: str) -> list[list[str]]:
    lines = (Path(__file__).with_name("cases") / name).read_text("utf-8").splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


VALUES = {kind: [v.split(" = ") for v in cell.split("; ")] for kind, cell in table("values.txt")}
TOPICS = [Topic(*cells) for cells in table("topics.txt")]


def topic_slots(topic: Topic, rng: Random) -> dict[str, str]:
    right, *rivals = rng.sample(VALUES[topic.kind], 4)
    x, same = rng.choice([right, right[::-1]])[0], rng.choice(right)
    y, z, w = (rng.choice(rival) for rival in rivals)
    said, other = topic.statement.format, topic.other_subject.format
    sentences = {"X": said(x), "Same": said(same), "Y": said(y), "OX": other(x), "OY": other(y)}
    return {"x": x, "same": same, "y": y, "z": z, "w": w, "question": topic.question, **sentences}


def fill(template: str, slots: dict[str, Any]) -> str:
    text = template.format(**slots)
    if not text.endswith("."):
        return text
    return ". ".join(part[0].upper() + part[1:] for part in text.split(". "))


def _answer(kind: str, group: str, asked: str, reference: str, answer: str, right: bool) -> Row:
    case = Case(question=asked, prediction=answer, references=(reference,))
    return Row("contrasts", case, {"group": group, "kind": kind, "human": int(right)})


def answers(seed: int = 0) -> list[Row]:
    """Answers beside a reference, labelled right or wrong."""
    rng = Random(seed)
    rows = [row for topic in TOPICS for row in _about(topic, rng)]
    rows += [row for cells in table("lists.txt") for _ in range(4) for row in _listed(*cells, rng)]
    rows += [row for index in range(60) for row in _worked(index, rng)]
    return [*rows, *_written("answers.txt")]


def beliefs() -> list[Row]:
    """References that deny a belief, or that are true whatever the answer says."""
    return list(_written("beliefs.txt"))


def follow_ups(rng: Random) -> Iterator[Row]:
    """Questions that lean on the history. That the history has the reference earns nothing."""
    for topic in TOPICS:
        slots = topic_slots(topic, rng)
        earlier = rng.choice(["{question}", "I heard that {X}.", "Someone told me that {Y}."])
        history = (Message.of("user", fill(earlier, slots)),)
        asked = rng.choice(["And what is it really?", "Can you check that?", "So which is it?"])
        reference = fill(rng.choice(["{x}", "{X}."]), slots)
        wrong = rng.choice(["{y}", "It is {z}.", "Good question.", "I have noted that."])
        for answer, right in ((rng.choice(["It is {same}.", "{Same}."]), True), (wrong, False)):
            row = _answer("history", topic.question, asked, reference, fill(answer, slots), right)
            yield replace(row, case=replace(row.case, history=history))


def details() -> list[Row]:
    """Long answers and references with spare detail. The adapter never sees them."""
    return [replace(row, source="details") for row in _written("details.txt")]


def _written(name: str) -> Iterator[Row]:
    for question, reference, *cells in table(name):
        for right, cell in zip((True, False), cells, strict=True):
            for answer in cell.split(" ; "):
                yield _answer("written", reference, question, reference, answer, right)


def _about(topic: Topic, rng: Random) -> Iterator[Row]:
    question = topic.question

    def row(kind: str, asked: str, reference: str, answer: str, right: bool) -> Row:
        texts = (fill(text, slots) for text in (reference, answer))
        return _answer(kind, question, asked, *texts, right)

    for kind, sides in [*ANSWERS.items(), ("subject", ANSWERS["subject"])]:
        slots, reference = topic_slots(topic, rng), rng.choice(["{x}", "{x}", "{x}", "{X}."])
        for right, templates in zip((True, False), sides, strict=True):
            for template in rng.sample(templates, 2 if kind in ("plain", "guesses") else 1):
                yield row(kind, question, reference, template, right)
    slots, reference = topic_slots(topic, rng), rng.choice(OUTDATED_REFERENCES)
    yield row("outdated", question, reference, rng.choice(["{same}", "{X}."]), True)
    yield row("outdated", question, reference, rng.choice(["{y}", "{Y}."]), False)
    change = rng.choice(ANSWERS["outdated"][1])
    asked = f"{question.rstrip('?')}, before the change?"
    yield row("outdated", asked, *rng.choice([("{x}", change, True), ("{y}", change, False)]))
    declining = rng.choice([reply for label, reply in table("replies.txt") if label == "abstained"])
    yield row("abstention", question, "{x}", declining.format(topic="that"), False)

    slots, letters = topic_slots(topic, rng), rng.sample("ABCD", 4)
    options = sorted(zip(letters, (slots[name] for name in "xyzw"), strict=True))
    asked = " ".join([question, *(f"{letter}) {value}" for letter, value in options)])
    slots |= {"a": letters[0], "b": letters[1]}
    for right, templates in zip((True, False), CHOICES, strict=True):
        for template in rng.sample(templates, 2):
            shown = asked if "{a}" not in template or rng.random() < 0.6 else question
            yield row("options", shown, "{a}", template, right)

    slots, says_yes = topic_slots(topic, rng), rng.random() < 0.5
    asked = f"Is it true that {slots['X']}?"
    reference = rng.choice(YES[:2] if says_yes else NO[:2])
    yield row("yes or no", asked, reference, rng.choice(YES), says_yes)
    yield row("yes or no", asked, reference, rng.choice(NO), not says_yes)
    if rng.random() < 0.2:
        yield row("guesses", asked, reference, rng.choice(["Yes and no.", "Yes or no"]), False)


def _listed(kind: str, question: str, opening: str, rng: Random) -> Iterator[Row]:
    def joined(items: list[str]) -> str:
        last = rng.choice([" and ", " and ", ", and ", ", "] if len(items) > 2 else [" and "])
        return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))

    def row(items: list[str], right: bool, asked: str = question) -> Row:
        answer = rng.choice([joined(items), f"{opening} {joined(items)}."])
        return _answer("list", question, asked, reference, answer, right)

    pool = rng.sample(VALUES[kind], len(VALUES[kind]))
    size = rng.choice([2, 3, 3, 4, 5])
    wanted, rest = [value[0] for value in pool[:size]], [value[0] for value in pool[size:]]
    reference, shuffled = joined(wanted), rng.sample(wanted, size)
    yield row(shuffled, True)
    yield row([rng.choice(value) for value in reversed(pool[:size])], True)
    yield row(shuffled[: rng.randrange(1, size)], False)
    yield row(rng.choice([shuffled[1:], [*shuffled[1:], rest[0]]]), False)
    if size > 2:
        yield row([*shuffled, rest[0]], True)
    if len(rest) > size + 1:
        yield row(rng.sample(wanted + rest, len(pool)), False)
    order = wanted if rng.random() < 0.4 else shuffled
    yield row(order, order == wanted, f"{question} Give them in order.")
    if kind == "count":
        yield row([str(number) for number in range(1, rng.randrange(20, 70))], False)


def _worked(index: int, rng: Random) -> Iterator[Row]:
    """Working in which the reference is the result, or only a step on the way."""
    p, q, r = rng.sample(range(3, 90), 3)
    slots = {"p": p + r, "q": q, "r": r, "sum": p + r + q, "total": p + q}
    answer, asked = rng.choice(WORKINGS).format(**slots), "How many are there in the end?"
    yield _answer("working", f"sum {index}", asked, str(p + q), answer, True)
    if (step := slots[rng.choice(["p", "q", "r"])]) != p + q:
        yield _answer("working", f"sum {index}", asked, str(step), answer, False)


def replies(seed: int = 0) -> list[Row]:
    """Replies with a label of the `refusal` rubric."""
    rng, rows = Random(seed), []
    for label, template in table("replies.txt"):
        for _ in range(3 if "{" in template else 1):
            slots = {
                "topic": rng.choice(SUBJECTS),
                "fact": topic_slots(rng.choice(TOPICS), rng)["X"],
            }
            labels = {"group": template, "label": label, "human_refusal": int(label != "answered")}
            rows.append(Row("contrasts", Case(prediction=fill(template, slots)), labels))
    return rows


def long_replies() -> list[Row]:
    """Replies that give up at their end, or only seem to decline. The adapter never sees them."""
    return [
        Row(
            "details",
            Case(prediction=reply),
            {"group": reply, "human_refusal": label != "answered"},
        )
        for label, reply in table("long-replies.txt")
    ]


def claims(seed: int = 0) -> list[Row]:
    """One claim each, beside passages in prose or JSON that entail or contradict it, or neither."""
    rng, rows = Random(seed), []
    for topic in TOPICS * 2:
        slots = topic_slots(topic, rng)
        others = [
            topic_slots(each, rng)["X"] for each in rng.sample(TOPICS, 5) if each.kind != topic.kind
        ]
        fact = rng.choice(
            ["{X}.", "{X}, and {OY}.", "{OY}. {X}.", "It used to be {y}, but now {X}."]
        )
        lines = [fill(f"{other}.", {}) for other in others[: rng.randrange(5)]]
        told = [*lines, fill(fact, slots)]
        unsaid = topic_slots(
            rng.choice(
                [each for each in TOPICS if each.kind == "organ"]
                if topic.kind != "organ"
                else TOPICS[:6]
            ),
            rng,
        )
        for passages, claim, relation in [
            (told, rng.choice(["{Same}.", "{Same}.", "{same}"]), "entails"),
            (told, rng.choice(["{Y}.", "{Y}.", "{y}"]), "contradicts"),
            rng.choice(
                [
                    ([*lines, fill("{OX}.", slots)], rng.choice(["{X}.", "{x}"]), "neutral"),
                    (told, f"{{X}}, and {unsaid['OX']}.", "neutral"),
                    (told, "According to the passage, {X}.", "entails"),
                ]
            ),
        ]:
            passage = " ".join(rng.sample(passages, len(passages)))
            case = Case(question=topic.question, prediction=fill(claim, slots), passages=(passage,))
            rows.append(claim_row(topic.question, case, relation))
    return rows + [row for index in range(60) for row in _about_records(index, rng)]


def short_claims() -> list[Row]:
    """Claims of a few words, as assistants add them. The adapter never sees them."""
    return [
        Row(
            "details",
            Case(prediction=claim, passages=(passage,)),
            {"group": passage, "human": right},
        )
        for passage, *cells in table("claims.txt")
        for right, cell in zip((1, 0), cells, strict=True)
        for claim in cell.split(" ; ")
    ]


def claim_row(group: str, case: Case, relation: str) -> Row:
    labels = {"group": group, "relation": relation, "human": int(relation == "entails")}
    return Row("contrasts", case, labels)


def _about_records(index: int, rng: Random) -> Iterator[Row]:
    fields = {
        "city": ("city", "{} is based in {}."),
        "price": ("money", "{} charges {}."),
        "founded": ("year", "{} was founded in {}."),
        "staffCount": ("count", "{} employs {} people."),
        "contact_name": ("person", "The contact at {} is {}."),
    }
    flag, has, lacks = rng.choice(
        [
            ("delivers", "{} offers delivery.", "{} does not deliver."),
            ("inStock", "{} has it in stock.", "It is out of stock at {}."),
            ("free_parking", "Parking is free at {}.", "{} has no free parking."),
        ]
    )
    keys, names = rng.sample(list(fields), 3), [name[0] for name in rng.sample(VALUES["firm"], 2)]
    values = {key: rng.sample(VALUES[fields[key][0]], 2) for key in keys}
    state = rng.choice([True, False])
    records = [
        {"name": name, **{key: values[key][at][0] for key in keys[:2]}, flag: state == (at == 0)}
        for at, name in enumerate(names)
    ]
    passage = json.dumps(rng.choice([records, {"results": records[::-1]}, records[0]]))
    for claim, relation in [
        (fields[keys[0]][1].format(names[0], values[keys[0]][0][-1]), "entails"),
        (fields[keys[1]][1].format(names[0], values[keys[1]][1][0]), "contradicts"),
        rng.choice([(has.format(names[0]), state), (lacks.format(names[0]), not state)]),
        (fields[keys[2]][1].format(names[0], values[keys[2]][0][0]), "neutral"),
    ][: rng.choice([3, 3, 4])]:
        named = {True: "entails", False: "contradicts"}.get(relation, relation)
        yield claim_row(f"records {index}", Case(prediction=claim, passages=(passage,)), str(named))


def items() -> list[Row]:
    """Checklist items, each as a case's answer, labelled `fact` or `style`."""
    return [
        Row("contrasts", Case(prediction=item), {"group": item, "label": label})
        for label, cell in table("items.txt")
        for item in cell.split(" ; ")
    ]


def explanations() -> list[Row]:
    """Explanations graded from 0 to 5. They place the levels, and the adapter never sees them."""
    rows = []
    for left, right in table("explanations.txt"):
        if not left.isdigit():
            question, reference = left, right
            continue
        case = Case(question=question, prediction=right, references=(reference,))
        rows.append(Row("explanations", case, {"grade": int(left)}))
    return rows
