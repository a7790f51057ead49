"""Matching Pairs, played through the chat. Seed 0 of 2x4 is 2021 over 0133."""

import json
import re

import pytest

import judgekit
from judgekit.benchmarks.rng.pairs.environment import Board
from judgekit.benchmarks.rng.pairs.observations import board_text
from tests.benchmarks.rng.readers import (
    Scripted,
    flips,
    parts,
    picture,
    text_boards,
    text_reader,
)


def play(model, **options):
    options = {"size": "2x4", "seeds": 0, "modality": "text", "concurrency": 1} | options
    return judgekit.bench("rng-pairs", model=model, **options)


def rows(result):
    return [json.loads(line) for line in result.save("rows.jsonl").read_text().splitlines()]


def values(result):
    return {name: figure.value for name, figure in result.metrics.items()}


def test_the_text_board_is_aligned_to_its_widest_symbol():
    assert board_text(Board(1, 4, 0), ("7", "*", " ", "*")) == "  [A][B][C][D]\na [7][*][ ][*]"
    wide = board_text(Board(12, 12, 0), ("7", "23", *"*" * 142)).splitlines()
    assert (wide[0][:10], wide[1][:14]) == ("  [ A][ B]", "a [ 7][23][ *]")


@pytest.mark.parametrize("history", ["full", "no-action"])
def test_the_messages_hold_enough_to_play_optimally(history):
    result = play(text_reader, size="4x6", seeds=2, history=history)

    assert values(result) == {
        "score": 100,
        "responses_per_pair": 38 / 12,
        "parse_failures": 0,
        "invalid_actions": 0,
    }


def test_a_round_shows_three_boards_and_roles_alternate():
    player = flips("aA", "aC", "aB")

    play(player, max_steps=3, system_prompt="Be calm.")

    sent = player.sent[-1]
    assert [m["role"] for m in sent] == ["system", *["user", "assistant"] * 2, "user"]
    assert sent[0]["content"].startswith("Be calm.\n\n")
    firsts = [(board["aA"], board["aB"], board["aC"]) for board in text_boards(sent)]
    assert firsts == [("*", "*", "*"), ("2", "*", "*"), ("2", "*", "2"), ("", "*", "")]


def test_mistakes_are_counted_and_three_in_a_row_forfeit_the_round():
    player = flips("aA", "aC", "aA", "aB", "aB", "zZ", "?", "aB")

    result = play(player, max_steps=8)

    (row,) = rows(result)
    counts = [row[name] for name in ("matched", "parse_failures", "invalid_actions", "forfeits")]
    assert (counts, row["value"]) == ([1, 2, 2, 1], 25)
    assert values(result)["parse_failures"] == values(result)["invalid_actions"] == 25
    assert "has left the board" in player.sent[3][-1]["content"]
    assert "already face up" in player.sent[5][-1]["content"]
    assert text_boards(player.sent[7])[-1]["aB"] == "*"


def test_every_response_counts_towards_the_budget_and_no_move_is_made_up():
    player = Scripted("")

    result = play(player)

    assert len(player.sent) == 5 * 4
    assert (values(result)["score"], values(result)["responses_per_pair"]) == (0, None)
    assert all(message["content"] for message in player.sent[-1])


def test_the_budget_can_end_a_game_in_the_middle_of_a_round():
    (row,) = rows(play(flips("aA", "aC", "aB"), size="2x3", budget=1))

    assert row["responses"] == 3


def test_no_action_shows_neither_replies_nor_coordinates():
    player = flips("aA", "aB", "aC", "aC", "aD")

    play(player, history="no-action", max_steps=5)

    for system, *rest in player.sent:
        assert (system["role"], [message["role"] for message in rest]) == ("system", ["user"])
        assert not re.search(r"secret|\b[a-z][A-Z]\b", rest[0]["content"])
    assert [board["aA"] + board["aB"] + board["aC"] for board in text_boards(player.sent[-1])] == [
        "2**",
        "20*",
        "**2",
    ]
    assert "already face up" in player.sent[-1][1]["content"]


