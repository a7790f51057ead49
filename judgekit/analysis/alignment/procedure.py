"""The steps that the command and the function share, from graded rows to an outcome."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from judgekit.analysis.alignment.material import Material
from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.prompting import METHODS, Prompted, Prompter
from judgekit.core.errors import UsageError
from judgekit.core.options import AlignOptions, CallOptions, JudgeOptions
from judgekit.core.types import Usage
from judgekit.grading import Grading
from judgekit.judges import SAVED_OPTIONS, build_judge, is_llm, revision
from judgekit.judges.aligned import Input, is_aligned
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


def prompted_judge(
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


@dataclass
class Procedure:
    options: AlignOptions
    judges: Mapping[str, JudgeOptions]
    """Those that are run now, by name."""
    runtime: Runtime
    usage: Usage = field(default_factory=Usage)
    """Of the prompts that were tried."""
    warnings: list[str] = field(default_factory=list)

    async def run(self, material: Material) -> AlignmentOutcome:
        """Tries each method. If that raises RunStopped, what was paid for is in the cache."""
        material = replace(material, asked_measure=self.options.measure)
        material.check()
        self._warn(material)
        prompted = await self._try_prompts(material)
        methods = self.options.method
        recalibrate = not methods or "recalibration" in methods
        outcome = AlignmentOutcome(material, prompted, recalibrate=recalibrate)
        if lost := len(material.rows) - outcome.after.n:
            self.warnings.append(
                f"A prompt that was tried gave no grade for {counted(lost, 'row')}, which no "
                "figure counts."
            )
        return outcome

    async def rehearse(self, material: Material) -> Usage:
        """In a dry run, what the prompts would take. It leaves no trace on this procedure."""
        spare = replace(self, usage=Usage(), warnings=[])
        await spare._try_prompts(replace(material, asked_measure=self.options.measure))
        return spare.usage

    async def _try_prompts(self, material: Material) -> list[Prompted]:
        prompted = list[Prompted]()
        methods = self.options.method
        name = prompted_judge(self.judges, material.rubric, self.options)
        if name and not material.study.judges[name].same_scale:
            self.warnings.append(
                "The labels are not on the rubric's scale, so they cannot be shown to the judge. "
                "To try examples and guidelines, put them on it with --map."
            )
        elif name:
            prompter = Prompter(material, name, self.judges[name], self.runtime)
            try:
                for method in METHODS:
                    if methods and method not in methods:
                        continue
                    if found := await prompter.tried(method):
                        prompted.append(found)
            finally:
                self.usage += prompter.usage
                self.warnings += prompter.warnings
        return prompted

    def _warn(self, material: Material) -> None:
        study = material.study
        self.warnings += study.warnings
        for name, judge in study.judges.items():
            if not judge.same_scale:
                self.warnings.append(
                    f"{name} grades on another scale than the raters. For the figure before, its "
                    "range is stretched over theirs."
                )
