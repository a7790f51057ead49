import json
from pathlib import Path

import pytest
from PIL import Image

import judgekit
from tests.benchmarks.rng.readers import Scripted, text_reader

TRAINING = "1000000-1000002"


def chats(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_sharegpt_alternates_ends_on_the_model_and_has_a_file_for_each_placeholder(cli):
    judgekit.bench("rng-pairs", model="optimal", size="2x4", seeds=TRAINING, run="pairs")
    judgekit.bench("rng-maze", model="optimal", size=5, seeds=TRAINING, run="maze")

    run = cli("rollouts", "pairs", "maze", "--out", "data/train.jsonl")

    rows = chats("data/train.jsonl")
    assert (run.status, len(rows)) == (0, 6)
    for row in rows:
        turns = row["conversations"]
        assert list(row) == ["system", "conversations", "images"]
        assert [turn["from"] for turn in turns] == ["human", "gpt"] * (len(turns) // 2)
        assert turns[-1]["value"].startswith("Thought: ")
        assert sum(turn["value"].count("<image>") for turn in turns) == len(row["images"]) > 0
        with Image.open(Path("data", row["images"][-1])) as image:
            assert image.format == "JPEG" and max(image.size) <= 512


@pytest.mark.parametrize("modality", ["text", "image"])
def test_the_openai_format_is_exactly_what_the_model_was_sent_and_said(cli, modality):
    player = Scripted("Action: aA", "Hm.", "Action: aB")
    judgekit.bench("rng-pairs", model=player, size="1x2", seeds=10**6, modality=modality, run="run")

    cli("rollouts", "run", "--out", "train.jsonl", "--format", "openai")

    said = {"role": "assistant", "content": "Action: aB"}
    assert chats("train.jsonl") == [{"messages": [*player.sent[-1], said]}]


def test_only_solved_episodes_on_training_seeds_are_exported(cli):
    def player(messages):
        solves = "2 rows" in messages[0]["content"]
        return f"<image> {text_reader(messages)}" if solves else "Action: aA"

    options = {"size": "2x4,1x4", "seeds": "0,1000000", "modality": "text"}
    result = judgekit.bench("rng-pairs", model=player, run="run", **options)

    run = cli("rollouts", "run", "run", "--out", "train.jsonl")

    assert len(chats("train.jsonl")) == 1
    assert "<image>" not in Path("train.jsonl").read_text()
    assert "4 on evaluation seeds, 2 unsolved, 1 duplicated" in run.stderr
    assert "kept for training" in repr(result)


def test_a_run_on_evaluation_seeds_is_refused_with_advice(cli):
    judgekit.bench("rng-maze", model="optimal", size=3, run="run")

    run = cli("rollouts", "run", "--out", "train.jsonl")

    assert (run.status, Path("train.jsonl").exists()) == (2, False)
    assert "--seeds 1000000-" in run.stderr
    assert cli("rollouts", "run", "--out", "run/run.sqlite").status == 2
    assert cli("rollouts", "run", "--out", "train.jsonl", "--format", "alpaca").status == 2
    assert cli("rollouts", "nowhere", "--out", "train.jsonl").status == 2
