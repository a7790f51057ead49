"""Which questions a run asks, with what a reader should know about them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from judgekit.benchmarks.memgallery.memory import Round
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.pictures import with_pictures
from judgekit.benchmarks.memgallery.predictions import Prediction, read_predictions
from judgekit.benchmarks.memgallery.scenarios import (
    Question,
    Scenario,
    find_scenarios,
    read_scenario,
)
from judgekit.benchmarks.memgallery.subtasks import SUBTASKS
from judgekit.benchmarks.setup import Setup
from judgekit.errors import UsageError, excerpt, suggest
from judgekit.reports import counted
from judgekit.types import digest


@dataclass(frozen=True)
class Part:
    """A scenario and the questions chosen from it: the driver's unit."""

    scenario: Scenario
    questions: Mapping[str, Question]
    predictions: Mapping[str, Prediction]

    @property
    def id(self) -> str:
        return self.scenario.name

    @property
    def items(self) -> Sequence[str]:
        return list(self.questions)

    @property
    def fingerprint(self) -> str:
        return digest(self.scenario.fingerprint, self.predictions)


def select(setup: Setup[MemGalleryOptions]) -> tuple[list[Part], list[str]]:
    """The parts to run, and the notes for the report."""
    options = setup.options
    files = find_scenarios(setup.data or Path())
    scenarios = {name: read_scenario(file) for name, file in files.items()}
    codes = {question.subtask for each in scenarios.values() for question in each.questions}
    names = _known("scenario", [name.removesuffix(".json") for name in options.scenario], [*files])
    known = [*SUBTASKS, *sorted(codes - {"", *SUBTASKS})]
    subtasks = _known("subtask", [code.upper() for code in options.subtask], known)
    predictions = read_predictions(setup.predictions, scenarios) if setup.predictions else {}

    parts: list[Part] = []
    room, unanswered = setup.limit, 0
    for scenario in (each for each in scenarios.values() if each.name in names):
        ids = [question.id for question in scenario.questions if question.subtask in subtasks]
        brought = {q.id: predictions[q.id] for q in scenario.questions if q.id in predictions}
        if setup.predictions and not brought:
            unanswered += 1
        elif ids := ids[:room]:
            room = room and room - len(ids)
            loaded = scenario if setup.predictions else with_pictures(scenario, options.images)
            questions = {question.id: question for question in loaded.questions}
            parts.append(Part(loaded, {item: questions[item] for item in ids}, brought))
    notes = [*_oddities(parts), *(() if setup.predictions else _departures(parts, options.images))]
    chosen = sum(len(part.questions) for part in parts)
    total = sum(bool(q.subtask) for each in scenarios.values() for q in each.questions)
    if chosen < total:
        notes.insert(0, f"Partial: {chosen:,} of the data's {total:,} questions.")
    if unanswered:
        notes.append(f"The predictions leave out {counted(unanswered, 'scenario')} of the data.")
    return parts, notes


def _known(kind: str, chosen: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    for name in chosen:
        if name not in known:
            raise UsageError(
                f"There is no {kind} {excerpt(name, 99)}.{suggest(name, known)} "
                f"They are {', '.join(known)}."
            )
    return chosen or known


def _oddities(parts: Sequence[Part]) -> Iterator[str]:
    blank = lost = 0
    for part in parts:
        rounds = {round_.id for round_ in part.scenario.rounds}
        blank += sum(not question.subtask for question in part.scenario.questions)
        lost += sum(not rounds.issuperset(each.clues) for each in part.questions.values())
    if blank:
        yield f"Left out for having no subtask, as upstream does: {counted(blank, 'question')}."
    if lost:
        yield f"A clue names no round, so cannot be recalled, in {counted(lost, 'question')}."


def _departures(parts: Sequence[Part], mode: str) -> Iterator[str]:
    questions = [question for part in parts for question in part.questions.values()]
    unseen = sum(
        mode == "captions-only" or question.image is None
        for question in questions
        if question.caption or question.image
    )
    if unseen:
        why = "as was asked" if mode == "captions-only" else "because the image files are missing"
        yield (
            f"A departure from the paper: for {counted(unseen, 'question')}, the model got a "
            f"caption in place of the question's picture, {why}."
        )
    rounds = [round_ for part in parts for round_ in part.scenario.rounds]
    owners: list[Question | Round] = [*rounds, *questions]
    if written := sum(owner.image is not None and not owner.caption for owner in owners):
        yield f"A model captioned {counted(written, 'picture')} that had no caption in the data."
