"""Reads LoCoMo's conversations, the list of its wrong keys, and answers in the audit's layout."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.predictions import prediction_tables
from judgekit.benchmarks.memories.scenarios import (
    CheckedFields,
    Scenario,
    ScenarioQuestion,
    json_files,
)
from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import digest
from judgekit.datasets import Dataset, Row, as_text, read_json, read_table

CATEGORIES = {
    "1": "multi-hop",
    "2": "temporal",
    "3": "open-domain",
    "4": "single-hop",
    "5": "adversarial",
}
MULTI_HOP, TEMPORAL, OPEN_DOMAIN, _, ADVERSARIAL = CATEGORIES.values()
NOT_MENTIONED = "Not mentioned in the conversation"
ID_FORM = "locomo_CONVERSATION_qaINDEX"

_SESSION = re.compile(r"session_(\d{1,9})")
_MESSAGE_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")
_RIGHT_ANSWER = "WRONG_CITATION"


def read_conversations(data: Path) -> dict[str, Scenario]:
    file = _find_file(data)
    document = read_json(file)
    if not isinstance(document, list) or not document:
        raise DataError(f"{file} is not LoCoMo's data, which is a list of conversations.")
    found: dict[str, Scenario] = {}
    for number, values in enumerate(document):
        sample = CheckedFields(values, f"{file}, conversation {number}")
        scenario = _conversation(sample, number, file)
        if found.setdefault(scenario.name, scenario) is not scenario:
            raise DataError(f"{file}: two conversations have the sample_id {scenario.name!r}.")
    return found


def _find_file(data: Path) -> Path:
    if data.is_file():
        return data
    files = json_files(data, "locomo*.json") or json_files(data / "data", "locomo*.json")
    if len(files) != 1:
        raise DataError(
            f"{data} holds {len(files)} files called locomo*.json. Name the file itself: it is "
            "data/locomo10.json in the GitHub repository snap-research/locomo."
        )
    return files[0]


def _conversation(sample: CheckedFields, number: int, file: Path) -> Scenario:
    chat = CheckedFields(sample.values.get("conversation"), f"{sample.where}, 'conversation'")
    sessions = {int(match[1]): key for key in chat.values if (match := _SESSION.fullmatch(key))}
    rounds: dict[str, Round] = {}
    for _, key in sorted(sessions.items()):
        for message in chat.objects(key):
            name = message.text("dia_id").strip()
            caption = message.optional("blip_caption")
            if name in rounds:
                raise DataError(f"{message.where}: another message has the id {excerpt(name)}.")
            rounds[name] = Round(
                id=name,
                date=chat.text(f"{key}_date_time"),
                name=message.text("speaker"),
                user=message.text("text"),
                assistant="",
                image_id=caption and name,
                caption=caption,
            )
    if not rounds:
        raise DataError(f"{sample.where} has no messages to remember.")
    questions = (
        _question(each, f"locomo_{number}_qa{index}", rounds)
        for index, each in enumerate(sample.objects("qa"))
    )
    return Scenario(
        name=sample.optional("sample_id") or str(number),
        file=file,
        rounds=tuple(rounds.values()),
        questions=tuple(questions),
        fingerprint=digest(number, chat.values, sample.values.get("qa")),
    )


def _question(given: CheckedFields, name: str, rounds: Collection[str]) -> ScenarioQuestion:
    if (category := CATEGORIES.get(given.text("category").strip())) is None:
        raise DataError(f"{given.where}: its category is {given.text('category')!r}, not 1 to 5.")
    cited = given.texts("evidence")
    clues = dict.fromkeys(clue for entry in cited for clue in _message_ids(entry, rounds))
    details: dict[str, object] = {"cited": cited}
    if category == ADVERSARIAL:
        # Its adversarial_answer is the trap. The order is shuffled, and is the same in every run.
        choices = [NOT_MENTIONED, given.text("adversarial_answer")]
        if int(digest(name), 16) % 2 == 0:
            choices.reverse()
        details["choices"] = choices
    return ScenarioQuestion(
        id=name,
        subtask=category,
        text=given.text("question"),
        reference=NOT_MENTIONED if category == ADVERSARIAL else given.text("answer"),
        clues=tuple(clues),
        details=details,
    )


def _message_ids(entry: str, rounds: Collection[str]) -> list[str]:
    """The messages that an entry of evidence names. A few entries are misspelt, or hold several.

    >>> _message_ids("D8:6; D:9:07 D4:36", {"D8:6", "D9:7"})
    ['D8:6', 'D9:7']
    """
    spelt = (f"D{int(session)}:{int(place)}" for session, place in _MESSAGE_ID.findall(entry))
    return [entry] if entry in rounds else [name for name in spelt if name in rounds]


def unknown_evidence(scenario: Scenario, questions: Collection[ScenarioQuestion]) -> int:
    """The entries of evidence that name no message."""
    rounds = {round_.id for round_ in scenario.rounds}
    return sum(not _message_ids(e, rounds) for each in questions for e in each.details["cited"])


def read_key_errors(path: Path, scenarios: Mapping[str, Scenario]) -> tuple[list[str], int]:
    """The questions whose answer is wrong, and the number with only their evidence wrong."""
    table = read_table(path, expect=["question_id"])
    if not (column := next((n for n in ("question_id", "id") if n in table.columns), None)):
        raise DataError(f"{path} needs a column question_id. It has {', '.join(table.columns)}.")
    texts = {each.id: each.text for scenario in scenarios.values() for each in scenario.questions}
    wrong: dict[str, None] = {}
    miscited = 0
    for where, values in table:
        name = (as_text(values.get(column)) or "").strip()
        text = as_text(values.get("question"))
        if name not in texts or (text and text.split() != texts[name].split()):
            asking = f" that asks {excerpt(text)}" if text else ""
            raise DataError(
                f"{where}: the data has no question {excerpt(name)}{asking}. An id is {ID_FORM}, "
                "counting from 0, so the list needs the whole data file in its own order."
            )
        if values.get("error_type") == _RIGHT_ANSWER:
            miscited += 1
        else:
            wrong[name] = None
    return list(wrong), miscited


def answer_tables(path: Path, scenarios: Mapping[str, Scenario]) -> list[Dataset]:
    """A table of answers, or the rows under `detailed_results` in a file of the audit's."""
    document = read_json(path) if path.is_file() and path.suffix.lower() == ".json" else None
    if not isinstance(document, dict) or "detailed_results" not in document:
        return list(prediction_tables(path, scenarios))
    results = CheckedFields(document["detailed_results"], f"{path}, detailed_results")

    def rows() -> Iterator[Row]:
        listed = (each for name in results.values for each in results.objects(name))
        return (Row(each.where, each.values) for each in listed)

    return [Dataset.of(path, rows)]
