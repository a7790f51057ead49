"""Sweeps, failures, resuming, estimates and reports."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import judgekit
from tests.benchmarks.rng.readers import Scripted, flips, text_reader
from tests.support.provider import Choice, Status

SMALL = ("--size", "2x4", "--modality", "text")


def pictures_in(run):
    with closing(sqlite3.connect(Path(run, "run.sqlite"))) as database:
        return database.execute("SELECT count(*) FROM pictures").fetchone()[0]


def test_one_command_sweeps_size_pattern_and_modality(cli):
    run = cli(
        *("bench", "rng-maze", "--model", "optimal", "--seeds", "0,1", "--size", "3,5"),
        *("--size", "5x5", "--modality", "text,3d", "--wall-style", "all", "--json"),
        *("--report", "report.md"),
    )

    assert (run.status, run.json["n"]) == (0, 2 * 2 * 5)
    assert [each["view"] for each in run.json["settings"][:3]] == [
        "text",
        "3d-plain",
        "3d-repetitive",
    ]
    assert "Game score % against size" in Path("report.md").read_text()


def test_a_refused_call_leaves_the_episode_unscored_and_it_resumes_where_it_stopped(cli, provider):
    failing = [True]

    def script(call):
        if failing and len(call.messages) > 10:
            return Status(400, "This model's maximum context length is 100 tokens")
        return text_reader(call.messages)

    server = provider(script)
    command = ("bench", "rng-pairs", "--model", server.model, *SMALL, "--seeds", 0, "--json")

    first = cli(*command)
    assert (first.status, first.json["failed"]) == (3, 1)
    assert first.json["metrics"]["score"]["value"] is None
    assert [len(call.messages) for call in server.calls] == [2, 4, 6, 8, 10, 12]  # None trimmed.

    failing.clear()
    second = cli(*command)
    assert (second.status, second.json["metrics"]["score"]["value"]) == (0, 100)
    assert len(server.calls) == 12 + 1


@pytest.mark.parametrize("more", [{"rival": "optimal"}, {"memory_gap": True}])
def test_a_run_with_nothing_scored_still_has_a_report(more):
    result = judgekit.bench("rng-pairs", model=lambda _: 1 / 0, size="4x4", seeds=0, **more)

    assert result.failed == 2
    assert {figure.value for figure in result.metrics.values()} == {None}
    assert "ZeroDivisionError" in result.report.html()
    assert "ZeroDivisionError" in result.save("rows.csv").read_text()


def test_episodes_that_begin_alike_are_sampled_apart(cli, provider):
    server = provider("Action: aA")

    cli("bench", "rng-pairs", "--model", server.model, *SMALL, "--max-steps", 1)

    assert len(server.calls) == 5


def test_adding_the_aid_or_seeds_to_a_run_keeps_what_was_played(cli, provider):
    server = provider("Action: turn_left")
    command = ("bench", "rng-maze", "--model", server.model, "--size", 3, "--max-steps", 2)
    command += ("--run", "run", "--no-cache", "--json")

    cli(*command, "--seeds", 0)
    both = cli(*command, "--seeds", "0-1", "--memory-gap")

    assert (both.json["n"], len(server.calls)) == (4, 8)
    assert both.json["metrics"]["memory_gap"]["value"] == 0
    assert "was made with strict" in cli(*command, "--strict").stderr


def test_replies_cut_short_are_flagged(provider):
    server = provider(Choice("Thought: first I", "length"))

    result = judgekit.bench(
        "rng-pairs", model=server.model, size="2x2", seeds=0, max_steps=2, model_max_tokens=4
    )

    assert "2 replies were cut short" in repr(result)


@pytest.mark.parametrize(("game", "size"), [("rng-pairs", "2x2"), ("rng-maze", "5")])
@pytest.mark.parametrize("reply", ["<think>Perhaps Action: aA, or", None])
def test_a_model_that_is_always_cut_off_stops_the_run(cli, provider, game, size, reply):
    server = provider(Choice(reply, "length"))

    result = cli("bench", game, "--model", server.model, "--recipe=paper", "--size", size, "--json")

    assert (result.status, result.json["scored"], result.json["failed"]) == (3, 0, 5)
    assert "were cut off before their move" in result.json["stopped"]
    assert len(server.calls) < 20


def test_a_reply_that_is_cut_off_after_its_move_is_played(provider):
    server = provider(Choice("Action: turn_left\nAnd so", "length"))

    result = judgekit.bench("rng-maze", model=server.model, recipe="paper", size="3", seeds=0)

    assert (result.failed, result.stopped) == (0, None)


def test_a_recipe_sets_the_providers_parameters_and_flags_add_to_them(cli, provider):
    Path("own.toml").write_text(
        "model_params = { top_p = 0.5, seed = 1 }\n"
        "[[when]]\nmodel = '*qwen*'\n"
        "set.model_params.chat_template_kwargs.enable_thinking = false\n"
    )
    server = provider("Action: aA")
    flags = [
        "--recipe=own.toml",
        "--model-param=seed=2",
        "--size=2x2",
        "--seeds=0",
        "--max-steps=1",
    ]

    for name in ("Qwen3", "other"):
        cli("bench", "rng-pairs", "--model", server.named(name), *flags)

    qwen, other = (call.body for call in server.calls)
    assert (qwen["top_p"], qwen["seed"]) == (other["top_p"], other["seed"]) == (0.5, 2)
    assert qwen["chat_template_kwargs"] == {"enable_thinking": False}
    assert "chat_template_kwargs" not in other


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[when]]\nsize = '2x2'", "needs its options"),
        ("[[when]]\nmodl = 'a'\nset = {}", "'model'?"),
    ],
)
def test_a_faulty_condition_in_a_recipe_is_refused(cli, text, message):
    Path("own.toml").write_text(text)

    result = cli("bench", "rng-pairs", "--model=optimal", "--recipe=own.toml")

    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize(
    ("game", "size", "reply", "calls"),
    [("rng-pairs", "2x4", None, 20), ("rng-maze", "3", "Action: turn_left", 80)],
)
def test_a_dry_run_prices_the_whole_budget(cli, provider, game, size, reply, calls):
    server = provider(lambda call: reply or f"Action: a{'AB'[len(call.messages) // 2 % 2]}")
    command = ("bench", game, "--model", server.model, "--size", size, "--seeds", 0, "--json")

    estimate = cli(*command, "--dry-run", "--price", "1,1").json
    assert (estimate["calls"], server.calls) == (calls, [])
    assert estimate["prompt"][1]["images"] == 1 and estimate["cost"] > 0

    cli(*command, "--run", "one")
    again = cli(*command, "--dry-run", "--run", "two").json
    assert (len(server.calls), again["calls"], again["cached"]) == (calls, 0, calls)


def test_each_picture_is_stored_once_and_the_report_is_rebuilt_from_the_run(cli):
    player = flips(*["aA", "aB"] * 10)

    result = judgekit.bench("rng-pairs", model=player, size="2x4", seeds=0, run="run")
    rebuilt = cli("report", "run", "--json", "--report", "page.html")

    assert pictures_in("run") == 3
    assert rebuilt.json["metrics"] == result.to_dict()["metrics"]
    page = Path("page.html").read_text()
    assert (page.count('class="entry"'), page.count("data:image/webp")) == (30, 3)
    assert "secret plan" in page


def test_a_reply_stays_text_in_the_replay():
    player = Scripted("<script>alert(1)</script> Action: turn_left")

    page = judgekit.bench("rng-maze", model=player, size=3, seeds=0, max_steps=1).report.html()

    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page


def test_a_long_run_says_which_replays_it_leaves_out():
    result = judgekit.bench(
        "rng-pairs", model="optimal", size="1x2", seeds="0-119", modality="text"
    )

    assert "worst first (100 of 120 episodes)" in result.report.html()


def test_a_replay_says_where_its_pictures_give_way_to_text(monkeypatch):
    monkeypatch.setattr("judgekit.benchmarks.rng.replays._PICTURES", 6)

    result = judgekit.bench("rng-pairs", model="optimal", size="2x4", seeds=0, theme="noise,poker")

    page = result.report.html()
    assert page.count("data:image/webp") == 6 - 1  # The themes share the face-down board.
    assert page.count("in text from 5 of 18") == 2
    assert "b [*][*][*][*]" in page


def test_a_run_in_the_first_format_can_be_read(cli):
    shutil.copytree(Path(__file__).with_name("run-format-1"), "run")

    report = cli("report", "run", "--json", "--report", "page.html")
    exported = cli("rollouts", "run", "--out", "chats.jsonl")

    assert (report.status, exported.status) == (0, 0)
    assert report.json["metrics"]["responses_per_pair"]["value"] == 2
    assert "Action: aB" in Path("page.html").read_text()


def test_a_game_and_its_records_can_travel_to_another_machine():
    from judgekit.benchmarks.rng.drawing import LazyImage
    from judgekit.benchmarks.rng.options import PairsOptions
    from judgekit.benchmarks.rng.runner import Pairs
    from judgekit.benchmarks.setup import Setup
    from judgekit.core.options import JudgeOptions
    from judgekit.models import Runtime

    options = PairsOptions(rival=("random",))
    game = Pairs(
        Setup(
            benchmark="rng-pairs",
            options=options,
            runtime=Runtime(),
            judging=JudgeOptions(),
            model=text_reader,
        )
    )

    assert pickle.loads(pickle.dumps(game)).units() == game.units()
    assert pickle.loads(pickle.dumps(LazyImage(lambda: b"drawn", "a board"))).read() == b"drawn"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("rng-pairs --size 3x3", "even number"),
        ("rng-pairs --size 10", "ROWSxCOLUMNS"),
        ("rng-pairs --size 2x28", "at most 26"),
        ("rng-pairs --size 0x4", "ROWSxCOLUMNS"),
        ("rng-pairs --size ,", "size is empty"),
        ("rng-pairs --size 12x14 --theme poker", "has 54 faces"),
        ("rng-pairs --theme pokr", "Did you mean 'poker'"),
        ("rng-pairs --theme poker --modality text", "needs pictures"),
        ("rng-pairs --faces 7", "must divide"),
        ("rng-pairs --budget 0", "1 or more"),
        ("rng-pairs --seeds 4-0", "rising ranges"),
        ("rng-pairs --seeds 0-99999999999", "fewer seeds"),
        ("rng-pairs --rival random --memory-gap", "one player"),
        ("rng-pairs --rival-modality text", "needs a duel"),
        ("rng-pairs --rival forgetful", "needs a rate"),
        ("rng-pairs --rival careless:1.5", "needs a rate"),
        ("rng-maze --size 4", "odd number"),
        ("rng-maze --size 5x7", "square"),
        ("rng-maze --history no-action", "Give full"),
        ("rng-maze --modality 2d --wall-style color_tag", "needs the 3D view"),
        ("rng-maze --max-steps 0", "1 or more"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, arguments, advice):
    run = cli("bench", *arguments.split(), "--model", "optimal")

    assert (run.status, Path("runs").exists()) == (2, False)
    assert advice in run.stderr


def test_without_a_model_the_built_in_players_are_named(cli):
    assert "optimal, random" in cli("bench", "rng-maze").stderr


@pytest.mark.browser
def test_the_replay_steps_through_the_pictures(open_page):
    result = judgekit.bench("rng-maze", model="optimal", size=5, seeds=0)
    page = open_page(result.save("page.html"))

    page.click("summary")
    page.click("[data-step='1']")

    entry = page.locator(".entry:visible")
    assert "You moved 2 cells" in entry.inner_text()
    assert entry.locator("img").first.evaluate("i => i.decode().then(() => i.naturalWidth)") == 512
