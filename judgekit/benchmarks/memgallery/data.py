"""Reads Mem-Gallery's scenario files, and their pictures from inside the data's own folders."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.scenarios import (
    CheckedFields,
    RoundOrQuestion,
    Scenario,
    ScenarioQuestion,
    json_files,
)
from judgekit.core.errors import DataError, errors_at, excerpt
from judgekit.core.types import digest
from judgekit.datasets import load_image, read_json
from judgekit.datasets.images import inside

# The nine kinds of question, in the paper's order.
SUBTASKS = {
    "FR": "Factual retrieval",
    "VS": "Visual-centric search",
    "TTL": "Test-time learning",
    "TR": "Temporal reasoning",
    "VR": "Visual-centric reasoning",
    "MR": "Multi-entity reasoning",
    "KR": "Knowledge resolution",
    "CD": "Conflict detection",
    "AR": "Answer refusal",
}
CONFLICT, UNANSWERABLE = "CD", "AR"

_PLACES = ("data/dialog", "benchmark/data/dialog", "dialog", ".")
_CHATS, _QUESTIONS = "multi_session_dialogues", "human-annotated QAs"


def find_scenarios(data: Path) -> dict[str, Path]:
    """Each scenario's file, from one such file or from any folder on the way down to them."""
    if data.is_file():
        return {data.stem: data}
    for place in _PLACES:
        if files := json_files(data / place, "*.json"):
            return {file.stem: file for file in files}
    raise DataError(
        f"{data} holds no Mem-Gallery scenario. Name the folder that holds data/dialog/*.json, "
        "from the Hugging Face dataset Ethan-Bei/Mem-Gallery."
    )


def read_scenario(file: Path) -> Scenario:
    """The text of a scenario, checked. No picture is opened."""
    document = read_json(file)
    if not isinstance(document, dict) or _CHATS not in document:
        raise DataError(f"{file} is not a Mem-Gallery scenario: it has no {_CHATS!r}.")
    top = CheckedFields(document, str(file))
    profile = CheckedFields(document.get("character_profile") or {}, f"{file}, character_profile")
    name = profile.optional("name") or ""
    paths = {}
    rounds: dict[str, Round] = {}
    for chat in top.objects(_CHATS):
        for each in chat.objects("dialogues"):
            path, caption = each.optional("input_image"), each.optional("image_caption")
            round_ = Round(
                id=each.text("round").strip(),
                date=chat.text("date"),
                name=name,
                user=each.text("user"),
                assistant=each.text("assistant"),
                image_id=each.text("image_id") if path or caption else None,
                caption=caption,
            )
            if rounds.setdefault(round_.id, round_) is not round_:
                raise DataError(f"{each.where}: another round has the id {excerpt(round_.id)}.")
            paths[round_.id] = path
    if not rounds:
        raise DataError(f"{file} has no rounds to remember.")
    questions = []
    for index, each in enumerate(top.objects(_QUESTIONS)):
        questions.append(
            ScenarioQuestion(
                id=f"{file.stem}/{index}",
                subtask=each.text("point").strip().upper(),
                text=each.text("question"),
                reference=each.text("answer"),
                clues=each.texts("clue"),
                caption=each.optional("image_caption"),
            )
        )
        paths[questions[-1].id] = each.optional("question_image")
    return Scenario(
        name=file.stem,
        file=file,
        rounds=tuple(rounds.values()),
        questions=tuple(questions),
        image_paths={owner: path for owner, path in paths.items() if path},
        fingerprint=digest(document),
    )


def has_pictures(scenario: Scenario) -> bool:
    """Whether any of its pictures is on disk."""
    with errors_at(str(scenario.file)):
        paths = (_locate(scenario.file, name) for name in scenario.image_paths.values())
        return any(map(os.path.isfile, paths))


def with_pictures(scenario: Scenario, mode: str | None) -> Scenario:
    """The scenario with its pictures. There is no `mode` if the answers were made elsewhere."""
    if mode is not None:
        scenario = _with_pictures_to_send(scenario, mode)
    owners: tuple[Round | ScenarioQuestion, ...] = (*scenario.rounds, *scenario.questions)
    pictures = {owner.id: owner.image for owner in owners if owner.image}
    for owner, name in scenario.image_paths.items():
        if owner not in pictures:
            with suppress(DataError):  # No model is sent it, so the run can do without it.
                pictures[owner] = load_image(_locate(scenario.file, name))
    return replace(scenario, pictures=pictures)


def _with_pictures_to_send(scenario: Scenario, mode: str) -> Scenario:
    """The scenario with each picture that `mode` sends, or that has to be captioned."""

    def attach(owner: RoundOrQuestion) -> RoundOrQuestion:
        name = scenario.image_paths.get(owner.id)
        asked = isinstance(owner, ScenarioQuestion)
        if name is None:
            return owner
        required = mode == "pixels" or not owner.caption
        if not required and not (asked and mode == "captions"):
            return owner
        where = f"{scenario.file}, {'question' if asked else 'round'} {excerpt(owner.id, 99)}"
        with errors_at(where):
            path = _locate(scenario.file, name)
            if os.path.isfile(path):  # noqa: PTH113 (Path raises on a long name)
                return replace(owner, image=load_image(path))
        if required:
            advice = "or use --images captions" if owner.caption else "or write its image_caption"
            raise DataError(f"{where}: the image {path} does not exist. Download it, {advice}.")
        return owner

    rounds = tuple(map(attach, scenario.rounds))
    questions = tuple(map(attach, scenario.questions))
    owners: tuple[Round | ScenarioQuestion, ...] = (*rounds, *questions)
    marks = [owner.image and owner.image.digest for owner in owners]
    fingerprint = digest(scenario.fingerprint, marks)
    return replace(scenario, rounds=rounds, questions=questions, fingerprint=fingerprint)


def _locate(file: Path, name: str) -> Path:
    """A picture lies under the scenario's own folder, or in the `image` folder beside that.

    The folder above is not allowed as a whole: for a file in Downloads, it is the user's home.
    """
    folder = file.parent.resolve()
    path = inside(folder, name, folder.parent)
    if not (path.is_relative_to(folder) or path.is_relative_to(folder.parent / "image")):
        raise DataError(
            f"{excerpt(name)} lies outside the data folder. Copy the file into "
            f"{folder.parent / 'image'}."
        )
    return path
