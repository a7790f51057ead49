"""Layouts, readings and figures as the benchmark's own code gives them (commit f7fdd6e)."""

import random
from statistics import mean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.benchmarks.rng.episodes import Episode, Setting
from judgekit.benchmarks.rng.maze.environment import (
    ACTIONS,
    EAST,
    SOUTH,
    MazeGrid,
    read_loosely,
    read_strictly,
)
from judgekit.benchmarks.rng.options import PairsOptions
from judgekit.benchmarks.rng.pairs.environment import PairsEnvironment, PairsPolicy, deal, read_flip
from judgekit.benchmarks.rng.scores import game_scores, memory_gap, ratio

SLIDING, STEPPING = ACTIONS["sliding"], ACTIONS["stepping"]


def optimal_responses(size, seed):
    play = PairsEnvironment(Episode(Setting(size, "text", "full"), seed), PairsOptions())
    player = PairsPolicy(play, random.Random(0))
    while not play.over:
        play.take(player.move().reply(cot=False))
    assert play.outcome()["solved"]
    return len(play.replies)


@pytest.mark.parametrize(
    ("rows", "columns", "seed", "start", "responses"),
    [
        (2, 4, 0, "2021/0133", 12),
        (4, 4, 0, "5720/4115/6342/0376", 24),
        (4, 4, 1, "1507/3214/3570/6642", 24),
        (4, 6, 2, "730671/298A68/A59B34/425B10", 38),
        (10, 10, 0, "B453O60jlR/8VQKe1NhdX", 160),
        (12, 12, 0, "23 26 14 16 23 48 66 41 29 24 33 47", 226),
    ],
)
def test_boards_are_the_authors(rows, columns, seed, start, responses):
    cards = start.split() if " " in start else list(start.replace("/", ""))

    assert list(deal(rows, columns, seed)[: len(cards)]) == cards
    assert optimal_responses(f"{rows}x{columns}", seed) == responses


OPTIMAL = [
    ("4x4", [24, 24, 26, 20, 26], 3.096, 0.188, 19.0),
    ("6x6", [58, 54, 56, 58, 56], 3.170, 0.102, 7.5),
    ("8x8", [98, 102, 100, 104, 102], 3.198, 0.073, 4.1),
    ("8x10", [126, 132, 134, 130, 128], 3.200, 0.064, 3.4),
    ("10x10", [160, 164, 162, 160, 164], 3.209, 0.057, 2.4),
    ("12x14", [268, 274, 272, 270, 270], 3.214, 0.042, 1.6),
]


@pytest.mark.parametrize(("size", "responses"), [row[:2] for row in OPTIMAL])
def test_optimal_responses_on_the_first_seeds(size, responses):
    assert [optimal_responses(size, seed) for seed in range(5)] == responses


def test_optimal_play_gives_the_published_responses_per_pair(cli):
    run = cli(
        "bench", "rng-pairs", "--model", "optimal", "--size", "10x10", "--seeds", "0-4", "--json"
    )

    assert (run.status, run.json["n"], run.json["failed"]) == (0, 5, 0)
    assert run.json["metrics"]["responses_per_pair"]["value"] == pytest.approx(3.24)
    assert run.json["metrics"]["score"]["value"] == 100


@pytest.mark.slow
@pytest.mark.parametrize(("size", "_", "per_pair", "spread", "by_chance"), OPTIMAL)
def test_baselines_over_a_thousand_boards(size, _, per_pair, spread, by_chance):
    pairs = np.prod(Setting(size, "", "").shape).item() / 2
    shares = [optimal_responses(size, seed) / pairs for seed in range(1000)]
    score = judgekit.bench("rng-pairs", model="random", size=size, seeds="0-299").metrics["score"]

    assert mean(shares) == pytest.approx(per_pair, abs=0.00051)
    assert stdev(shares) == pytest.approx(spread, abs=0.00051)
    assert score.value == pytest.approx(by_chance, rel=0.15)


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        ("**Action**: c D.", (2, 3)),
        ("Action: aB2", (0, 1)),
        ("Action: aA\nNo.\nACTION : **bB**", (1, 1)),
        ("Action: aB <think>Action: cC</think>", (0, 1)),
        ("Action: cC</think>Action: aB", (0, 1)),
        ("<think>Action: cC", None),
        ("Action: aB\nAction: none", None),
        *((f"Action: {text}", None) for text in ["AB", "ab", "(aB)", "aBc", "zZ", "eA", "aE"]),
        ("Reaction: aB", None),
        ("aB", None),
    ],
)
def test_reading_a_flip(reply, place):
    assert read_flip(reply, 4, 4) == place


@pytest.mark.parametrize(
    ("kind", "size", "seed", "rows", "shortest"),
    [
        ("v6", 5, 0, "11232/31102/11112/31230/10110", 17),
        ("v6", 5, 1, "21132/23202/12112/23302/10110", 12),
        ("v6", 7, 0, "1123132/3110322/1111030/3232302/2102122/2311012/0111110", 25),
        ("v5", 5, 0, "11232/33202/33312/31232/10110", 9),
        ("v5", 7, 0, "1133132/3332302/1333030/3332302/2122122/2311012/0111110", 13),
    ],
)
def test_mazes_are_the_authors(kind, size, seed, rows, shortest):
    maze = MazeGrid(size, seed, kind)
    digits = [(EAST in exits) + 2 * (SOUTH in exits) for exits in maze.exits.values()]

    assert "".join(map(str, digits)) == rows.replace("/", "")
    assert len(maze.shortest_route(SLIDING)) == shortest


