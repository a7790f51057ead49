"""Chooses the questions of a run, and makes the driver's units of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.benchmarks.conversational import partial_notes
from judgekit.benchmarks.memories.options import RecallOptions, each_k
from judgekit.benchmarks.memories.predictions import Prediction
from judgekit.benchmarks.memories.scenarios import Scenario, ScenarioQuestion
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import UsageError, excerpt, suggest
from judgekit.core.types import digest
from judgekit.reports import counted


@dataclass(frozen=True)
class ScenarioUnit:
    scenario: Scenario
    questions_at_k: Mapping[str, tuple[ScenarioQuestion, int]]
    """By item id, a question and the number of rounds to recall for it."""
    predictions: Mapping[str, Prediction]

    @property
    def id(self) -> str:
        return self.scenario.name

    @property
    def items(self) -> Sequence[str]:
        return list(self.questions_at_k)

    @property
    def questions(self) -> list[ScenarioQuestion]:
        return list({each.id: each for each, _ in self.questions_at_k.values()}.values())

    @property
    def fingerprint(self) -> str:
        return digest(self.scenario.fingerprint, self.predictions)


def item_suffixes(top_k: Any) -> dict[int, str]:
    """What each k adds to a question's id. The first adds nothing."""
    first, *others = each_k(top_k)
    return {first: "", **{k: f"+k{k}" for k in others}}


def select(
    setup: Setup[Any],
    scenarios: Mapping[str, Scenario],
    subtasks: Sequence[str],
    predictions: Mapping[str, Prediction],
    load: Callable[[Scenario], Scenario] = lambda scenario: scenario,
) -> tuple[list[ScenarioUnit], list[str]]:
    """The units to run, and the notes for the report. `load` completes each chosen scenario."""
    options: RecallOptions = setup.options
    wanted = [name.removesuffix(".json") for name in options.scenario]
    names = known_names("scenario", wanted, [*scenarios])
    suffixes = item_suffixes(options.top_k)
    units: list[ScenarioUnit] = []
    left = setup.limit
    unanswered = 0
    for scenario in scenarios.values():
        if scenario.name not in names:
            continue
        ids = [question.id for question in scenario.questions if question.subtask in subtasks]
        imported = {q.id: predictions[q.id] for q in scenario.questions if q.id in predictions}
        if setup.predictions and not imported:
            unanswered += 1
        elif ids := ids[:left]:
            if left is not None:
                left -= len(ids)
            loaded = load(scenario)
            by_id = {question.id: question for question in loaded.questions}
            items = {i + suffix: (by_id[i], k) for k, suffix in suffixes.items() for i in ids}
            units.append(ScenarioUnit(loaded, items, imported))
    notes = list(_data_notes(units))
    if unanswered:
        notes.append(f"The predictions leave out {counted(unanswered, 'scenario')} of the data.")
    chosen = sum(len(unit.questions) for unit in units)
    total = sum(bool(q.subtask) for each in scenarios.values() for q in each.questions)
    return units, partial_notes(chosen, total) + notes


def known_names(kind: str, chosen: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    for name in chosen:
        if name not in known:
            raise UsageError(
                f"There is no {kind} {excerpt(name, 99)}.{suggest(name, known)} "
                f"They are {', '.join(known)}."
            )
    return chosen or known


def _data_notes(units: Sequence[ScenarioUnit]) -> Iterator[str]:
    blank = lost = 0
    for unit in units:
        rounds = {round_.id for round_ in unit.scenario.rounds}
        blank += sum(not question.subtask for question in unit.scenario.questions)
        lost += sum(not rounds.issuperset(each.clues) for each in unit.questions)
    if blank:
        yield f"Left out for having no subtask, as upstream does: {counted(blank, 'question')}."
    if lost:
        yield f"A clue names no round, so cannot be recalled, in {counted(lost, 'question')}."
