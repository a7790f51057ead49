import json
import re

import pytest

from tests.support.provider import grade


def answer_in(call):
    return re.search(r"<answer>\n(.*)\n</answer>", call.messages[-1]["content"])[1]


@pytest.fixture
def rows():
    """People fail an answer that hedges, and the rubric does not say so."""

    def make(count=120, start=0):
        kinds = [("It is {}.", 1), ("Perhaps it is {}.", 0), ("It is not {}.", 0)]
        return [
            {
                "id": f"r{n}",
                "question": f"Question {n}?",
                "reference": str(n),
                "prediction": kinds[n % 3][0].format(n),
                "human": kinds[n % 3][1],
                "notes": "It hedges." * (n % 6 == 1),
            }
            for n in range(start, start + count)
        ]

    return make


@pytest.fixture
def model(provider):
    """A judge that passes hedges, unless `learns(system message, answer)` says it was taught."""

    def start(learns, rules=("Fail an answer that hedges.",)):
        def script(call):
            if "guidelines" in (call.schema or {}).get("properties", {}):
                return json.dumps({"guidelines": list(rules)})
            answer, system = answer_in(call), call.messages[0]["content"]
            hedges = answer.startswith("Perhaps") and learns(system, answer)
            return grade(int(" not " not in answer and not hedges))

        return provider(script)

    return start
