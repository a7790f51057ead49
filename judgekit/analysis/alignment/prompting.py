"""The methods that change a language model's prompt: examples, and guidelines."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from judgekit.analysis.alignment.training_data import FOLDS, TrainingData
from judgekit.core.errors import RunStopped
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, Message, NoGrade, Unscored, Usage, Verdict
from judgekit.execution import execute
from judgekit.grading import Grading
from judgekit.judges import build_judge, spec_of
from judgekit.judges.aligned.judge import with_guidance
from judgekit.judges.aligned.recalibration import nearest
from judgekit.judges.aligned.saved import Example, Guidance
from judgekit.judges.reading.objects import split_reply
from judgekit.models import CallFailed, Model, Reply, Runtime, Schema, Unreadable
from judgekit.results.rows import criterion_verdict
from judgekit.rubrics import Rubric, role_prompt
from judgekit.rubrics.loading import example_case
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask

METHODS = ("examples", "guidelines")
_EXAMPLES = 8
_STUDIED = 16
_GUIDELINES = 5
_LONGEST_CASE = 4000
_LONGEST_RULE = 500
_MOST_FAILURES = 0.1


def training_folds(fold: int) -> list[int]:
    """The folds that a fold's prompt is learnt from.

    Their own prompts are learnt from the two after them. So their grades owe nothing to this fold,
    and can choose a method for it. Each row is then graded once for each method.
    """
    return [(fold + 1) % FOLDS, (fold + 2) % FOLDS]


class PromptTrial(NamedTuple):
    method: str
    judge: str
    grades: Floats
    """For each usable row, from a prompt that had not seen its fold."""
    guidance: Guidance
    """Learnt from every row."""


class Prompter:
    """Tries other prompts with the judge `name`, which is a language model or a jury of them."""

    def __init__(
        self, data: TrainingData, name: str, options: JudgeOptions, runtime: Runtime
    ) -> None:
        assert data.rubric
        self._data = data
        self._name = name
        self._runtime = runtime
        self._rubric = data.rubric
        self._options = options
        self._judge = build_judge(options, data.rubric, runtime)
        self._cases = [data.cases[row] for row in data.rows]
        self._given = data.study.judges[name]
        self._grades = data.on_label_scale(name, self._given.values[data.usable])
        self._labels = self._agreed_labels()
        self.usage = Usage()
        self.warnings = list[str]()

    def _agreed_labels(self) -> Floats:
        """Each row's label. It is NaN where raters chose different classes, which teach nothing."""
        data = self._data
        panel = data.study.panel
        means = panel.means
        if data.has_classes:
            means = np.where(panel.mean_by_row(panel.values != means[panel.rows]), np.nan, means)
        return nearest(means[data.usable], data.scale.values)

    async def try_method(self, method: str) -> PromptTrial | None:
        """Learns a prompt for each fold and grades with it. None, with a warning, if it cannot."""
        data = self._data
        learn = self._examples if method == "examples" else self._guidelines
        everything = np.ones(len(self._cases), bool)
        try:
            if not self._rows_to_show(everything, 1):
                raise CallFailed("no labelled row is short enough to show, and free of pictures")
            async with self._runtime:
                final = await learn(everything)
                if final == Guidance():
                    raise CallFailed("the model found no pattern in the disagreements")
                pools = (np.isin(data.folds, training_folds(fold)) for fold in range(FOLDS))
                lessons = [await learn(pool) for pool in pools]
        except CallFailed as failure:
            self.usage += failure.usage
            self.warnings.append(f"{method.title()} were not tried: {failure}.")
            return None
        grades, unscored = await self._grade(lessons)
        if np.isnan(grades).mean() > _MOST_FAILURES:
            self.warnings.append(
                f"With {method}, {unscored} of {len(grades):,} rows, so they are ruled out. The "
                "longer prompt may not fit the judge's context, or may mislead it."
            )
            return None
        return PromptTrial(method, self._name, data.on_label_scale(self._name, grades), final)

    async def _grade(self, lessons: Sequence[Guidance]) -> tuple[Floats, Unscored]:
        """Each row's grade, and why some have none. One pass makes one round of --batch."""
        data = self._data
        criterion = data.criterion
        rubrics = [with_guidance(self._rubric, lesson, criterion) for lesson in lessons]
        gradings = [Grading(each, self._judge, self._runtime) for each in rubrics]
        job = _ByFold(gradings, self._runtime)
        grades = np.full(len(self._cases), np.nan)
        reasons: list[NoGrade | None] = []

        def keep(unit: tuple[int, int, Case], verdict: Verdict | RunStopped) -> None:
            if not isinstance(verdict, RunStopped):
                self.usage += verdict.usage
                if criterion:
                    verdict = criterion_verdict(verdict, criterion)
                grades[unit[0]] = np.nan if verdict.value is None else verdict.value
                reasons.append(verdict.no_grade)

        order = np.argsort(data.folds, kind="stable").tolist()
        units = [(place, int(data.folds[place]), self._cases[place]) for place in order]
        await execute(job, units, keep, total=len(units), label="Trying a prompt")
        if self._runtime.stopped:
            raise self._runtime.stopped
        return grades, Unscored.of(reasons)

    def _rows_to_show(self, allowed: Mask, count: int) -> list[int]:
        """Picks rows to show, from each label in turn. Three in four are mistakes, if any last."""
        data = self._data
        by_label = []
        errors = abs(self._grades - self._labels)
        wrong = nearest(self._grades, data.scale.values) != self._labels
        fit = allowed & np.array([bool(_shown_texts(case, self._rubric)) for case in self._cases])
        unnoted = [not data.notes.get(row) for row in data.rows]
        for label in np.unique(self._labels[fit & ~np.isnan(self._labels)]):
            own = np.flatnonzero(fit & (self._labels == label)).tolist()
            own.sort(key=lambda n: (unnoted[n], -errors[n] * wrong[n], data.random_order[n]))
            mistakes = [n for n in own if wrong[n]]
            rest = [n for n in own if not wrong[n]]
            mixed = list[int]()
            while mistakes or rest:
                mixed += [*mistakes[:3], *rest[:1]]
                mistakes, rest = mistakes[3:], rest[1:]
            by_label.append(mixed)
        by_label.sort(key=len, reverse=True)
        return [n for n in chain.from_iterable(zip_longest(*by_label)) if n is not None][:count]

    def _example(self, place: int) -> Example:
        note = self._data.notes.get(self._data.rows[place], "")
        texts = _shown_texts(self._cases[place], self._rubric)
        return Example(texts, self._grade_text(self._labels[place]), note)

    def _grade_text(self, value: float) -> str:
        """A grade as the judge would write it."""
        scale = self._data.scale
        label = next((level.label for level in scale.levels if level.value == value), None)
        return label if label and scale.field == "label" else f"{value:g}"

    async def _examples(self, allowed: Mask) -> Guidance:
        return Guidance(examples=tuple(map(self._example, self._rows_to_show(allowed, _EXAMPLES))))

    async def _guidelines(self, allowed: Mask) -> Guidance:
        data = self._data
        cases = []
        for place in self._rows_to_show(allowed, _STUDIED):
            said = float(nearest(self._grades[[place]], data.scale.values)[0])
            cases.append(
                {
                    **vars(self._example(place)),
                    "grade": self._grade_text(said),
                    "agrees": said == self._labels[place],
                    "reason": self._given.given.reasons.get(data.rows[place], ""),
                }
            )
        if all(case["agrees"] for case in cases):
            return Guidance()
        text = role_prompt("guideline-writer").render(
            rubric=self._rubric.messages(example_case(self._rubric))[1].text,
            criterion=data.criterion,
            cases=cases,
            most=_GUIDELINES,
        )
        writer = Model(spec_of(self._options.judge[0], self._options), self._runtime)
        rules, reply = await writer.ask([Message.of("user", text)], _schema(), _read_rules)
        self.usage += reply.usage
        return Guidance(guidelines=(reply.text,) if rules is None else rules)


