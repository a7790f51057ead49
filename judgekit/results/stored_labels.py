"""The stored labels of a results file's rows, whichever results they were given on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.core.errors import DataError, UsageError
from judgekit.results.label_queue import LabelQueue
from judgekit.results.labels.questions import LabelQuestion, asks_the_same
from judgekit.results.labels.store import (
    LabelStore,
    SameQuestion,
    SampleRows,
    StoreContents,
    StoredLabel,
    store_path,
    stores_near,
)
from judgekit.results.migrations import LabellingRound, chances_of, population_of
from judgekit.results.reader import ResultsFile
from judgekit.results.row_names import RowNames
from judgekit.stats.sampling import DrawnRows

_REPORTS = (".html", ".md", ".txt", ".tex")


class FoundLabel(NamedTuple):
    row: int | None
    """None if the file has no such row, as when its texts have changed."""
    path: Path
    question: LabelQuestion
    given: StoredLabel


class StoredLabels:
    """`names` must hold all of the file's rows. `named` are further files of labels to read."""

    def __init__(self, file: ResultsFile, names: RowNames, named: Sequence[Path] = ()) -> None:
        self.file, self.names = file, names
        self.store = LabelStore(store_path(file.path), [*stores_near(file.path), *named])
        self.questions = {name: LabelQuestion.of(each) for name, each in file.metrics.items()}
        self._read: StoreContents | None = None
        self._found: list[FoundLabel] = []
        self._latest: dict[str, list[FoundLabel]] = {}
        self._queues: dict[tuple[str, ...], LabelQueue] = {}
        self._origins: dict[Path, RowNames] = {}

    def everything(self) -> list[FoundLabel]:
        """Every label in the files, oldest first, with those that were replaced."""
        if (contents := self.store.contents) is not self._read:
            self._found = [self._placed(path, given, contents) for path, given in contents.labels]
            self._read, self._latest = contents, {}
        return self._found

    def _placed(self, path: Path, given: StoredLabel, contents: StoreContents) -> FoundLabel:
        if given.question:
            question = contents.questions.get(given.question) or LabelQuestion(given.metric)
            return FoundLabel(self.names.place(given.row), path, question, given)
        origin = self._origin(path, contents)
        metric = origin.file.metrics.get(given.metric)
        question = LabelQuestion.of(metric) if metric else LabelQuestion(given.metric)
        return FoundLabel(self._place_of_first_name(given.row, origin), path, question, given)

    def of(self, metric: str) -> list[FoundLabel]:
        """Each rater's latest word on each row: one that counts, and one that does not."""
        everything = self.everything()
        if metric not in self._latest:
            same, scale = self.same_as(metric), self.file.metrics[metric].scale
            latest, spellings = {}, dict[str, str]()
            for found in everything:
                if found.question not in same:
                    continue
                given = found.given
                rater = spellings.setdefault(given.rater.casefold(), given.rater)
                given = given._replace(rater=rater)
                if isinstance(given.label, str | int | float):
                    given = given._replace(label=found.question.on_scale(given.label, scale))
                row = given.row if found.row is None else found.row
                latest[row, rater, given.counts] = found._replace(given=given)
            self._latest[metric] = list(latest.values())
        return self._latest[metric]

    def same_as(self, metric: str) -> set[LabelQuestion]:
        """The questions whose labels hold for a metric, through any chain of edits."""
        others = self._known_questions()
        # What is plainly another of this file's metrics is not this one.
        others -= {each for name, each in self.questions.items() if name != metric}
        same = {self.questions[metric]}
        while more := {each for each in others - same if self._is_among(each, same)}:
            same |= more
        return same

    def _is_among(self, question: LabelQuestion, same: set[LabelQuestion]) -> bool | None:
        """Whether it asks what those do; None if a person must say. Their word comes first."""
        answers = self.store.contents.answers
        said = [answers.get(frozenset((question.id, each.id))) for each in same]
        if False in said or True in said:
            return False not in said
        found = [asks_the_same(question, each) for each in same]
        if True in found:
            return True
        return None if None in found else False

    def unclear(self, metric: str) -> Counter[LabelQuestion]:
        """The questions that may be this metric's, with the number of rows labelled for each."""
        settled = {each for name in self.questions for each in self.same_as(name)}
        rows = {
            (each.question, each.row)
            for each in self.everything()
            if each.row is not None and each.given.label is not None
        }
        counts, same = Counter(question for question, _ in rows), self.same_as(metric)
        for question in list(counts):
            if question in settled or self._is_among(question, same) is not None:
                del counts[question]
        return counts

    def answered(self, metric: str, *, same: bool) -> list[LabelQuestion]:
        """The questions that a person has said are this metric's, or has said are not."""
        contents, own = self.store.contents, self.questions[metric].id
        known = self._known_questions()
        return [each for each in known if contents.answers.get(frozenset((each.id, own))) is same]

    def _known_questions(self) -> set[LabelQuestion]:
        labelled = (each.question for each in self.everything())
        return {*self.store.contents.questions.values(), *labelled}

    def settle(self, old: LabelQuestion, metric: str, *, same: bool) -> None:
        """Remembers whether an earlier question is this metric's."""
        new = self.questions[metric]
        self.store.add(new, SameQuestion(old.id, new.id, same))

    def queues(self) -> list[LabelQueue]:
        """The samples that have met some of these rows, oldest first."""
        lines: dict[str, dict[str, SampleRows]] = defaultdict(dict)
        for line in self.store.contents.samples:
            lines[line.id].setdefault(line.population, line)
        queues = []
        for id_, own in lines.items():
            if (key := (id_, *own)) not in self._queues:
                self._queues[key] = LabelQueue(list(own.values()), self.names)
            queues.append(self._queues[key])
        return [queue for queue in queues if queue.known_rows]

    def samples(self, entries: Sequence[FoundLabel]) -> Iterator[DrawnRows]:
        """The samples that drew the rows of these labels and skips."""
        size = len(self.names.names)
        for queue in self.queues():
            reached = self.names.mask(e.given.row for e in entries if e.given.sample == queue.id)
            if reached.any():
                yield DrawnRows(queue.chances(reached), np.ones(size, bool))
        yield from self._first_format_samples([e for e in entries if not e.given.question])

    def _first_format_samples(self, entries: Sequence[FoundLabel]) -> Iterator[DrawnRows]:
        contents, size = self.store.contents, len(self.names.names)
        rounds: dict[str, dict[int, LabellingRound]] = defaultdict(dict)
        paths = {}
        for path, each in contents.rounds:
            rounds[each.population].setdefault(each.number, each)
            paths[each.population] = path
        rows = {e.given.row: e.row for e in entries if e.row is not None and not e.given.skipped}
        for population, own in rounds.items():
            drawn = {name for each in own.values() for name in each.appeals} & rows.keys()
            if not drawn:
                continue
            chances = np.full(size, np.nan)
            found = chances_of([own[number] for number in sorted(own)], drawn)
            chances[[rows[name] for name in drawn]] = [found[name] for name in drawn]
            origin, frame = self._origin(paths[population], contents), np.ones(size, bool)
            if population_of(origin.first_names) == population:
                frame = self.names.mask(origin.names) | ~np.isnan(chances)
            yield DrawnRows(chances, frame)

    def _origin(self, store: Path, contents: StoreContents) -> RowNames:
        """The results that labels in the first format were given on, or else these.

        That format names a row by its id and its answer alone, and a question by its name.
        """
        if store not in self._origins:
            populations = {each.population for path, each in contents.rounds if path == store}
            self._origins[store] = self.names
            for path in _results_of(store):
                with suppress(UsageError):
                    is_own = path.resolve() == self.file.path.resolve()
                    names = self.names if is_own else RowNames.of(ResultsFile.open(path, {}))
                    if population_of(names.first_names) in populations:
                        self._origins[store] = names
                        break
        return self._origins[store]

    def _place_of_first_name(self, name: str, origin: RowNames) -> int | None:
        if name in origin.first_names:
            return self.names.place(origin.names[origin.first_names[name]])
        return self.names.first_names.get(name)


def _results_of(store: Path) -> list[Path]:
    """The results files that a file of labels is named after, and then their kept copies."""
    files = [p for p in sorted(store.parent.glob("*")) if p.suffix not in _REPORTS and p != store]
    own = [path for path in files if store_path(path).name == store.name]
    return own + [p for p in files if any(p.name.startswith(f"{o.stem}.previous") for o in own)]


def results_beside(store: Path) -> Path:
    """The results file that a file of labels is named after."""
    own = [path for path in _results_of(store) if store_path(path).name == store.name]
    if len(own) != 1:
        raise DataError(f"{store} holds only labels. Name the results file that they are of.")
    return own[0]
