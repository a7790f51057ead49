"""Labelling one file: which row a rater gets next, and what is stored of their answer."""

import math
from functools import cached_property
from typing import NamedTuple

from judgekit.analysis.labelling import doubt_of
from judgekit.benchmarks.registry import find_benchmark
from judgekit.benchmarks.run_file import RunFile
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import ReviewOptions
from judgekit.core.types import Case, Json, digest
from judgekit.datasets import fold
from judgekit.grading.parts_to_label import (
    PartToLabel,
    is_labelled_in_parts,
    parts_to_label,
    require_parts,
)
from judgekit.reports import RowView
from judgekit.results import known_metric
from judgekit.results.label_queue import LabelQueue, new_sample
from judgekit.results.labels import KEY_COLUMN, StoredLabel
from judgekit.results.reviewed import NOT_BLIND, change_of_question
from judgekit.review_page.asking import (
    fits,
    mirrored,
    mirrored_fields,
    question_for,
    question_for_parts,
)
from judgekit.review_page.files import ReviewedFile
from judgekit.stats.intervals import Floats
from judgekit.stats.sampling import appeals_of

_NAME_LENGTH, _NOTE_LENGTH = 60, 20_000
Task = tuple[int, str]
"""A row's number, and a metric to label it on."""


class Rater(NamedTuple):
    name: str
    seen: set[str]
    """The names of the rows whose verdicts they have been shown."""


class Response(NamedTuple):
    """What a rater says of a row. With no label and no skip, an earlier label is taken back."""

    row: str
    metric: str
    label: str | float | list[int] | None = None
    """A list has 0 or 1 for each part of the row."""
    note: str = ""
    skipped: bool = False


