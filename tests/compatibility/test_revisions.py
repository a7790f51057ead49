"""A change to a prompt or to a grade must come with a new revision number.

`golden.json` holds a hash for each revision. When one of these tests fails, raise the revision
and add the hash that it prints. Never edit a hash that has been released.
"""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

import judgekit
from judgekit.core.resources import bundled
from judgekit.core.types import Case, ChecklistItem, Message, Turn, digest
from judgekit.judges.local.judge import REVISION
from judgekit.rubrics import builtin_names, load_rubric
from tests.compatibility.commands import PROJECT

HERE = Path(__file__).parent
GOLDEN = json.loads((HERE / "golden.json").read_text(encoding="utf-8"))
ANSWERS = {"prediction": "Oslo", "answer_a": "Oslo", "answer_b": "Lima"}
TURN = Turn(question="Where?", reference="Oslo", **ANSWERS)
BARE = Case(references=("Oslo",), turns=(TURN,), **ANSWERS)
FULL = replace(
    BARE,
    question="Where?",
    references=("Oslo", "Christiania"),
    focus_points=("Names a city.",),
    context="Norway",
    history=(Message.of("user", "Hello."),),
    turns=(TURN, replace(TURN, supplied=True, supplied_winner="a")),
)
PARTS = {"prediction": "Oslo. It is.", "passages": ("a", "b"), "checklist": (ChecklistItem("c"),)}
CASES = [
    BARE,
    *(replace(FULL, ability=code) for code in (None, "IE", "CR", "IU", "IM", "MR", "AR")),
    *(replace(FULL, extra=extra) for extra in ({"turn": 1}, {"findings": ["Good.", "Bad."]})),
]


def check(name, revision, outputs):
    found = digest(outputs)
    assert GOLDEN.get(name, {}).get(str(revision)) == found, (
        f"{name} has changed since revision {revision}. Raise it, and add {found} to golden.json."
    )


def prompts(rubric):
    cases = [replace(case, **PARTS) for case in CASES] if rubric.parts else CASES
    return [rubric.scale.levels, [[m.text for m in rubric.messages(case)] for case in cases]]


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_prompt_is_that_of_its_revision(name):
    rubric = load_rubric(name)

    check(name, rubric.revision, prompts(rubric))


def test_the_partials_are_those_of_their_revision():
    own = [load_rubric(PROJECT / "own.j2"), load_rubric(None, "It is polite.")]

    check("partials", own[0].revision, list(map(prompts, own)))


def test_the_prompt_for_several_criteria_is_that_of_its_revision():
    rubric = load_rubric(None, ["polite", "short"])

    check("criteria", rubric.revision, prompts(rubric))


@pytest.mark.parametrize("judge", ["lexical", pytest.param("local", marks=pytest.mark.model)])
def test_the_offline_judges_grade_as_their_revision_did(judge):
    with bundled("benchmarks", "samples", "answers.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    hard = (HERE.parent / "judges" / "local" / "hard-cases.jsonl").read_text(encoding="utf-8")
    rows += map(json.loads, hard.splitlines())
    preds, refs, questions = (
        [row[k] for row in rows] for k in ("prediction", "reference", "question")
    )

    def held(verdict):
        if judge == "lexical":
            return [verdict.value, verdict.label, round(verdict.confidence, 4)]
        # The model's confidence varies a little with the processor, which can flip a toss-up.
        return [verdict.value, verdict.label] if verdict.confidence > 0.57 else "a toss-up"

    rubrics = ["semantic", "refusal"] + ["mmrc", "memgallery"] * (judge == "lexical")
    verdicts = [
        held(verdict)
        for rubric in rubrics
        for verdict in judgekit.score(preds, refs, rubric, questions=questions, judge=judge)
    ]

    check(judge, REVISION, verdicts)
