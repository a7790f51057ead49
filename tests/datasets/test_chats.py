"""Chats in each provider's shape."""

from contextlib import suppress

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from judgekit import DataError
from judgekit.core.types import Image, Message, ToolCall
from judgekit.datasets import exchanges, is_chat, read_chat, split_chat, write_chat
from judgekit.results.migrations import labelled_answer, values_as_recorded

CALL = {"name": "weather", "arguments": '{"city": "Bergen"}'}
WITH_A_TOOL = {
    "openai": [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": CALL}]},
        {"role": "tool", "tool_call_id": "1", "content": "4 degrees"},
        {"role": "assistant", "content": "Cold."},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "function_call", "call_id": "1", **CALL},
        {"type": "function_call_output", "call_id": "1", "output": "4 degrees"},
        {"type": "message", "role": "assistant", "content": [{"text": "Cold."}]},
    ],
    "anthropic": [
        {"role": "user", "content": "Weather?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm."},
                {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Bergen"}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "content": [{"text": "4 degrees"}]}]},
        {"role": "assistant", "content": [{"type": "redacted_thinking"}, {"text": "Cold."}]},
    ],
    "sharegpt": [
        {"from": "human", "value": "Weather?"},
        {"from": "function_call", "value": CALL},
        {"from": "observation", "value": "4 degrees"},
        {"from": "gpt", "value": "Cold."},
    ],
    "langchain": [
        {"type": "human", "content": "Weather?"},
        {"type": "ai", "data": {"content": "", "tool_calls": [CALL]}},
        {"lc": 1, "type": "constructor", "kwargs": {"type": "tool", "content": "4 degrees"}},
        {"type": "ai", "content": "Cold."},
    ],
}


def load(source):
    return Image(source.encode())


def read(messages):
    return read_chat(messages, load)


def chat(*roles):
    return [Message.of(role, str(number)) for number, role in enumerate(roles)]


@pytest.mark.parametrize("messages", WITH_A_TOOL.values(), ids=WITH_A_TOOL)
def test_tool_steps_keep_their_roles_and_make_one_turn(messages):
    history, question, answer, steps = split_chat(read(messages))
    questions, (turn,) = exchanges(messages)

    assert is_chat(messages)
    assert (question.text, answer.text, questions) == ("Weather?", "Cold.", ["Weather?"])
    assert [message.role for message in steps] == ["assistant", "tool"]
    assert (history, steps[1].text) == (steps, "4 degrees")
    (call,) = steps[0].tool_calls
    assert (call.name, call.arguments, call.result) == ("weather", {"city": "Bergen"}, "4 degrees")
    assert steps[1].result_of == call
    assert turn.endswith(":\n4 degrees\n\nCold.") and "Hm." not in turn


def test_chats_that_recordings_are_keyed_by_keep_their_values():
    messages = [
        {"role": "Developer", "content": 7.0},
        {"role": "human", "content": ["a", {"image_url": {"url": "p"}}, {"image": "q"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "é", "x": None}]},
        {"role": "assistant", "content": None, "refusal": "No.", "function_call": CALL},
        {"role": "tool", "content": {"n": 1}},
        {"role": "user", "content": []},
    ]

    former = values_as_recorded({"history": messages}, load, False)["history"]

    assert former == (
        Message.of("system", "7"),
        Message.of("user", "a", Image(b"p"), Image(b"q")),
        Message.of("assistant", "", 'Tool calls: [{"id": "é", "x": null}]'),
        Message.of("assistant", ""),
        Message.of("tool", '{"n": 1}'),
        Message.of("user"),
    )
    assert labelled_answer(messages).startswith('No.\nTool calls: [{"name": "weather"')


def test_anthropic_message_with_a_result_a_picture_and_a_question():
    picture = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    result = {"type": "tool_result", "content": "No such city", "is_error": True}

    assert read([{"role": "user", "content": [result, picture, "And this?"]}]) == (
        Message("tool", ("No such city",), result_of=ToolCall("a tool", error="No such city")),
        Message.of("user", Image(b"data:;base64,AAAA"), "And this?"),
    )


def test_part_that_no_judge_can_be_shown_is_marked_as_unread():
    (message,) = read([{"role": "user", "content": ["Listen.", {"type": "input_audio"}]}])

    assert message.unread == ("[input_audio: this part could not be read]",)


@pytest.mark.parametrize("messages", WITH_A_TOOL.values(), ids=WITH_A_TOOL)
def test_a_written_chat_reads_back_the_same(messages):
    assert read(write_chat(read(messages))) == read(messages)


def test_chat_with_no_answer_is_refused():
    with pytest.raises(DataError, match=r"no answer.*--column prediction"):
        split_chat(chat("system", "user"))


def test_neighbouring_messages_of_one_side_make_one_turn():
    roles = ("system", "user", "assistant", "assistant", "user", "assistant")

    assert exchanges(chat(*roles)) == (["0\n\n1", "4"], ["2\n\n3", "5"])


@seed(4)
@given(st.lists(st.sampled_from(["system", "user", "assistant", "tool"])), st.integers(0, 9))
def test_splitting_loses_no_message(roles, place):
    messages = chat(*roles[:place], "assistant", *roles[place:])

    history, question, answer, steps = split_chat(messages)

    said = [m for m in messages if m.text in answer.text.split()]
    first, last = messages.index(said[0]), messages.index(said[-1])
    assert list(messages[first : last + 1]) == said
    assert {m.role for m in said} == {"assistant"}
    assert answer.text == "\n\n".join(m.text for m in said)
    assert [m for m in messages if m not in (question, *said)] == list(history)
    assert all(m.role != "assistant" for m in messages[last + 1 :])
    if question:
        assert steps == tuple(m for m in history if int(m.text) > int(question.text))


KEYS = ["role", "content", "type", "from", "value", "data", "text", "source", "tool_calls"]
WORDS = ["user", "ai", "tool_result", "tool_use", "image", "function_call", "reasoning", None, 1]
ANYTHING = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
)


@seed(5)
@given(ANYTHING)
def test_anything_is_read_or_refused_without_a_traceback(value):
    for messages in (value, [value], [{"role": "user", "content": [value]}]):
        is_chat(messages)
        with suppress(DataError):
            read(messages)
            labelled_answer(messages)