class _ByFold(NamedTuple):
    gradings: Sequence[Grading]
    runtime: Runtime

    async def run(self, unit: tuple[int, int, Case]) -> Verdict:
        return await self.gradings[unit[1]].run(unit[2])


def _shown_texts(case: Case, rubric: Rubric) -> dict[str, str]:
    """All that a judge is shown of a case. Empty if it is unfit to show, since none is cut.

    A case that a function graded holds the row's other columns too, which no prompt may show.
    """
    listed = {
        "conversation": [f"{message.role}: {message.transcript}" for message in case.history],
        "context": [case.context or ""],
        "passages": case.passages,
        "checklist": [item.criterion for item in case.checklist],
        **{name: [str(value)] for name, value in case.extra.items() if name in rubric.columns},
    }
    texts = {name: "\n\n".join(items) for name, items in listed.items()} | case.texts()
    if case.all_images or sum(map(len, texts.values())) > _LONGEST_CASE:
        return {}
    return {name.replace("prediction", "answer"): text for name, text in texts.items() if text}


def _read_rules(reply: Reply) -> tuple[str, ...]:
    for *_, members in split_reply(reply.text)[0]:
        rules = dict(members).get("guidelines")
        if isinstance(rules, list) and all(isinstance(rule, str) for rule in rules):
            lines = dict.fromkeys(" ".join(rule.split()) for rule in rules if rule.strip())
            if len(lines) > 2 * _GUIDELINES or any(len(line) > _LONGEST_RULE for line in lines):
                raise Unreadable(f"it must have at most {_GUIDELINES} rules of one sentence each")
            return tuple(lines)
    raise Unreadable('it holds no JSON object with a list of "guidelines"')


@cache
def _schema() -> Schema:
    from pydantic import create_model

    return Schema(create_model("Guidelines", guidelines=(list[str], ...)))
