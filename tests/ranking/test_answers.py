"""Ranking answers by running the comparisons. The provider is scripted: this proves plumbing."""

import json
import re
from pathlib import Path

import pytest

import judgekit
from tests.support.provider import Status, grade

QUALITY = {"large": 3, "medium": 2, "small": 1}


def answers(questions=30):
    return [
        {"question": f"Q{n}?", "system": name}
        | {"prediction": f"{name} quality {4 - quality if n % 10 == 0 else quality}"}
        for n in range(questions)
        for name, quality in QUALITY.items()
    ]


def prefers_quality(call):
    first, second = re.findall(r"quality (\d)", call.text)
    return grade("a" if first > second else "b")


def test_every_pair_is_judged_in_both_orders_once(provider, cli, jsonl):
    server = provider(prefers_quality)
    command = ["rank", jsonl(answers()), "--judge", server.model, "--json"]

    planned = cli(*command, "--dry-run").json["calls"]
    first, again = cli(*command, "--out", "pairs.jsonl").json, cli(*command).json

    assert planned == len(server.calls) == 30 * 3 * 2
    assert [(n, each["rank"]) for n, each in first["systems"].items()] == [
        ("large", 1),
        ("medium", 2),
        ("small", 3),
    ]
    assert (
        again["systems"] == first["systems"] == cli("rank", "pairs.jsonl", "--json").json["systems"]
    )


def test_baseline_meets_each_system_and_no_other_pair_is_paid_for(provider):
    server = provider(prefers_quality)

    board = judgekit.rank(answers(), judge=server.model, baseline="medium")

    assert (list(board.systems), len(server.calls)) == (list(QUALITY), 30 * 2 * 2)
    assert all("medium" in call.text for call in server.calls)
    with pytest.raises(judgekit.UsageError, match="Did you mean 'medium'"):
        judgekit.rank(answers(), judge=server.model, baseline="meduim")


def test_judge_that_always_picks_the_first_gives_a_tie(provider):
    with pytest.warns(UserWarning, match="swayed by position"):
        board = judgekit.rank(answers(), judge=provider(grade("a")).model)

    assert {(round(each.value), each.rank) for each in board.systems.values()} == {(1000, 1)}


def test_logs_in_separate_files_are_paired_and_the_judge_sees_all_passages(provider, cli, jsonl):
    server = provider(prefers_quality)
    for name, quality in QUALITY.items():
        chat = [
            {"role": "user", "content": "Why?"},
            {"role": "assistant", "content": f"quality {quality}"},
        ]
        jsonl([{"messages": chat, "passages": [f"Found by {name}."]}], f"{name}.jsonl")

    result = cli("rank", "large.jsonl", "small.jsonl", "--judge", server.model, "--json")

    assert list(result.json["systems"]) == ["large", "small"]
    assert all(f"Found by {name}." in server.calls[0].text for name in ("large", "small"))


def test_failed_answer_or_comparison_is_no_vote(provider, cli, jsonl):
    server = provider({"Q3?": Status(400, "prompt is too long"), "": prefers_quality})
    rows = [row | {"id": row["question"]} for row in answers()]
    rows[3] |= {"prediction": None, "error": "timed out"}

    result = cli("rank", jsonl(rows), "--judge", server.model, "--json")

    assert (result.status, result.json["failed"], result.json["scored"]) == (3, 5, 85)
    assert "timed out" in result.stderr


def test_spending_cap_stops_the_run_and_keeps_its_votes(provider, cli, jsonl):
    server = provider(prefers_quality)
    flags = ["--max-cost", 0.5, "--price", "0,500", "--out", "pairs.jsonl", "--json"]

    result = cli("rank", jsonl(answers()), "--judge", server.model, *flags)

    values = [json.loads(line)["value"] for line in Path("pairs.jsonl").read_text().splitlines()]
    assert (result.status, len(values)) == (3, 90)
    assert 0 < result.json["scored"] == 90 - values.count(None) <= 25


def test_peoples_grades_of_single_answers_correct_the_comparisons(provider):
    rows = [
        row | {"human": {"large": 1, "medium": 2, "small": 3}[row["system"]] if n % 6 < 3 else None}
        for n, row in enumerate(answers())
    ]

    with pytest.warns(UserWarning, match="no limit"):
        board = judgekit.rank(rows, judge=provider(prefers_quality).model, human="human")

    assert list(board.systems) == ["small", "medium", "large"]