def shortest_paths(size, seeds, kind="v6"):
    return [len(MazeGrid(size, seed, kind).shortest_route(SLIDING)) for seed in seeds]


SHORTEST = [
    (5, "17 12 9 9 13 19 14 22 12 7", (13.29, 4, 25), 10.55, (14, 31)),
    (7, "25 21 28 11 22 21 24 24 34 18", (24.89, 8, 57), 16.86, (3, 17)),
    (9, "45 29 22 27 41 47 14 35 29 19", (40.78, 12, 77), 20.18, (0, 13)),
    (11, "43 63 46 73 57 49 33 59 61 71", (56.42, 17, 105), 25.52, (0, 10)),
    (13, "88 58 46 97 122 90 44 64 88 116", (76.87, 27, 154), 31.07, (0, 9)),
    (15, "89 85 66 170 178 117 57 63 193 161", (100.57, 38, 198), 33.66, (0, 8)),
]


@pytest.mark.parametrize(("size", "lengths"), [row[:2] for row in SHORTEST])
def test_shortest_paths_on_the_first_seeds(size, lengths):
    assert shortest_paths(size, range(10)) == list(map(int, lengths.split()))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "_", "v6", "v5", "by_chance"), SHORTEST)
def test_baselines_over_two_hundred_mazes(size, _, v6, v5, by_chance):
    lengths = shortest_paths(size, range(200))
    metrics = judgekit.bench("rng-maze", model="random", size=size, seeds="0-99").metrics

    assert (mean(lengths), min(lengths), max(lengths)) == pytest.approx(v6, abs=0.0051)
    assert mean(shortest_paths(size, range(200), "v5")) == pytest.approx(v5, abs=0.0051)
    assert metrics["success_rate"].ci[0] - 1 <= by_chance[0] <= metrics["success_rate"].ci[1]
    assert metrics["explore"].value == pytest.approx(by_chance[1], rel=0.2)


@pytest.mark.parametrize(
    ("options", "shortest"),
    [
        ({}, 82.2),
        ({"maze_type": "v5"}, 28.8),
        ({"seeds": "0-2,6,7"}, 60),
        ({"seeds": "1,2,6-8"}, 60),
    ],
)
def test_the_optimal_maze_player_takes_the_shortest_path(options, shortest):
    metrics = judgekit.bench("rng-maze", model="optimal", recipe="paper", **options).metrics

    assert metrics["shortest_path"].value == pytest.approx(shortest)
    assert [metrics[name].value for name in ("success_rate", "efficiency", "game_score")] == [
        100
    ] * 3


@pytest.mark.parametrize(
    ("reply", "loose", "strict"),
    [
        ("Action: turn left then move_forward", "move_forward", None),
        ("Action: advance", "move_forward", None),
        ("Action: left", None, None),
        ("Action: turn_left. This action is best", None, "turn_left"),
        ("Action: not move_forward", "move_forward", None),
        ("I will rotate right", "turn_right", None),
        ("<reasoning>move_forward</reasoning>**Action:** Turn Right", "turn_right", "turn_right"),
        ("", None, None),
    ],
)
def test_reading_a_maze_action(reply, loose, strict):
    assert (read_loosely(reply, SLIDING), read_strictly(reply, SLIDING)) == (loose, strict)


NOISE = st.lists(
    st.sampled_from(["Action:", "action", " aB", "zZ", "*", "\n", "<think>", "</think>", "forward"])
    | st.text(max_size=4)
).map("".join)


@given(NOISE, st.sampled_from(STEPPING))
def test_a_closing_action_line_is_read_whatever_came_before(noise, action):
    before = f"{noise}</think>\n"

    assert read_flip(noise, 4, 4) in [None, *np.ndindex(4, 4)]
    assert read_flip(f"{before}Action: dC", 4, 4) == (3, 2)
    assert read_loosely(f"{before}Action: {action}", STEPPING) == action
    assert read_strictly(f"{before}Action: {action}", STEPPING) == action


def test_game_score_is_made_from_the_means():
    parts = game_scores([1, 0, 0, 0, 0], [0.757, 9, 9, 9, 9], [0.523, 0.1, 0.2, 0.369, 0.423])

    assert round(parts.mean(), 1) == 30.5


@pytest.mark.parametrize(
    ("plain", "aided", "gap"),
    [(38.3, 78.7, 51.3), (43.3, 80.3, 46.1), (23.8, 40.2, 40.8), (24.6, 35.6, 30.9), (6, 4, -50)],
)
def test_memory_gap_of_the_published_scores(plain, aided, gap):
    assert round(memory_gap([plain], [aided], np.array([0])).value, 1) == gap


def test_responses_per_pair_are_pooled_over_games():
    assert round(ratio([250] * 3, [5, 13, 20], np.arange(3), undefined="").value, 2) == 19.74
