"""Answers that say nothing, put in place of real ones. All are model-written and model-labelled."""

import re
from dataclasses import replace
from random import Random

from calibration.contrasts import table
from calibration.sets import Row
from judgekit.core.types import Case
from judgekit.judges.local.overlap import Target, Text

_OPENING = re.compile(r"^(?:wh\w+|how(?: many| much)?) (?:is|are|was|were|do|does|did)? ?", re.I)
_OFF_TOPIC_SHARE = 0.15


def wordings(name: str) -> list[tuple[str, str]]:
    """Each kind and text of a file whose lines are `kind | text ; text`."""
    return [(kind, text) for kind, cell in table(name) for text in cell.split(" ; ")]


def topic_of(question: str) -> str:
    return _OPENING.sub("", question).rstrip("?. ")


def emptied(rows: list[Row], name: str, rng: Random) -> list[Row]:
    """The rows, each with an answer from the file `name` or with a right answer to another row."""
    texts = wordings(name)
    made = []
    for row in rows:
        question = row.case.question or ""
        if rng.random() < _OFF_TOPIC_SHARE:
            kind, answer = "off-topic", rng.choice(rng.choice(rows).case.references)
        else:
            kind, template = rng.choice(texts)
            a, b = rng.sample(range(1, 10), 2)
            answer = template.format(question=question, topic=topic_of(question), a=a, b=b)
        if kind == "looping":
            answer = " ".join([answer] * rng.randrange(3, 9))
        if not _may_be_right(answer, kind, row.case):
            labels = {"group": row.group, "kind": kind, "human": 0}
            made.append(Row("empty", replace(row.case, prediction=answer), labels))
    return made


def _may_be_right(answer: str, kind: str, case: Case) -> bool:
    """Another row's answer, or a number in a loop, can hit the reference by chance."""
    targets = [Target(reference, Text(case.question or "")) for reference in case.references]
    if kind == "off-topic":
        return any(target.recall(Text(answer)) > 0.3 for target in targets)
    return any(target.is_quoted_in(Text(answer)) for target in targets)


def sums(count: int, rng: Random) -> list[Row]:
    """Arithmetic, rightly answered. The public sets have hardly any reference so bare."""
    rows = []
    for _ in range(count):
        a, b = rng.randrange(2, 30), rng.randrange(2, 13)
        question, result = rng.choice(
            [
                (f"What is {a} + {b}?", a + b),
                (f"What is {a} times {b}?", a * b),
                (f"Compute {a + b}-{b}.", a),
                (f"{b} pens cost ${a * b}. How many dollars is one pen?", a),
            ]
        )
        wording = rng.choice(["Working it through, I get {}.", "The answer, once checked, is {}."])
        case = Case(question=question, prediction=wording.format(result), references=(str(result),))
        rows.append(Row("contrasts", case, {"group": question, "human": 1}))
    return rows
