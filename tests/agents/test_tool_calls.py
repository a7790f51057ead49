"""Matching a run's calls against the expected ones."""

from itertools import permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from tests.agents.runs import call, refund_run, step

LOOK = {"name": "look_up", "arguments": {"order": 7}}
STOCK = {"name": "stock", "arguments": {"item": "mug"}}
REFUND = {"name": "refund", "arguments": {"amount": 20.0, "order": 7}}
MATCHES = ("in-order", "exact", "any-order", "subset")


def verdict(expected, run=None, **how):
    rows = [{"messages": run or refund_run(), "expected_calls": expected}]
    return judgekit.evaluate(rows, "tool-calls", **how)["tool-calls"][0]


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ([LOOK, STOCK, REFUND], [1, 1, 1, 1]),
        ([STOCK, LOOK, REFUND], [1, 1, 1, 1]),
        ([LOOK, REFUND], [1, 0, 1, 0]),
        ([REFUND, LOOK, STOCK], [0, 0, 1, 1]),
        ([LOOK, STOCK, REFUND, REFUND], [0, 0, 0, 1]),
        (["look_up", {"name": "stock"}, call("refund", order=7, amount=20)], [1, 1, 1, 1]),
        ([], [1, 0, 1, 0]),
    ],
)
def test_each_way_to_match(expected, values):
    assert [verdict(expected, match=match).value for match in MATCHES] == values
    assert verdict(expected).value == values[0]


@pytest.mark.parametrize(
    ("expected", "reason"),
    [
        (
            [{"name": "cancel", "args": {"order": 7}}],
            'The expected call cancel({"order": 7}) is missing.',
        ),
        (
            [{"name": "refund", "kwargs": {"order": "7", "amount": 20}}],
            'The call of refund in step 3 differs: order is 7, where "7" was expected.',
        ),
        ([REFUND, LOOK], 'The expected call look_up({"order": 7}) was made, but not in its place'),
    ],
)
def test_the_reason_names_the_call(expected, reason):
    assert verdict(expected).reason.startswith(reason)


def test_a_run_with_no_calls_misses_those_that_were_expected():
    assert verdict([LOOK], [{"role": "assistant", "content": "I looked it up."}]).value == 0


def is_subsequence(short, long):
    rest = iter(long)
    return all(each in rest for each in short)


@given(
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=2), min_size=1, max_size=3),
    st.lists(st.sampled_from("abc"), max_size=4),
)
def test_order_agrees_with_trying_every_order_of_parallel_calls(steps, expected):
    run = [step(*(call("f", f"c{n}", x=x) for n, x in enumerate(each))) for each in steps]
    orders = [[x for each in order for x in each] for order in product(*map(permutations, steps))]
    wanted = [{"name": "f", "arguments": {"x": x}} for x in expected]

    assert verdict(wanted, run).value == any(is_subsequence(expected, o) for o in orders)
    assert verdict(wanted, run, match="exact").value == (expected in orders)


def test_a_sheet_holds_the_calls_as_text_and_another_match_is_another_rubric(cli, jsonl):
    rows = jsonl([{"id": 1, "messages": refund_run(), "expected_calls": [LOOK]}])
    cli("score", rows, "--rubric", "tool-calls", "--out", "loose.csv")

    again = cli(
        "score",
        "loose.csv",
        "--rubric",
        "tool-calls",
        "--match",
        "exact",
        "--out",
        "exact.csv",
        "--json",
    )

    assert (cli("report", "loose.csv", "--json").json["mean"], again.json["mean"]) == (1, 0)
    assert "the rubric changed" in cli("diff", "loose.csv", "exact.csv").stderr


@pytest.mark.parametrize("expected", ["refund order 7", [{"tool": "refund"}], None])
def test_faulty_expected_calls_are_refused(expected):
    with pytest.raises(judgekit.DataError, match="expected_calls"):
        verdict(expected)


def test_the_fixture_asserts_calls(judge):
    judge.assert_tool_calls(refund_run(), [LOOK, REFUND])
    with pytest.raises(AssertionError, match=r"stock.* in step 1 was not expected"):
        judge.assert_tool_calls(refund_run(), [LOOK, REFUND], match="exact")


def test_arguments_under_a_misspelt_key_are_refused():
    row = {"messages": [{"role": "assistant", "content": "Done."}]}
    row["expected_calls"] = [{"name": "refund", "params": {"order": 8}}]

    with pytest.raises(judgekit.DataError, match="has the key 'params'"):
        judgekit.evaluate([row], "tool-calls")
