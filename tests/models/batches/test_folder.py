"""`--batch-folder`: requests go out as a file, and replies come back as one."""

import json
from pathlib import Path

import pytest

import judgekit
from tests.support.batches import GRADES, ROWS, by_number, result_line, values
from tests.support.provider import Call, grade

REQUESTS, REPLIES = Path("batch/requests.jsonl"), Path("batch/replies.jsonl")


@pytest.fixture
def server(provider):
    """The judge's address, at which nothing may arrive."""
    yield (started := provider(grade(0)))
    assert started.calls == []


@pytest.fixture
def command(server, jsonl):
    flags = ["--rubric", "mmrc", "--judge", server.model, "--out", "out.jsonl", "--json"]
    return ["score", jsonl(ROWS), *flags, "--batch-folder", "batch"]


def requests():
    return [json.loads(line) for line in REQUESTS.read_text().splitlines()]


def replies(answer=by_number):
    lines = [(each["custom_id"], Call("", {}, each["body"])) for each in requests()]
    return [result_line(id_, answer(call)) for id_, call in lines]


def put(lines, mode="w", path=REPLIES):
    with path.open(mode) as file:
        file.writelines(f"{json.dumps(line)}\n" for line in lines)


def error_line(id_, status, message):
    """As vLLM's offline runner writes one."""
    error = {"error": {"message": message, "code": status}}
    return {"custom_id": id_, "response": {"status_code": status, "body": None}, "error": error}


def test_same_command_finishes_once_the_replies_are_there(cli, command):
    first = cli(*command)

    assert (first.status, len(requests())) == (3, 40)
    assert str(REPLIES) in first.json["stopped"]
    line = requests()[0]
    assert (line["method"], line["url"]) == ("POST", "/v1/chat/completions")
    assert line["body"]["model"] == "scripted"

    put(reversed(replies()))
    written = REPLIES.read_bytes()

    assert (cli(*command).status, values()) == (0, GRADES)
    assert (REPLIES.read_bytes(), requests()) == (written, [])
    assert cli(*command[:-2]).json["usage"]["cached"] == 40


@pytest.mark.parametrize(
    ("judge", "name", "limit"),
    [
        ("gpt-5", "gpt-5", "max_completion_tokens"),
        ("azure/gpt-5", "gpt-5", "max_completion_tokens"),
        ("anthropic/claude-haiku-4-5", "claude-haiku-4-5", "max_tokens"),
        ("together_ai/org/model", "org/model", "max_tokens"),
        ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B", "max_tokens"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(run stopped|unscored|refuses temperature)")
def test_any_model_needs_no_key_and_no_network(monkeypatch, judge, name, limit):
    for method in ("connect", "connect_ex"):
        monkeypatch.setattr(f"socket.socket.{method}", lambda *_: pytest.fail("It connected."))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("It looked a host up."))
    options = {"judge": judge, "batch_folder": Path("batch"), "api_key_env": "NOT_SET"}

    assert judgekit.score(["row-3."], ["x"], "mmrc", **options).values == [None]
    (line,) = requests()
    assert (line["body"]["model"], limit in line["body"]) == (name, True)
    put(replies())
    assert judgekit.score(["row-3."], ["x"], "mmrc", **options).values == [3]


@pytest.mark.parametrize("mode", ["w", "a"], ids=["replaced", "appended"])
def test_faulty_lines_are_named_and_what_they_lack_is_asked_again(cli, command, mode):
    cli(*command)
    missing, twice, conflicting, failed, failed_too, unreadable, *rest = replies()
    lines = [
        twice,
        twice,
        result_line(conflicting["custom_id"], grade(5)),
        conflicting,
        result_line(failed["custom_id"], "failed"),
        result_line(failed_too["custom_id"], "failed"),
        result_line(unreadable["custom_id"], "Hm."),
        result_line("somebody-elses", grade(5)),
        "cut off",
    ]
    put([*lines, *rest])
    first_replies = REPLIES.read_bytes()

    result = cli(*command)

    assert (result.status, result.json["scored"], len(requests())) == (3, 35, 5)
    named = [each["custom_id"] for each in (missing, twice, conflicting)]
    for text in (*named, "somebody-elses", "replies.jsonl line 9", "Oops"):
        assert text in result.stderr
    assert sum("Hm." in json.dumps(line) for line in requests()) == 1
    assert REPLIES.read_bytes() == first_replies

    put(replies(), mode)
    result = cli(*command)

    assert (result.status, values()) == (0, GRADES)
    assert first_replies in [file.read_bytes() for file in Path("batch").rglob("replies*")]


def test_running_again_with_no_new_replies_asks_for_the_same(cli, command):
    cli(*command)
    put(replies(lambda call: "Hm." if "row-3." in call.text else by_number(call)))
    cli(*command)
    second_round = requests()

    assert (cli(*command).status, requests()) == (3, second_round)


def test_replies_may_come_in_several_files(cli, command):
    cli(*command)
    put(replies()[:20])
    put(replies()[20:], path=Path("batch/replies-2.jsonl"))

    assert (cli(*command).status, values()) == (0, GRADES)


