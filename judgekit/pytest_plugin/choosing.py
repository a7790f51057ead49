"""Which judge a test has, from the options, its marker and the assertion's own argument."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import pytest

from judgekit.errors import UsageError, suggest
from judgekit.judges import Judge, JudgeChoice, build_judge
from judgekit.models import ModelSpec, Runtime
from judgekit.options import CallOptions, JudgeOptions
from judgekit.pytest_plugin import option
from judgekit.rubrics import Rubric

_OPTIONS = [field.name for field in fields(JudgeOptions) if field.name != "judge"]
_SETTINGS = ["concurrency", "timeout", "patience", "prices", "max_cost", "transport"]


@dataclass(frozen=True)
class Choice:
    options: JudgeOptions
    settings: CallOptions
    as_recorded: Judge
    """The same judge with no endpoint, which may differ in CI and may hold a key. Never called."""

    @classmethod
    def of(cls, item: pytest.Item, rubric: Rubric, judge: JudgeChoice | None = None) -> "Choice":
        given = _marked(item)
        if judge is not None and "model" in given:
            given = _among(given, _SETTINGS)
        own = given.get("model") if judge is None else judge
        suites = option(item.config, "model") or os.environ.get("JUDGEKIT_JUDGE", "").strip()
        named = suites if own is None else own
        if judge is not None and suites and "=" not in (given.get("api_key_env") or "="):
            del given["api_key_env"]  # It is the key of the suite's judge, not of this one.
        options = JudgeOptions(judge=named or own, **_among(given, _OPTIONS))
        settings = CallOptions(progress=False, **_among(given, _SETTINGS))

        runtime = Runtime(replace(settings, cache=False))
        portable = replace(
            options,
            judge=_without_endpoint(options.judge),
            escalate=_without_endpoint(options.escalate),
            api_base=None,
        )
        as_recorded = build_judge(portable, rubric, runtime)
        # The suite's endpoint is no mistake in a test that chooses a judge which needs none.
        if "api_base" not in given and (runtime.specs or own is None):
            options = replace(options, api_base=option(item.config, "api_base") or None)
        return cls(options, settings, as_recorded)


def _marked(item: pytest.Item) -> dict[str, Any]:
    """What the markers say, the closest one last. `model` is their positional argument."""
    given: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("judge"))):
        known = ["model", *_OPTIONS, *_SETTINGS]
        if unknown := [name for name in marker.kwargs if name not in known]:
            raise UsageError(
                f"The judge marker has no setting {unknown[0]!r}.{suggest(unknown[0], known)} "
                f"Its settings are {', '.join(known)}."
            )
        if marker.args or "model" in marker.kwargs:
            # An outer marker's settings were for another judge.
            given = _among(given, _SETTINGS)
        if marker.args:
            given["model"] = marker.args[0] if len(marker.args) == 1 else list(marker.args)
        given |= marker.kwargs
    return given


def _among(given: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _without_endpoint(choice: Any) -> Any:
    if isinstance(choice, list | tuple):
        return list(map(_without_endpoint, choice))
    if not isinstance(choice, str):
        return choice
    # An endpoint turns `llama` into `openai/llama`, so the prefix goes with it.
    model = ModelSpec.parse(choice).model
    bare = model.removeprefix("openai/")
    return model if bare.partition(":")[0] in ("local", "lexical") else bare
