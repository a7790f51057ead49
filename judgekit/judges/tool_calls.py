"""Matching a run's tool calls against those that were expected, with no model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Case, ToolCall, to_json
from judgekit.datasets import nested_in_cell
from judgekit.reports import counted
from judgekit.rubrics.runs import steps_of

EXPECTED = "expected_calls"
_ARGUMENT_KEYS = ("arguments", "args", "kwargs", "input", "parameters", "input_parameters")
_OTHER_KEYS = ("name", "id", "type", "description", "reasoning", "output")
NOTHING_EXPECTED = "No call is expected, and others are allowed. To forbid them, match exactly."
_ANY = object()


class ExpectedCall(NamedTuple):
    name: str
    arguments: object = _ANY

    def is_met_by(self, call: ToolCall) -> bool:
        if call.name != self.name:
            return False
        return self.arguments is _ANY or same_data(self.arguments, call.arguments or {})

    def __str__(self) -> str:
        return self.name if self.arguments is _ANY else f"{self.name}({to_json(self.arguments)})"


class MadeCall(NamedTuple):
    step: int
    call: ToolCall

    def __str__(self) -> str:
        return f"{self.call.name}({self.call.arguments_text}) in step {self.step}"


def expected_calls(cell: object) -> list[ExpectedCall]:
    """From a list of `{name, arguments}`. A call with no arguments given may have any."""
    if isinstance(cell, str):
        nested = nested_in_cell(cell)
        cell = cell if nested is None else nested
    return [_expected_call(item) for item in (cell if isinstance(cell, list) else [cell])]


def _expected_call(item: object) -> ExpectedCall:
    if isinstance(item, str) and item.strip() and len(item.split()) == 1 and "(" not in item:
        return ExpectedCall(item.strip())
    body = item.get("function", item) if isinstance(item, Mapping) else None
    if not isinstance(body, Mapping) or not isinstance(body.get("name"), str):
        raise DataError(
            f"its {EXPECTED} holds {excerpt(item)}. Give a list of calls, such as "
            '[{"name": "refund", "arguments": {"order": 7}}].'
        )
    # Under a misspelt key, the arguments would go unchecked.
    unknown = [key for key in body if key not in (*_ARGUMENT_KEYS, *_OTHER_KEYS)]
    if unknown and body.keys().isdisjoint(_ARGUMENT_KEYS):
        raise DataError(
            f'a call in its {EXPECTED} has the key {excerpt(unknown[0])}, and no "arguments". '
            "Put the call's arguments under that key."
        )
    arguments = next((body[key] for key in _ARGUMENT_KEYS if body.get(key) is not None), _ANY)
    if isinstance(arguments, str) and (nested := nested_in_cell(arguments)) is not None:
        arguments = nested
    return ExpectedCall(body["name"], arguments)


def same_data(a: object, b: object) -> bool:
    """Whether two JSON values are equal. The order of keys is free, and true is not 1.

    A key that holds null is as good as absent. Parquet gives each call the keys of all others in
    that way, and a strict schema has a model send null for an argument that it leaves out.

    >>> same_data({"n": 1, "ok": True}, {"ok": True, "n": 1.0}), same_data([True], [1])
    (True, False)
    """
    if isinstance(a, dict) and isinstance(b, dict):
        return all(same_data(a.get(key), b.get(key)) for key in a.keys() | b.keys())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_data, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


def match_calls(case: Case, match: str) -> tuple[bool, str]:
    """Whether the run's calls match the expected ones, and why."""
    expected = expected_calls(case.extra[EXPECTED])
    steps = enumerate(steps_of(case.messages), 1)
    made = [MadeCall(number, call) for number, step in steps for call in step.tool_calls]
    missing, extra = _unmatched(expected, made)
    if missing and match != "subset":
        return False, _why_missing(missing, extra)
    if extra and match in ("exact", "subset"):
        more = f", nor were {len(extra) - 1:,} more" if len(extra) > 1 else ""
        return False, f"The call {extra[0]} was not expected{more}."
    if match in ("exact", "in-order") and (late := _first_out_of_order(expected, made)):
        return False, f"The expected call {late} was made, but not in its place in the order."
    if not expected and made:
        return True, NOTHING_EXPECTED
    if match == "subset":
        return True, f"The run made {counted(len(made), 'call')}, and none was unexpected."
    reason = f"The run made every expected call ({len(expected)})."
    if extra:
        reason += f" It made {len(extra):,} more, starting with {extra[0]}."
    return True, reason


def _unmatched(
    expected: Sequence[ExpectedCall], made: Sequence[MadeCall]
) -> tuple[list[ExpectedCall], list[MadeCall]]:
    """What is left of each, once every call has met at most one that was expected."""
    missing, extra = [], list(made)
    # One that takes any arguments must not use up the call that another needs.
    for wanted in sorted(expected, key=lambda each: each.arguments is _ANY):
        place = next((n for n, each in enumerate(extra) if wanted.is_met_by(each.call)), None)
        if place is None:
            missing.append(wanted)
        else:
            del extra[place]
    return missing, extra


def _first_out_of_order(
    expected: Sequence[ExpectedCall], made: Sequence[MadeCall]
) -> ExpectedCall | None:
    """Calls that one step makes together have no order among themselves."""
    done = 0
    for step in dict.fromkeys(each.step for each in made):
        together, start = [each for each in made if each.step == step], done
        while done < len(expected) and not _unmatched(expected[start : done + 1], together)[0]:
            done += 1
    return expected[done] if done < len(expected) else None


def _why_missing(missing: Sequence[ExpectedCall], extra: Sequence[MadeCall]) -> str:
    wanted = missing[0]
    more = f" In all, {len(missing):,} expected calls are missing." if len(missing) > 1 else ""
    near = [
        (_differences(wanted, each.call), each) for each in extra if each.call.name == wanted.name
    ]
    if not near:
        return f"The expected call {wanted} is missing.{more}"
    differences, closest = min(near, key=lambda pair: len(pair[0]))
    return (
        f"The call of {wanted.name} in step {closest.step} differs: {'; '.join(differences)}.{more}"
    )


def _differences(wanted: ExpectedCall, call: ToolCall) -> list[str]:
    expected, given = wanted.arguments, call.arguments or {}
    if not (isinstance(expected, dict) and isinstance(given, dict)):
        return [f"its arguments are {to_json(given)}, where {to_json(expected)} was expected"]
    found = []
    for key in dict.fromkeys([*expected, *given]):
        if same_data(expected.get(key), given.get(key)):
            continue
        if key not in given:
            found.append(f"{key} is absent, where {to_json(expected[key])} was expected")
        elif key not in expected:
            found.append(f"{key} was not expected")
        else:
            found.append(
                f"{key} is {to_json(given[key])}, where {to_json(expected[key])} was expected"
            )
    return found