def test_reply_that_is_never_readable_is_no_grade_and_is_not_asked_for_for_ever(cli, command):
    for _ in range(3):
        cli(*command)
        put(replies(lambda call: "Hm." if "row-3." in call.text else by_number(call)))

    result = cli(*command)

    assert (result.status, result.json["stopped"], requests()) == (3, None, [])
    assert values()[2:5] == [2, None, 4]


def test_cut_off_reply_is_asked_for_with_a_higher_limit_each_time(cli, command):
    limits = []
    for _ in range(3):
        cli(*command, "--limit", 2)
        limits.append([line["body"]["max_tokens"] for line in requests()])
        put([result_line(line["custom_id"], grade(1), "length") for line in requests()])

    assert limits == [[1024] * 2, [4096] * 2, [16384] * 2]


def test_refused_setting_is_dropped_and_a_long_prompt_is_unscored(cli, command):
    cli(*command)
    long, *rest = (line["custom_id"] for line in requests())
    put([error_line(long, 400, "This model's maximum context length is 4096 tokens.")])
    put([error_line(id_, 400, "temperature is not supported") for id_ in rest], "a")

    cli(*command)

    assert len(requests()) == 39
    for line in requests():
        assert line["body"].keys() == {"model", "messages", "response_format", "max_tokens"}
    put(replies())
    assert (cli(*command).status, values()) == (3, [None, *GRADES[1:]])


def test_lines_sent_to_the_wrong_model_show_the_cause_and_can_be_run_again(cli, command):
    cli(*command)
    put([error_line(line["custom_id"], 404, "The model does not exist.") for line in requests()])

    assert "does not exist" in cli(*command).stderr
    put(replies())
    assert (cli(*command).status, values()) == (0, GRADES)


def test_replies_to_changed_rows_are_never_used(cli, command, jsonl):
    cli(*command)
    put(replies())
    jsonl([row | {"reference": "y"} for row in ROWS])

    assert (cli(*command).json["scored"], len(requests())) == (0, 40)


def test_file_that_stood_in_the_place_of_the_requests_is_kept(cli, command):
    REQUESTS.parent.mkdir()
    REQUESTS.write_text("mine")

    cli(*command)

    assert [file.read_text() for file in Path("batch/earlier").iterdir()] == ["mine"]


def test_dry_run_writes_nothing_and_counts_replies_that_are_there_as_paid(cli, command):
    dry = [*command, "--dry-run", "--price", "1,1"]
    assert (cli(*dry).json["cost"] > 0, Path("batch").exists()) == (True, False)
    cli(*command)
    put(replies())

    assert (cli(*dry).json["cost"], len(requests())) == (0, 40)


def test_cap_limits_the_requests_that_are_written(cli, command):
    assert cli(*command, "--max-cost", 0.1).status == 2

    cli(*command, "--max-cost", 0.1, "--price", "0,1000", "--max-tokens", 20)

    assert len(requests()) == 10


def test_requests_in_a_providers_batch_are_not_written(cli, command, openai, jsonl):
    openai.trouble = {"poll": [401]}
    flags = ["score", jsonl(ROWS), "--rubric", "mmrc", "--judge", openai.model, "--batch"]
    cli(*flags)

    assert "to collect it" in cli(*flags, "--batch-folder", "batch").stderr
    assert not REQUESTS.exists()


@pytest.mark.parametrize("flags", [["--no-cache"], ["--batch-folder", "rows.jsonl"]])
def test_folder_that_cannot_serve_is_refused(cli, command, flags):
    result = cli(*command, *flags)

    assert (result.status, "--batch-folder" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "rounds"),
    [
        ("compare", 1),
        ("convbench", 2),
        pytest.param("calibrate", 1, marks=pytest.mark.slow),
        pytest.param("rank", 1, marks=pytest.mark.slow),
        pytest.param("mmrc", 1, marks=pytest.mark.slow),
        pytest.param("align", 2, marks=pytest.mark.slow),
    ],
)
def test_other_commands_take_one_file_for_each_step_of_the_judge(
    server, provider, cli, jsonl, name, rounds
):
    rows = [
        row | {"human": 5 - n % 6, "question": f"Q{n // 2}", "system": "xy"[n % 2]}
        for n, row in enumerate(ROWS)
    ]
    pairs = [{"answer_a": f"a{n}", "answer_b": "b"} for n in range(30)]
    arguments = {
        "compare": ["compare", jsonl(pairs, "pairs.jsonl")],
        "calibrate": ["calibrate", jsonl(rows), "--rubric", "mmrc", "--judge", server.named("b")],
        "rank": ["rank", jsonl(rows)],
        "align": ["align", jsonl(rows), "--rubric", "mmrc", "--method", "examples"],
    }.get(name, ["bench", name, "--data", "sample", "--model", provider("Yes.").model])
    arguments += ["--judge", server.model, "--batch-folder", "batch", "--concurrency", 2]

    for _ in range(rounds):
        assert cli(*arguments).status == 3
        put(replies())

    assert cli(*arguments).status == 0


def test_replies_that_name_another_model_are_pointed_out(cli, command):
    cli(*command)
    lines = replies()
    for line in lines:
        line["response"]["body"]["model"] = "meta/Other-1B"
    put(lines)

    assert "they are from 'meta/Other-1B'" in " ".join(cli(*command).stderr.split())
