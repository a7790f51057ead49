"""Inspect's logs: the question, failures, scores, and files that expand beyond reason."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from judgekit import DataError
from judgekit.datasets import limits, read_table

CALL = {"id": "c1", "function": "search", "arguments": {"q": "Norway"}}
HEADER = {"status": "success", "eval": {"model": "small"}}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def output(text, stop="stop", **more):
    return {"choices": [{"message": said("assistant", text, **more), "stop_reason": stop}]}


def sample(**changes):
    usual = {"id": 1, "epoch": 1, "input": "Capital?", "target": "Oslo", "output": output("Oslo")}
    return usual | {"scores": {"match": {"value": "C"}}} | changes


def rows(*samples, **header):
    Path("log.json").write_text(json.dumps(HEADER | header | {"samples": samples}))
    return list(read_table("log.json"))


def archive(*texts, header=HEADER):
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("header.json", json.dumps(header))
        for number, text in enumerate(texts):
            file.writestr(f"samples/{number}_epoch_1.json", text)
    return list(read_table("log.eval"))


@pytest.mark.parametrize("marks", [{}, {"source": "input"}])
def test_agent_is_asked_the_input_and_not_to_proceed(marks):
    messages = [
        said("user", "Use your tools. Capital?", **marks),
        said("assistant", "Hm."),
        said("user", "Please proceed."),
        said("assistant", "", tool_calls=[CALL]),
        said("tool", "", tool_call_id="c1", function="search", error={"message": "Offline"}),
        said("assistant", "Oslo"),
    ]

    agent, plain = rows(sample(messages=messages), sample(id=2))

    assert (agent.get("question"), agent.get("prediction")) == ("Capital?", "Oslo")
    assert agent.get("messages") == messages
    assert plain.get("messages") == [said("user", "Capital?"), said("assistant", "Oslo")]


def test_question_keeps_the_options_that_a_template_added():
    examples = [said("user", "Largest sea?"), said("assistant", "B")]
    messages = [*examples, said("user", "Capital? A) Oslo B) Bergen"), said("assistant", "A")]

    (row,) = rows(sample(messages=messages, output=output("A")))

    assert (row.get("question"), row.get("history")) == ("Capital? A) Oslo B) Bergen", examples)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"invalidation": {"author": "ann", "reason": "Leaked."}}, "invalidated: Leaked."),
        ({"invalidation": {"author": "ann"}}, "invalidated"),
        ({"output": output("", "max_tokens")}, "cut off"),
        ({"output": output([{"type": "reasoning", "reasoning": "Hm."}], "max_tokens")}, "cut off"),
        ({"output": output(" ", "content_filter")}, "cut off"),
        ({"output": output("", "tool_calls", tool_calls=[CALL])}, "no output"),
        ({"output": output("Let me see.", tool_calls=[CALL]), "limit": {"type": "time"}}, "limit"),
    ],
)
def test_sample_with_no_answer_to_trust_is_unscored(changes, cause):
    (row,) = rows(sample(**changes))

    assert cause in row.error
    assert row.get("match") is None


@pytest.mark.parametrize(
    ("ending", "answer"),
    [
        (output(""), ""),
        (output("Os", "max_tokens"), "Os"),
        (output("", tool_calls=[CALL | {"function": "submit"}]) | {"completion": "Oslo"}, "Oslo"),
    ],
)
def test_empty_partial_or_submitted_answer_is_graded(ending, answer):
    (row,) = rows(sample(output=ending))

    assert (row.get("prediction"), row.error) == (answer, None)


@pytest.mark.parametrize(
    ("score", "number"),
    [
        ({"value": "Yes"}, 1),
        ({"value": "no"}, 0),
        ({"value": "TRUE"}, 1),
        ({"value": "false"}, 0),
        ({"value": "0.25"}, 0.25),
        ({"value": "polite"}, "polite"),
        ({"value": float("nan")}, None),
        ({"value": "I", "reason": "grader_failed"}, None),
        ({"value": "I", "explanation": "Grade not found in model output: Hm."}, None),
    ],
)
def test_score_is_counted_as_inspect_means_it(score, number):
    (row,) = rows(sample(scores={"match": score}))

    assert (row.get("match"), row.error) == (number, None)


@pytest.mark.parametrize(
    "plan",
    [
        {"dataset": {"sample_ids": [1, 2, 3]}},
        {"dataset": {"samples": 9}, "config": {"limit": 3}},
    ],
)
def test_samples_that_a_run_never_finished_are_unscored(plan):
    header = {"status": "cancelled", "eval": plan}

    for found in (rows(sample(), **header), archive(json.dumps(sample()), header=header)):
        assert [row.error is None for row in found] == [True, False, False]


TINY_OBJECTS = json.dumps(sample())[:-1] + ', "events": [' + "{}," * 2_000_000 + "{}]}"


def test_archive_of_tiny_objects_is_refused_by_its_limit():
    with pytest.raises(DataError, match="JSON values, which is the limit"):
        archive(TINY_OBJECTS)
    with pytest.raises(DataError, match="JSON values, which is the limit"):
        archive(*[json.dumps(sample(events=[{}] * 100_000))] * 20)


@pytest.mark.parametrize("name", ["log.json.gz", "log.jsonl.gz"])
def test_gzip_of_tiny_objects_is_refused_by_its_limit(name):
    Path(name).write_bytes(gzip.compress(TINY_OBJECTS.encode()))

    with pytest.raises(DataError, match="JSON values, which is the limit"):
        read_table(name)


def test_punctuation_inside_texts_is_not_counted_as_values(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_VALUES", limits.Growing("JSON values", 100, 0))
    text = '{"a": [1, 2]}, \\' * 5_000

    (row,) = archive(json.dumps(sample(output=output(text))))

    assert row.get("prediction") == text


def test_attachment_that_is_repeated_without_end_is_refused_by_its_limit():
    def repeating(times):
        messages = [said("user", "attachment://a")] * times
        return sample(messages=messages, attachments={"a": "x" * 500_000})

    assert len(rows(repeating(20))[0].get("messages")) == 21
    with pytest.raises(DataError, match=r"attachments.*the limit"):
        rows(repeating(1_000))
