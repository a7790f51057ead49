"""Replies that real judges gave, replayed through a scripted provider."""

import csv
import json
import re
from collections import Counter, defaultdict

import pytest

import judgekit

pytestmark = pytest.mark.filterwarnings("ignore:The judge is swayed")


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_gpt4_verdicts_on_nq301_are_read_as_published(provider, public_data):
    rows = rows_of(public_data("nq301/data.jsonl"))
    rows = [row for row in rows if re.match(r"(Yes|No)\b", row["judge_gpt4_raw"])]
    server = provider(lambda call: rows[int(re.search(r"#(\d+)#", call.text)[1])]["judge_gpt4_raw"])

    scores = judgekit.score(
        [row["prediction"] for row in rows],
        [row["reference"] for row in rows],
        questions=[f"#{number}# {row['question']}" for number, row in enumerate(rows)],
        judge=server.model,
    )

    # One reply contradicts itself, so it is asked twice more. The source reads it as a no.
    unclear = "No, the candidate is correct."
    assert (len(rows), len(server.calls), scores.failed) == (760, 762, 1)
    assert scores.values == [
        None if row["judge_gpt4_raw"].startswith(unclear) else row["judge_gpt4"] for row in rows
    ]


@pytest.mark.slow
def test_llmbar_replies_are_read_and_reproduce_the_published_figures(
    provider, public_data, cli, jsonl
):
    pairs = {row["id"]: row for row in rows_of(public_data("llmbar/pairs.jsonl"))}
    replies = rows_of(public_data("llmbar/replies.jsonl"))

    def replay(call):
        reply = replies[int(re.search(r"#(\d+)#", call.text)[1])]
        first = call.messages[1]["content"].partition("\n<response_a")[2].partition(">\n")[2]
        as_given = first.startswith(f"{pairs[reply['id']]['answer_a']}\n</response_a")
        return reply["raw_ab" if as_given else "raw_ba"] or "(nothing)"

    cases = [
        pairs[reply["id"]] | {"id": n, "question": f"#{n}# {pairs[reply['id']]['question']}"}
        for n, reply in enumerate(replies)
    ]
    cli("compare", jsonl(cases), "--judge", provider(replay).model, "--out", "out.jsonl")

    outcomes, runs = Counter(), defaultdict(list)
    for reply, row in zip(replies, rows_of(jsonl([]).with_name("out.jsonl")), strict=True):
        ours = [order["label"] for order in row["judgekit"]["parts"]]
        theirs = [reply["verdict_ab"], reply["verdict_ba"]]
        runs[row["subset"], reply["judge"], reply["strategy"]].append((ours, theirs, row["human"]))
        for order, label, published in zip(("ab", "ba"), ours, theirs, strict=True):
            outcomes[
                "unread" if label is None else "same" if label == published else "differs"
            ] += 1
            if label not in (None, published):
                # The source took any line that starts with an output's name for the verdict.
                shown = label if order == "ab" else {"a": "b", "b": "a"}[label]
                assert f"Output ({shown}) is better" in reply[f"raw_{order}"]
    assert outcomes.total() == 11_656
    assert outcomes["unread"] <= 0.01 * outcomes.total()

    reproduced = set()
    with public_data("llmbar/figures.csv").open() as file:
        for figures in csv.DictReader(file):
            run = runs[key := (figures["subset"], figures["judge"], figures["strategy"])]
            differing = sum(ours != theirs for ours, theirs, _ in run)
            accuracy = sum(ours.count(human) for ours, _, human in run) / 2
            agreement = sum(ours[0] == ours[1] for ours, _, _ in run)
            for name, count in (("accuracy", accuracy), ("agreement", agreement)):
                published = float(figures[f"published_{name}"]) / 100 * len(run)
                assert abs(count - published) <= differing + 0.15, (key, name)
            reproduced |= set() if differing else {key}
    assert ("natural", "GPT-4", "Vanilla") in reproduced
    print(outcomes, len(reproduced))
