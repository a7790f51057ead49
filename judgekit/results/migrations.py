"""What it takes to open all that earlier releases stored. Nothing here serves anything else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from judgekit.core.errors import DataError
from judgekit.core.types import Cause, Image, Json, Message, digest, to_json
from judgekit.datasets import as_messages, as_text, no_picture, read_chat
from judgekit.datasets.blocks import THINKING, Loader, text_or_picture
from judgekit.datasets.chats import role_and_body
from judgekit.rubrics import Scale

NO_CLAIM = "The answer makes no claim."
_NO_PASSAGE = "no passage was retrieved"
_PART_KINDS = {"orders": "order", "turns": "turn", "votes": "vote", "criteria": "criterion"}


def upgraded_parts(record: Json) -> Json:
    """A stored verdict with its parts in one list. 05317b6 kept each kind under its own key."""
    if "parts" in record or record.keys().isdisjoint(_PART_KINDS):
        return record
    parts = [
        upgraded_parts(part) | {"kind": kind, "name": name}
        for key, kind in _PART_KINDS.items()
        for name, part in _named_parts(kind, record.get(key) or ())
    ]
    return record | {"parts": parts}


def _named_parts(kind: str, stored: Any) -> Iterable[tuple[str, Json]]:
    if isinstance(stored, Mapping):
        return stored.items()
    if kind == "order":
        return zip(("as given", "swapped"), stored, strict=False)
    if kind == "vote":
        return ((vote.get("judge") or str(n), vote) for n, vote in enumerate(stored, 1))
    return ((str(number), turn) for number, turn in enumerate(stored, 1))


def upgraded_verdict(record: Json, scale: Scale | None) -> Json:
    """A stored verdict as this release would give it.

    Up to 4ab48ce, an answer with no claim was given 1, and a row with no passage was a failure.
    A jury or an aligned judge put its own words before the reason.
    """
    record = upgraded_parts(record)
    if record.get("error") == _NO_PASSAGE:
        reason = "No passage was retrieved."
        return record | {"error": None, "reason": reason, "cause": "no-passage"}
    reason = str(record.get("reason"))
    if record.get("value") is None or not reason.endswith(NO_CLAIM):
        return record
    # A language model might give the same words as its reason under another kind of rubric.
    is_share = scale is not None and len(scale.levels) == 101 and scale.high == 1
    has_claims = any(part.get("kind") == "claim" for part in record.get("parts") or ())
    if has_claims or not (is_share or reason.startswith("Recalibrated:")):
        return record
    return record | {"value": None, "label": None, "reason": NO_CLAIM, "cause": Cause.NO_CLAIM}


def values_as_recorded(values: Mapping[str, Any], load: Loader, by_turn: bool) -> Json | None:
    """A test's row as it was read up to 4ab48ce; None if it holds no messages.

    Recordings are keyed by that reading, and keep too little text to be keyed again.
    """
    former = dict(values)
    for name in ("question", "prediction", "answer_a", "answer_b", "reference"):
        if not (given := as_messages(values.get(name))):
            continue
        if by_turn:
            former[name] = list(map(_as_turn, _former_chat(given, load, whole=False)))
        elif name == "reference":
            former[name] = list(map(as_text, given))
        else:
            former[name] = as_text(values[name])
    if isinstance(history := values.get("history"), list | tuple):
        former["history"] = _former_chat(history, load, whole=False)
    changed = any(former[name] is not values[name] for name in values)
    return former if changed else None


def _as_turn(message: Message) -> Json:
    return {"role": message.role, "content": message.text}


def labelled_answer(chat: Sequence[object]) -> str:
    """The text that stands for a chat's answer in the names of labelled rows.

    It is the last assistant message as 4ab48ce read it, so that people's labels stay attached.
    """
    messages: Sequence[Message] = ()
    with suppress(DataError):
        messages = _former_chat(chat, no_picture, whole=True)
    messages = messages or read_chat(chat, no_picture)
    return next((each.text for each in reversed(messages) if each.role == "assistant"), "")


def _former_chat(chat: Sequence[Any], load: Loader, *, whole: bool) -> tuple[Message, ...]:
    """Messages as text alone. Raises DataError for a chat that no release could read."""
    return tuple(message for item in chat for message in _former_messages(item, load, whole))


def _former_messages(item: Any, load: Loader, whole: bool) -> Iterator[Message]:
    if isinstance(item, Message):
        yield item
        return
    if hasattr(item, "model_dump"):
        item = item.model_dump(exclude_none=True)
    if isinstance(item, Mapping) and item.get("type") == "reasoning" and not item.get("role"):
        return
    role, body = _former_body(item)
    content, listed = body.get("content"), body.get("tool_calls")
    if whole and content is None:
        content = body.get("refusal") or body.get("parts")
    if whole and not listed and body.get("function_call"):
        listed = [body["function_call"]]

    parts: list[str | Image] = []
    calls: list[object] = []
    has_results = False
    for block in _former_blocks(content):
        kind = str(block.get("type")) if isinstance(block, Mapping) else ""
        if (part := _former_part(block, load)) is not None:
            parts.append(part)
        elif kind.endswith(("tool_use", "tool_call")):
            calls.append(_without_nulls(block))
        elif kind.endswith("tool_result"):
            if parts or calls:
                yield _with_calls(role, parts, calls)
            yield _former_result(block, load)
            parts, calls, has_results = [], [], True
        elif kind not in THINKING:
            raise DataError("no release could read this block")
    if parts or calls or listed or not has_results:
        yield _with_calls(role, parts, listed or calls)


def _former_body(item: object) -> tuple[str, Mapping[str, Any]]:
    if not (isinstance(item, Mapping) and (found := role_and_body(item))):
        raise DataError("no release could read this message")
    role, kind = found[0], str(item.get("type"))
    if item.get("role") is not None:
        return found
    if "from" in item and "value" in item:
        return role, {"content": item["value"]}
    if kind.endswith("_call_output"):
        return role, {"content": item.get("output")}
    if kind.endswith("_call"):
        return role, {"tool_calls": [_without_nulls(item)]}
    return found


def _without_nulls(block: Mapping[str, Any]) -> Json:
    return {key: value for key, value in block.items() if value is not None}


def _former_blocks(content: object) -> Sequence[Any]:
    return content if isinstance(content, list | tuple) else [as_text(content) or ""]


def _with_calls(role: str, parts: Sequence[str | Image], calls: object) -> Message:
    return Message(role, (*parts, f"Tool calls: {to_json(calls)}") if calls else tuple(parts))


def _former_result(block: Mapping[str, Any], load: Loader) -> Message:
    parts: list[str | Image] = ["The tool failed."] if block.get("is_error") else []
    for item in _former_blocks(block.get("content")):
        part = _former_part(item, load)
        parts.append(to_json(item) if part is None else part)
    return Message("tool", tuple(parts))


def _former_part(block: object, load: Loader) -> str | Image | None:
    if not isinstance(block, Mapping):
        return block if isinstance(block, str) else None
    return text_or_picture(block, load)


def first_row_names(rows: Iterable[tuple[str, list[str]]]) -> Iterator[str]:
    """The names that sheets and labels gave rows up to 4ab48ce, from each id and its answers."""
    seen: Counter[str] = Counter()
    for id_, answers in rows:
        first = digest(id_, answers)[:12]
        seen[first] += 1
        yield first if seen[first] == 1 else digest(first, seen[first])[:12]


def upgraded_label(record: Json) -> Json:
    """A stored label with the fields that its first format lacked."""
    if record["format"] != 1:
        return record
    swapped = record["blind"] and int(digest(record["row"], record["rater"])[0], 16) % 2 == 1
    return record | {"question": "", "corrects": False, "swapped": swapped, "sample": ""}


class LabellingRound(NamedTuple):
    """Rows that were drawn for labelling, in the first format of labels."""

    population: str
    """Stands for the names of all the rows that it was drawn from."""
    number: int
    rate: float
    appeals: Mapping[str, float]
    """Its rows in order. One that was not drawn before had a chance of `rate` times its appeal."""


def population_of(names: Iterable[str]) -> str:
    """The same for the same rows in any order."""
    return f"{sum(int(name, 16) for name in names) % 16**12:012x}"


def chances_of(rounds: Sequence[LabellingRound], labelled: set[str]) -> dict[str, float]:
    """Each drawn row's chance of having a label, up to a factor that all share.

    It could have been drawn in any round that the ones before had missed it in. A round's rows are
    in random order, so one that is half done gave each half the chance.
    """
    done = [len(labelled & each.appeals.keys()) / len(each.appeals) for each in rounds]
    chances = {}
    for name, appeal in (item for each in rounds for item in each.appeals.items()):
        chance, missed = 0.0, 1.0
        for each, share in zip(rounds, done, strict=True):
            drawn = min(each.rate * appeal, 1)
            chance += missed * drawn * share / max(done)
            missed *= 1 - drawn
        chances[name] = min(chance, 1)
    return chances
