"""The steps that the command and the function share, from graded rows to an outcome."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.prompting import METHODS, Prompter, PromptTrial
from judgekit.analysis.alignment.training_data import TrainingData
from judgekit.core.errors import UsageError
from judgekit.core.options import AlignOptions, CallOptions, JudgeOptions
from judgekit.core.types import Usage
from judgekit.grading import Grading
from judgekit.judges import SAVED_OPTIONS, build_judge, is_llm, revision
from judgekit.judges.aligned.saved import Input, is_aligned
from judgekit.models import Runtime
from judgekit.reports import counted
from judgekit.rubrics import Rubric


def saved_input(name: str, options: JudgeOptions, grading: Grading) -> Input:
    """How to ask this judge again. An address loses its query, which may hold a key."""
    names = list(options.judge) if isinstance(options.judge, list | tuple) else [options.judge]
    if not all(isinstance(each, str) and not is_aligned(each) for each in names):
        raise UsageError(
            f"{name} cannot be saved inside an aligned judge, which holds no code and no other "
            "file. Align the judge that it was made from, or a column of its grades."
        )
    changed = {
        key: value
        for key in SAVED_OPTIONS
        if (value := getattr(options, key)) != getattr(JudgeOptions, key)
    }
    if options.api_base:
        changed["api_base"] = urlsplit(options.api_base)._replace(query="").geturl()
    names = [re.sub(r"(@https?://[^?]*)\?.*", r"\1", each) for each in names]
    return Input(name, None, tuple(names), changed, revision(grading.judge))


def rebuilt_input(name: str, fingerprint: str | None, rubric: Rubric) -> Input | None:
    """The judge behind some verdicts, if its name is all that it takes to ask the same again."""
    names = []
    for each in name.removeprefix("jury of ").split(", "):
        count, _, juror = each.rpartition(" × ")
        names += [juror] * (int(count) if count.isdecimal() else 1)
    if any(map(is_aligned, names)):
        return None
    options = JudgeOptions(judge=names)
    runtime = Runtime(CallOptions(cache=False))
    try:
        grading = Grading(rubric, build_judge(options, rubric, runtime), runtime)
    except UsageError:
        return None
    return saved_input(name, options, grading) if grading.judge_fingerprint == fingerprint else None


def _judge_to_prompt(
    judges: Mapping[str, JudgeOptions], rubric: Rubric | None, options: AlignOptions
) -> str | None:
    """The first language model among the judges run now, if its prompt is to be changed."""
    wanted = [method for method in options.method or METHODS if method in METHODS]
    models = [name for name, each in judges.items() if all(map(is_llm, each.judge))]
    if wanted and models and rubric and not (rubric.multi_turn or rubric.rule):
        return models[0]
    if wanted and options.method:
        raise UsageError(
            f"{wanted[0].title()} go in a prompt, so they need a language model as the judge, and "
            "a rubric that grades in one call. Name one, as in --judge openai/NAME."
        )
    return None


class Procedure:
    """Tries the methods that `options` allow. `judges` are those that are run now, by name."""

    def __init__(
        self,
        options: AlignOptions,
        judges: Mapping[str, JudgeOptions],
        rubric: Rubric | None,
        runtime: Runtime,
        warnings: Sequence[str],
    ) -> None:
        self.options = options
        self._judges = judges
        self._runtime = runtime
        self._prompted_judge = _judge_to_prompt(judges, rubric, options)
        self.usage = Usage()
        """Of the prompts that were tried."""
        self.warnings = list(warnings)

    async def run(self, data: TrainingData) -> AlignmentOutcome:
        """Tries each method. If that raises RunStopped, what was paid for is in the cache."""
        data.check()
        self.warnings += data.study.warnings
        for name, judge in data.study.judges.items():
            if not judge.same_scale:
                self.warnings.append(
                    f"{name} grades on another scale than the raters. For the figure before, its "
                    "range is stretched over theirs."
                )
        prompted = await self._try_prompts(data)
        outcome = AlignmentOutcome(data, prompted, recalibrate=self._allows("recalibration"))
        if lost := len(data.rows) - outcome.after.n:
            self.warnings.append(
                f"A prompt that was tried gave no grade for {counted(lost, 'row')}, which no "
                "figure counts."
            )
        return outcome

    async def rehearse(self, data: TrainingData) -> Usage:
        """In a dry run, what the prompts would take. It leaves no trace on this procedure."""
        spare = Procedure(self.options, self._judges, data.rubric, self._runtime, [])
        await spare._try_prompts(data)
        return spare.usage

    def _allows(self, method: str) -> bool:
        return not self.options.method or method in self.options.method

    async def _try_prompts(self, data: TrainingData) -> list[PromptTrial]:
        name = self._prompted_judge
        if not name:
            return []
        if not data.study.judges[name].same_scale:
            self.warnings.append(
                "The labels are not on the rubric's scale, so they cannot be shown to the judge. "
                "To try examples and guidelines, put them on it with --map."
            )
            return []
        prompter = Prompter(data, name, self._judges[name], self._runtime)
        prompted = []
        try:
            for method in filter(self._allows, METHODS):
                if found := await prompter.try_method(method):
                    prompted.append(found)
        finally:
            self.usage += prompter.usage
            self.warnings += prompter.warnings
        return prompted
