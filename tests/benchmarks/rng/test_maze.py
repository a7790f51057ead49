"""The maze, played through the chat. Seed 0 of size 5 begins with a corridor east to (0, 2)."""

import json
import random

import pytest

import judgekit
from judgekit.benchmarks.rng.maze.environment import ACTIONS, MazeGrid
from tests.benchmarks.rng.readers import Scripted, parts, picture, wall_follower


def play(model, **options):
    options = {"size": 5, "seeds": 0, "modality": "text", "concurrency": 1} | options
    result = judgekit.bench("rng-maze", model=model, **options)
    return result, [json.loads(line) for line in result.save("rows.jsonl").read_text().splitlines()]


def moves(*actions):
    return Scripted(*(f"Action: {action}" for action in actions))


def test_a_slide_stops_at_the_junction_and_a_bump_costs_a_step():
    player = moves("move_forward", "move_forward", "turn_right", "turn_left")

    _, (row,) = play(player, max_steps=4)

    slid, bumped, turned = (sent[-1]["content"] for sent in player.sent[1:])
    assert "You moved 2 cells" in slid and "at (0, 2), facing east" in slid
    assert "north: out of bounds\neast (ahead): wall\nsouth: open\nwest: open" in slid
    assert "Possible now: turn_left, turn_right." in slid
    assert "walked into a wall" in bumped and "face south" in turned
    assert (row["steps"], row["walls"], row["visited"], row["solved"]) == (4, 1, 3, False)


def test_stepping_goes_one_cell_and_backward_keeps_the_heading():
    player = moves("forward", "backward", "backward")

    _, (row,) = play(player, actions="stepping", max_steps=3)

    assert "at (0, 1), facing east" in player.sent[1][-1]["content"]
    assert "at (0, 0), facing east" in player.sent[2][-1]["content"]
    assert row["walls"] == 1
    assert play("optimal", actions="stepping")[0].metrics["efficiency"].value == 100


@pytest.mark.parametrize(("size", "seed", "budget"), [(5, 0, 80), (7, 0, 100)])
def test_the_budget_is_four_times_the_shortest_path_and_at_least_80(size, seed, budget):
    result, (row,) = play(moves("turn_left"), size=size, seeds=seed, history="1")

    assert row["steps"] == budget
    assert (result.metrics["success_rate"].value, result.metrics["efficiency"].value) == (0, 0)
    assert result.metrics["game_score"].value == pytest.approx(100 / size**2 / 2)


def test_wasted_steps_lower_the_efficiency():
    route = MazeGrid(5, 0).shortest_route(ACTIONS["sliding"])
    player = moves(*["turn_left"] * 4, *route)

    result, _ = play(player)

    assert result.metrics["efficiency"].value == pytest.approx(100 * 17 / 21)
    assert result.metrics["game_score"].value == pytest.approx(50 + 50 * 17 / 21)


def test_retries_cost_no_step_and_a_random_move_is_counted_and_flagged():
    player = Scripted("Hm.", "Hm.", "Hm.", "Hm.", "Action: turn_left")

    result, (row,) = play(player, max_steps=2)

    assert [row[k] for k in ("steps", "responses", "parse_failures", "fallbacks")] == [2, 5, 4, 1]
    drawn = random.Random(0).choice(ACTIONS["sliding"])
    assert f"{drawn} was played at random" in player.sent[3][-1]["content"]
    assert (result.metrics["parse_failures"].value, result.metrics["fallbacks"].value) == (80, 50)
    assert "Played at random, because no reply could be read: 1 of 2" in repr(result)


def test_strict_mode_never_moves_for_the_model():
    result, (row,) = play(Scripted("Action: not move_forward"), strict=True, max_steps=5)

    assert (row["visited"], row["fallbacks"], row["walls"]) == (1, 5, 0)
    assert "Played at random" not in repr(result)


def test_a_window_keeps_the_rules_and_that_many_exchanges():
    player = moves("turn_left")

    play(player, history=3, max_steps=8)

    assert [len(sent) for sent in player.sent] == [2, 4, 6, 8, 8, 8, 8, 8]
    system, oldest, *_ = player.sent[-1]
    assert (system["role"], oldest["role"]) == ("system", "user")
    assert "Step 5." in oldest["content"]


def test_ask_map_gives_the_map_s_size():
    player = moves("turn_left")

    play(player, ask_map=True, max_steps=1)

    assert "11 lines of 11 characters" in player.sent[0][0]["content"]


@pytest.mark.parametrize("style", ["plain", "unique_poster"])
def test_the_maze_can_be_solved_from_the_pictures(style):
    _, (row,) = play(wall_follower, seeds=2, modality="3d", wall_style=style, history=0)

    assert (row["solved"], row["walls"]) == (True, 0)


def test_every_view_has_its_size_and_its_aid():
    player = moves("turn_left")

    play(player, modality="all", memory_gap=True, max_steps=1, image_side=1000)

    sizes = [[picture(url).size for url in parts(sent, "image_url")] for sent in player.sent]
    patch, cone, scene, aid = (188, 188), (458, 518), (640, 420), (280, 280)
    assert sizes == [[], [], [patch], [patch, aid], [cone], [cone, aid], [scene], [scene]]
    assert "(0, 0): east\n" in player.sent[1][-1]["content"]
    assert parts(player.sent[-1], "image_url") != parts(player.sent[-2], "image_url")
