import json
import shutil

import pytest

import judgekit
from judgekit.core.resources import bundled
from judgekit.core.types import Verdict


class ByDigit:
    """Grades an answer by the digit that it starts with, and fails on any other."""

    name = fingerprint = "by-digit"

    def check(self, rubric):
        pass

    async def grade(self, rubric, case):
        return Verdict(float(case.prediction[0]), reason="Its digit.")


@pytest.fixture
def sample(tmp_path):
    """A copy of the bundled sample."""
    return shutil.copytree(bundled("benchmarks", "samples", "mmrc"), tmp_path / "sample")


@pytest.fixture
def conversation():
    """Makes a conversation from questions, each an ability, a text and any further fields."""

    def make(name, *questions, turns=2, **more):
        return {
            "id": name,
            "turns": [
                {"user": f"{name} says {n}", "assistant": f"Reply {n}"} for n in range(turns)
            ],
            "questions": [
                {"ability": ability, "question": text, "answer": "The reference", **dict(*rest)}
                for ability, text, *rest in questions
            ],
            **more,
        }

    return make


@pytest.fixture
def echo_run(jsonl):
    """Runs a model that answers with the question itself, which `ByDigit` then grades."""

    def echo(messages):
        return messages[-1]["content"]

    def run(conversations, **options):
        options = {"model": echo, "judge": ByDigit()} | options
        return judgekit.bench("mmrc", data=jsonl(conversations), **options)

    return run


@pytest.fixture
def exported(tmp_path):
    def rows(result):
        lines = result.save(tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()
        return {row["id"]: row for row in map(json.loads, lines)}

    return rows
