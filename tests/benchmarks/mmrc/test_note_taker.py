import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.benchmarks.memories.steps import NoteTaker
from judgekit.core.options import CallOptions
from judgekit.core.types import Message
from judgekit.models import CallFailed, FunctionModel, Runtime

FIGS = {"preferences": {"fruit": "figs"}}


def take_notes(*replies):
    """The note-taker after one message for each reply, and the prompts that it sent."""
    prompts, script = [], iter(replies)

    def model(messages):
        prompts.append(messages[0]["content"])
        reply = next(script)
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def run():
        for number in range(len(replies)):
            await taker.update(Message.of("user", f"Message {number}"))

    taker = NoteTaker(FunctionModel(model, Runtime(CallOptions(cache=False))))
    asyncio.run(run())
    return taker, prompts


def test_each_update_is_given_the_previous_note():
    taker, prompts = take_notes(json.dumps(FIGS), '{"preferences": {"fruit": "plums"}}')

    assert taker.note == {"preferences": {"fruit": "plums"}}
    assert "figs" in prompts[1] and "Message 1" in prompts[1] and "Message 0" not in prompts[1]
    assert (taker.failures, taker.usage.calls) == (0, 2)


@pytest.mark.parametrize(
    "wrapping",
    [
        "Here:\n```json\n%s\n```",
        '<think>Perhaps {"a": 1 or so</think>%s',
        'So {"a": </think>%s',
        "%s Done.",
    ],
)
def test_the_note_is_found_in_its_wrapping(wrapping):
    assert take_notes(wrapping % json.dumps(FIGS))[0].note == FIGS


@pytest.mark.parametrize(
    "reply", ["", "Sure!", "[1, 2]", '{"user": {"name": "Ada"}, "likes": ', '<think>{"a": 1}']
)
def test_an_invalid_note_is_counted_and_the_previous_one_kept(reply):
    taker, _ = take_notes(json.dumps(FIGS), reply)

    assert (taker.note, taker.failures) == (FIGS, 1)


def test_an_empty_object_erases_nothing():
    taker, _ = take_notes(json.dumps(FIGS), "{}")

    assert (taker.note, taker.failures) == (FIGS, 0)


def test_an_outage_is_raised_and_not_counted_against_the_model():
    with pytest.raises(CallFailed, match=r"taking notes: .*no route"):
        take_notes(ConnectionError("no route"))


@given(st.dictionaries(st.text(), st.dictionaries(st.text(), st.text()), min_size=1), st.data())
def test_a_note_is_read_whole_or_not_at_all(note, data):
    text = json.dumps(note)
    cut = data.draw(st.integers(0, len(text) - 1))

    taker, _ = take_notes(text, text[:cut])

    assert (taker.note, taker.failures) == (note, 1)