def test_a_window_keeps_that_many_rounds_and_its_cost_is_reported():
    result = play(text_reader, size="4x6", seeds="0-5", history="full,0")

    full, windowed = (each["metrics"]["score"]["value"] for each in result.to_dict()["settings"])
    assert full == 100 > windowed
    assert re.search(r"4x6 text, last 0 +6 +100.0 +[\d.]+ +-\d", result.report.text())


def test_the_aid_shows_only_what_was_seen_and_restores_a_lost_memory():
    player = Scripted(text_reader)

    result = play(player, history="0", memory_gap=True, size="4x4", seeds="0-2")

    aided = [sent for sent in player.sent if "memory aid" in sent[0]["content"]]
    board, aid = text_boards(aided[2])
    assert set(board.values()) == {"*"}
    assert {name: card for name, card in aid.items() if card != "*"} == {"aA": "5", "aB": "7"}
    assert values(result)["score_with_aid"] == 100
    assert values(result)["memory_gap"] == pytest.approx(100 - values(result)["score"])
    assert values(result)["memory_gap"] > 50


def test_the_aid_does_not_shrink_the_cards():
    player = flips("aA")

    play(player, modality="image", size="8x10", memory_gap=True, max_steps=1)

    plain, aided = ([picture(url).size for url in parts(s, "image_url")] for s in player.sent)
    assert (plain, aided) == ([(512, 414)], [(512, 414)] * 2)


def test_without_cot_no_thought_is_asked_for():
    player = flips("aA")

    play(player, cot=False, max_steps=1)

    assert "Thought" not in player.sent[0][0]["content"]


def test_fewer_faces_match_across_pairs():
    (row,) = rows(play(text_reader, size="4x4", faces=2))

    assert row["solved"] and row["responses"] < 24
    assert sorted(Board(4, 4, 0, 2).faces) == ["0"] * 8 + ["1"] * 8


def test_a_duellist_sees_the_rival_s_cards_in_its_own_view_but_never_its_reasoning():
    ann = flips("aA", "aC", "aB", "aD", name="ann")
    bo = Scripted("Action: bC", name="bo")

    play(ann, rival=bo, modality="image", rival_modality="text", limit=1, max_steps=5)

    assert (len(ann.sent), len(bo.sent)) == (4, 1)  # The match kept the turn, and the miss lost it.
    told = bo.sent[0][1]["content"]
    assert "Your opponent turned over aA and aC" in told and "secret" not in told
    assert "You have 0 and your opponent 1" in told
    assert [board["aB"] for board in text_boards(bo.sent[0])] == ["*", "0", "*"]
    assert len(parts(ann.sent[-1], "image_url")) == 5


def test_a_forfeit_passes_the_turn_and_shows_the_one_card():
    bo = Scripted("Action: bC", name="bo")

    play(flips("aA", "?", name="ann"), rival=bo, limit=1, max_steps=5)

    assert "Your opponent turned over aA." in bo.sent[0][1]["content"]
    assert [board["aA"] for board in text_boards(bo.sent[0])] == ["2", "*"]


@pytest.mark.parametrize("history", ["full", "no-action"])
def test_equal_duellists_split_the_games_because_the_order_is_swapped(history):
    result = play(text_reader, rival="optimal", size="4x4", seeds="0-3", history=history)

    assert (result.n, values(result)["win_rate"], values(result)["score"]) == (8, 50, 50)
    assert values(result)["elo"] == pytest.approx(1500)


def test_every_player_meets_every_other_and_the_ratings_follow_skill():
    result = play("forgetful:0.3", rival=["optimal", "random"], size="6x6", seeds="0-5")

    players = result.to_dict()["players"]
    assert (result.n, list(players)) == (36, ["optimal", "forgetful:0.3", "random"])
    assert sum(player["elo"]["value"] for player in players.values()) == pytest.approx(4500)
    wins, ties, losses = map(int, re.search(r"0\.3 +(\d+)-(\d+)-(\d+)", repr(result)).groups())
    assert wins + ties + losses == 24
    assert values(result)["win_rate"] == pytest.approx(100 * (wins + ties / 2) / 24)


def test_a_duel_counts_only_with_its_mirror_image():
    result = play("optimal", rival="optimal", seeds="0-1", limit=3)

    assert result.metrics["win_rate"].n == 2
    assert "until the other order has been played: 1 game" in repr(result)