class Labeller:
    def __init__(self, file: ReviewedFile, options: ReviewOptions) -> None:
        self._file, self._options = file, options
        self._show = [file.file.table.column(name, "--show") for name in options.show]
        if telling := file.file.added_columns & {name.partition(".")[0] for name in self._show}:
            raise UsageError(f"{min(telling)!r} is part of the verdict, which raters must not see.")
        # A rubric with criteria is labelled criterion by criterion.
        split = {metric.rubric for metric in file.metrics.values() if not metric.is_rubric}
        usual = [n for n, each in file.metrics.items() if not (each.is_rubric and n in split)]
        self.metrics = [known_metric(n, file.metrics, file.name) for n in options.metric] or usual
        if options.parts:
            require_parts([file.metrics[name] for name in self.metrics])
        self._checked: LabelQueue | None = None

    @cached_property
    def _appeals(self) -> Floats:
        sampled = next(iter(self._options.metric or self._file.metrics))
        return appeals_of(doubt_of(self._file.gists[sampled]))

    def _queue(self) -> LabelQueue:
        """The sample that knows most of these rows. Any new ones are added to it first."""
        stored, seed = self._file.stored, self._options.seed
        queues = [each for each in stored.queues() if each.lines[0].seed == seed]
        if not queues:
            stored.store.add(new_sample(stored.names, self._appeals, seed))
            return self._queue()
        queue = max(queues, key=lambda each: each.known_rows)
        if queue is not self._checked and (line := queue.extension(self._appeals)):
            stored.store.add(line)
            return self._queue()
        self._checked = queue
        return queue

    def _own_labels(self, rater: str, *, counting: bool) -> dict[Task, StoredLabel]:
        """A rater's latest entries: those that figures rest on, or the others."""
        found = {}
        for metric in self.metrics:
            for row, _, _, given in self._file.stored.of(metric):
                if row is not None and given.is_by(rater) and given.counts == counting:
                    found[row, metric] = given
        return found

    def questions(self, rater: str, index: int, case: Case) -> list[Json]:
        """What a rater may say of a row that they are browsing, and what they have said."""
        file, remarks, counted = self._file, {}, {}
        if file.loaded:
            remarks = self._own_labels(rater.strip(), counting=False)
            counted = self._own_labels(rater.strip(), counting=True)
        questions = []
        for metric in self.metrics:
            question = question_for(file.file, file.metrics[metric], case)
            question.update(label=None, note="", counted=None)
            if remark := remarks.get((index, metric)):
                question.update(label=remark.label, note=remark.note)
            earlier = counted.get((index, metric))
            # No one label can correct the labels of a row's parts.
            if earlier and not isinstance(earlier.label, list):
                question["counted"] = {"label": earlier.label, "note": earlier.note}
            questions.append(question)
        return questions

    def _answers(self, rater: Rater) -> dict[Task, StoredLabel]:
        """What the rater has said of the rows that they were offered, blind or not."""
        others = self._own_labels(rater.name, counting=False)
        offered = {task: given for task, given in others.items() if given.sample}
        return offered | self._own_labels(rater.name, counting=True)

    def next_task(self, rater: Rater, *, more: bool = False) -> Json:
        """The rater's next row, with no trace of its verdict, and how far they have come.

        A round has `limit` rows. With `more`, a finished one is followed by another.
        """
        check_name(rater.name)
        file = self._file.file
        if isinstance(file, RunFile) and find_benchmark(file.result.benchmark).tests_judges:
            raise UsageError("This run tests a judge against known answers, so it takes no labels.")
        if asked := self._unclear_question():
            return {"unclear": asked}
        queue, answers, size = self._queue(), self._answers(rater), self._file.size
        settled = {task for task, given in answers.items() if given.is_answer}
        finished = {row for row, _ in settled if all((row, m) in settled for m in self.metrics)}
        skipped = {row for (row, _), given in answers.items() if given.skipped} & finished
        row = self._next_row(rater, queue, answers, finished)

        limit = self._options.limit
        goal = max(math.ceil(len(finished) / limit), 1) * limit
        # A row that has joined the sample behind the rater is needed, whatever the round's size.
        reach = max((queue.priorities[r] for (r, _), g in answers.items() if g.sample), default=0)
        if row is not None and len(finished) == goal and (more or queue.priorities[row] <= reach):
            goal += limit if more else 1
        goal = min(goal, size)
        task = None
        if row is not None and len(finished) < goal:
            metric = next(each for each in self.metrics if (row, each) not in settled)
            task = self._task((row, metric), rater, answers.get((row, metric)))
        return {
            "done": len(finished - skipped),
            "skipped": len(skipped),
            "sample": goal,
            "undrawn": min(size - goal, limit),
            "can_undo": bool(settled),
            "task": task,
        }

    def _next_row(
        self, rater: Rater, queue: LabelQueue, answers: dict[Task, StoredLabel], finished: set[int]
    ) -> int | None:
        """Rows whose verdicts the rater has seen come last, unless their label was taken back."""
        names, begun = self._file.names.names, {row for row, _ in answers}
        if unfinished := begun - finished:
            return min(unfinished, key=queue.priorities.__getitem__)
        for row in queue.order:
            if row not in finished and names[row] not in rater.seen:
                return row
        return next((row for row in queue.order if row not in finished), None)

    def _unclear_question(self) -> Json | None:
        stored = self._file.stored
        for metric in self.metrics:
            for old, rows in stored.unclear(metric).items():
                text = change_of_question(old, stored.questions[metric], rows)
                return {"metric": metric, "question": old.id, "text": text}
        return None

    def settle(self, metric: str, question: str, *, same: bool) -> None:
        stored = self._file.stored
        for old in stored.unclear(known_metric(metric, self._file.metrics, self._file.name)):
            if old.id == question:
                stored.settle(old, metric, same=same)

    def _task(self, task: Task, rater: Rater, earlier: StoredLabel | None) -> Json:
        file, (index, metric) = self._file, task
        row, name = file.row(index), file.names.names[index]
        case, rubric = file.views.case(row), file.file.builtin_rubric(file.metrics[metric])
        # The id and the other columns may name the system, or hold a grade.
        inputs = [file.file.fields.get(each, each) for each in file.file.own_inputs]
        if rubric:
            inputs += rubric.columns
        fields = file.views.columns(row, [*self._show, *inputs])
        shown = case
        if self._is_swapped(name, rater):
            shown, fields = case.swapped(), mirrored_fields(fields, row.source.values)
        place = ""
        if len(self.metrics) > 1:
            place = f"{self.metrics.index(metric) + 1} of {len(self.metrics)}"
        return {
            "row": name,
            "view": RowView("", shown, fields=fields | file.views.problems),
            "place": place,
            "note": earlier.note if earlier else "",
            "blind": name not in rater.seen,
            "corrects": self._was_labelled_blind(task, rater),
            **question_for(file.file, file.metrics[metric], case),
            **question_for_parts(file.metrics[metric], self._parts(task)),
        }

    def _parts(self, task: Task) -> list[PartToLabel]:
        """Empty if the row is labelled as a whole."""
        row, metric = self._file.row(task[0]), self._file.metrics[task[1]]
        if not is_labelled_in_parts(metric, asked_for=self._options.parts):
            return []
        return parts_to_label(metric, self._file.views.case(row), row.verdicts.get(metric.name))

    def _is_swapped(self, name: str, rater: Rater) -> bool:
        is_odd = int(digest(name, rater.name.casefold())[0], 16) % 2 == 1
        return is_odd and "answer_a" in self._file.file.fields

    def _was_labelled_blind(self, task: Task, rater: Rater) -> bool:
        (index, metric), stored = task, self._file.stored
        same = stored.same_as(metric)
        for row, _, question, given in stored.everything():
            is_own = given.is_by(rater.name) and question in same
            if row == index and is_own and given.blind and given.label is not None:
                return True
        return False

    def answer(self, rater: Rater, response: Response) -> None:
        """Stores the answer to a task. The label of a pair names the sides as they were shown."""
        task, entry = self._entry(rater, response)
        swapped, label = self._is_swapped(entry.row, rater), entry.label
        if swapped and isinstance(label, str | int | float):
            label = mirrored(label, self._file.metrics[entry.metric])
        blind = entry.row not in rater.seen
        corrects = not blind and self._was_labelled_blind(task, rater)
        entry = entry._replace(label=label, swapped=swapped, blind=blind, corrects=corrects)
        self._add(entry._replace(sample=self._queue().id))

    def note(self, rater: Rater, response: Response) -> None:
        """Stores a note on a task that has no answer yet, so that it is not lost."""
        task, _ = self._entry(rater, response)
        earlier = self._answers(rater).get(task)
        if earlier is None or not earlier.is_answer:
            self.answer(rater, Response(response.row, response.metric, note=response.note))

    def remark(self, rater: Rater, response: Response, *, corrects: bool) -> None:
        """Stores a label that was given while browsing, where the verdict is in view."""
        task, entry = self._entry(rater, response)
        earlier = self._own_labels(rater.name, counting=True).get(task)
        if corrects and earlier:
            entry = entry._replace(corrects=True, sample=earlier.sample)
        self._add(entry)

    def undo(self, rater: Rater) -> None:
        """Takes back the rater's latest answer, so that its row comes next."""
        answers, names = self._answers(rater), self._file.names.names
        for row, _, _, given in reversed(self._file.stored.everything()):
            if row is None or not given.is_by(rater.name):
                continue
            for metric in self.metrics:
                latest = answers.get((row, metric))
                # A remark that was made while browsing is no answer, and does not count as one.
                if latest is None or not latest.is_answer or latest.counts != given.counts:
                    continue
                if latest.question == given.question and latest.metric == given.metric:
                    self.answer(rater, Response(names[row], metric, note=latest.note))
                    return

    def return_to_skipped(self, rater: Rater) -> None:
        for (row, metric), given in self._answers(rater).items():
            if given.skipped:
                self.answer(rater, Response(self._file.names.names[row], metric, note=given.note))

    def _entry(self, rater: Rater, response: Response) -> tuple[Task, StoredLabel]:
        """Checks a response, and makes of it a label that does not count."""
        check_name(rater.name)
        file = self._file
        if (index := file.names.place(response.row)) is None:
            raise UsageError(f"That row is no longer in {file.name}. Reload the page.")
        metric = file.metrics[known_metric(response.metric, file.metrics, file.name)]
        if len(response.note) > _NOTE_LENGTH:
            raise UsageError(f"A note may have {_NOTE_LENGTH:,} characters. Shorten it.")
        label: str | float | list[Json] | None
        if isinstance(response.label, list):
            names = [part.name for part in self._parts((index, metric.name))]
            if len(names) != len(response.label) or not {*response.label} <= {0, 1}:
                raise UsageError(
                    f"Those labels do not fit the row's {len(names)} parts. Reload the page."
                )
            label = [{"part": n, "label": v} for n, v in zip(names, response.label, strict=True)]
        elif (label := response.label) is not None and not fits(label, metric):
            raise UsageError(f"{excerpt(label)} is not on the scale ({metric.scale or 'numbers'}).")
        return (index, metric.name), StoredLabel(
            row=file.names.names[index],
            id=file.table.ids[index],
            metric=metric.name,
            question=file.stored.questions[metric.name].id,
            rater=rater.name,
            blind=False,
            label=label,
            note=response.note,
            skipped=response.skipped,
        )

    def _add(self, entry: StoredLabel) -> None:
        stored = self._file.stored
        if entry.question in stored.store.contents.questions:
            stored.store.add(entry)
        else:
            stored.store.add(stored.questions[entry.metric], entry)


def check_name(rater: str) -> None:
    is_taken = fold(rater) in map(fold, ("judgekit", KEY_COLUMN)) or rater.endswith(NOT_BLIND)
    if is_taken or not rater.strip() or len(rater) > _NAME_LENGTH:
        raise UsageError(f"A rater cannot be called {excerpt(rater)}. Choose another name.")
