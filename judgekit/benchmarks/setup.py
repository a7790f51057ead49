"""What the user chose for a benchmark, and the models and judges made from it."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from judgekit.benchmarks.options import BenchmarkOptions, ModelOptions
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import JudgeOptions, default_judge
from judgekit.grading import Grading
from judgekit.models import (
    RECOMMENDED,
    Chat,
    ChatFunction,
    FunctionModel,
    Model,
    ModelSpec,
    Runtime,
    function_name,
    is_import_path,
    load_object,
)
from judgekit.rubrics import Rubric, load_rubric

OptionsT = TypeVar("OptionsT", bound=BenchmarkOptions)
ModelChoice = str | ChatFunction


@dataclass(kw_only=True)
class Setup(Generic[OptionsT]):
    benchmark: str
    options: OptionsT
    runtime: Runtime
    judging: JudgeOptions
    model: ModelChoice | None = None
    model_key_env: str | None = None
    data: Path | None = None
    """The data's file or folder. For `--data sample`, the bundled folder."""
    predictions: Path | None = None
    limit: int | None = None
    answered: bool = False
    """The stored run holds every answer, so nothing that makes answers need be loaded."""
    gradings: list[Grading] = field(default_factory=list)

    def tested_model(self) -> Chat:
        assert isinstance(self.options, ModelOptions)
        if self.model is None:
            raise UsageError(
                "Name the model to test with --model, or grade answers made elsewhere with "
                "--predictions."
            )
        return self.chat(
            self.model,
            api_key_env=self.model_key_env,
            temperature=self.options.model_temperature,
            max_tokens=self.options.model_max_tokens,
        )

    def chat(self, choice: ModelChoice, **spec: Any) -> Chat:
        """A model for any role: a litellm name, `NAME@URL`, a function, or `module:function`."""
        assert isinstance(self.options, ModelOptions)
        if self.answered:
            return FunctionModel(_no_new_answers, self.runtime)
        side = self.options.image_side
        if isinstance(choice, str) and not is_import_path(choice):
            if choice == self.model:
                spec.setdefault("api_key_env", self.model_key_env)
                spec.setdefault("params", self.options.model_params)
            return Model(ModelSpec.parse(choice, image_side=side, **spec), self.runtime)
        function = load_object(choice) if isinstance(choice, str) else choice
        if not callable(function):
            raise UsageError(f"A model is a name or a function, not {excerpt(function)}.")
        return FunctionModel(function, self.runtime, image_side=side)

    def grading(self, rubric: str | Rubric, **overrides: Any) -> Grading:
        """The named judge on a rubric. `overrides` are fields of `JudgeOptions`."""
        if self.judging.judge is None and not default_judge():
            raise UsageError(
                "A benchmark's figures depend on its judge, so name one with --judge, as in "
                f"--judge {RECOMMENDED[0]} or --judge openai/NAME@URL."
            )
        grading = Grading.of(load_rubric(rubric), replace(self.judging, **overrides), self.runtime)
        grading.judge.check(load_rubric(rubric))  # An aligned judge may have brought its own scale.
        self.gradings.append(grading)
        return grading


def _no_new_answers(_: object) -> str:
    raise UsageError("The data holds items that the run has not answered. Name the --model.")


def name_of(choice: object) -> Any:
    """An option's value as JSON. The user's own objects go by their names."""
    if isinstance(choice, list | tuple):
        return [name_of(item) for item in choice]
    if isinstance(choice, dict):
        return {str(key): name_of(item) for key, item in choice.items()}
    if isinstance(choice, str) and re.search("@https?://", choice):
        return ModelSpec.parse(choice).name
    if choice is None or isinstance(choice, str | int | float):
        return choice
    if isinstance(choice, os.PathLike):
        return os.fspath(choice)
    return function_name(choice)
