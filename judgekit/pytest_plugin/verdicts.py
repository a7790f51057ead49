"""Getting one test's verdicts: choosing its judge, and replaying what is recorded or asking."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from judgekit.core.declaring import declared, refuse_unknown
from judgekit.core.errors import RunStopped
from judgekit.core.options import CallOptions, JudgeOptions, default_judge
from judgekit.core.types import Case, FailedCase, Json, Usage, Verdict
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Grading
from judgekit.judges import Judge, JudgeChoice, build_judge, is_function, judge_name, with_own_code
from judgekit.judges.aligned import is_aligned
from judgekit.models import ModelSpec, Runtime
from judgekit.models.cache import LocalKeyLocks
from judgekit.pytest_plugin.cases import RereadCase
from judgekit.pytest_plugin.config import option
from judgekit.pytest_plugin.recordings import Entries, RecordingKey
from judgekit.pytest_plugin.texts import brief_texts, without_secrets
from judgekit.results.migrations import upgraded_verdict
from judgekit.results.rows import served_alike
from judgekit.rubrics import Rubric

_OPTIONS, _SETTINGS = (
    [each.name for each in declared(record) if each.option.marker]
    for record in (JudgeOptions, CallOptions)
)
_STOPS_IN_A_ROW = 3
_TEXT_RECORDED = 200
_RECORDED_FIELDS = (
    *("value", "label", "reason", "name", "kind"),
    *("start", "end", "evidence", "cause", "served_model"),
)
_AS_TEXT = "as text"
"""Marks a verdict whose judge was shown messages as an earlier release read them."""


@dataclass(frozen=True)
class JudgeSetup:
    options: JudgeOptions
    settings: CallOptions
    as_recorded: Judge
    """The same judge with no endpoint, which may differ in CI and may hold a key. Never called."""

    @classmethod
    def of(cls, item: pytest.Item, rubric: Rubric, judge: JudgeChoice | None) -> "JudgeSetup":
        given = _marker_settings(item)
        if judge is not None and "model" in given:
            given = _only(given, _SETTINGS)
        own = given.get("model") if judge is None else judge
        suites = option(item.config, "model") or default_judge()
        named = suites if own is None else own
        if judge is not None and suites and "=" not in (given.get("api_key_env") or "="):
            del given["api_key_env"]  # It is the key of the suite's judge, not of this one.
        options = JudgeOptions(judge=named or own, **_only(given, _OPTIONS))
        options = with_own_code(options)
        settings = CallOptions(progress=False, **_only(given, _SETTINGS))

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


def _marker_settings(item: pytest.Item) -> dict[str, Any]:
    """What the markers say, the closest one last. `model` is their positional argument."""
    given: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("judge"))):
        refuse_unknown(
            marker.kwargs, ["model", *_OPTIONS, *_SETTINGS], "The judge marker has no setting"
        )
        if marker.args or "model" in marker.kwargs:
            # An outer marker's settings were for another judge.
            given = _only(given, _SETTINGS)
        if marker.args:
            given["model"] = marker.args[0] if len(marker.args) == 1 else list(marker.args)
        given |= marker.kwargs
    return given


def _only(given: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _without_endpoint(choice: Any) -> Any:
    if isinstance(choice, list | tuple):
        return list(map(_without_endpoint, choice))
    if not isinstance(choice, str) or is_aligned(choice):
        return choice
    # An endpoint turns `llama` into `openai/llama`, so the prefix goes with it.
    model = ModelSpec.parse(choice).model
    bare = model.removeprefix("openai/")
    return model if bare.partition(":")[0] in ("local", "lexical") else bare


@dataclass
class Judgements:
    judge: str
    verdicts: list[Verdict] = field(default_factory=list)
    """Empty if any is missing."""
    missing: list[RecordingKey] = field(default_factory=list)
    replayed: int = 0
    older: int = 0
    """Replayed, and made before judgekit last revised this judge or this rubric."""
    paid: int = 0
    free: int = 0
    """Judgements now at no cost: by a rule, a judge on this machine, or the reply cache."""
    usage: Usage = field(default_factory=Usage)


class Outages:
    """Judges that keep stopping. Each try can take a minute, and a suite has many tests."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._causes: dict[str, str] = {}

    def cause(self, judge: str) -> str | None:
        return self._causes[judge] if self._counts[judge] >= _STOPS_IN_A_ROW else None

    def note(self, judge: str, stop: RunStopped | None) -> None:
        self._counts[judge] = self._counts[judge] + 1 if stop else 0
        self._causes[judge] = str(stop)


class VerdictSource:
    """Replays or asks for one test's verdicts. It recorded `own`, and its whole module `others`."""

    def __init__(self, mode: str, own: Entries, others: Entries, outages: Outages) -> None:
        self._mode = mode
        self._others = others
        self._outages = outages
        self.own = own
        self.used: Entries = {}
        self.superseded: set[str] = set()

    def get(self, rubric: Rubric, choice: JudgeSetup, cases: Sequence[Case]) -> Judgements:
        grading = Grading.of(rubric, choice.options, Runtime(choice.settings))
        graded = Judgements(judge_name(choice.as_recorded))
        named = choice.options.judge
        # A comparison of strings is not worth recording, and nothing tells if a function changed.
        if rubric.rule or any(map(is_function, named if isinstance(named, list) else [named])):
            graded.verdicts = run_sync(grading.collect(cases))
            graded.free = len(cases)
            return graded

        keys = [RecordingKey.of(c, rubric.identity, choice.as_recorded.fingerprint) for c in cases]
        known: dict[RecordingKey, Verdict] = {}
        for key, case in zip(keys, cases, strict=True):
            if isinstance(case, FailedCase):
                known[key] = run_sync(grading.run(case))
            elif entry := self._replayed(key, case, rubric, choice):
                known[key] = Verdict.from_dict(upgraded_verdict(entry["verdict"], rubric.scale))
                graded.replayed += 1
                recorded = entry.get("revisions", {})
                revised = any(recorded.get(k, 1) < n for k, n in grading.revisions.items())
                if revised or entry.get("messages") == _AS_TEXT:
                    graded.older += 1
        wanted = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        if wanted and self._mode == "none":
            return replace(graded, missing=list(wanted))

        for (key, case), verdict in zip(wanted.items(), self._ask(grading, wanted), strict=True):
            known[key] = verdict
            graded.usage += verdict.usage
            if verdict.usage.calls:
                graded.paid += 1
            elif not verdict.failed:
                graded.free += 1
            if not verdict.failed:
                new: Json = {"judge": graded.judge, "rubric": rubric.name}
                if grading.revisions:
                    new["revisions"] = grading.revisions
                new |= brief_texts(case, _TEXT_RECORDED)
                new["verdict"] = _as_recorded(verdict)
                self.used[str(key)] = without_secrets(new)
        graded.usage = grading.runtime.total_usage(graded.usage)
        graded.verdicts = _by_one_model([known[key] for key in keys])
        return graded

    def _replayed(
        self, key: RecordingKey, case: Case, rubric: Rubric, choice: JudgeSetup
    ) -> Json | None:
        """The entry under this key, or else under the one that an earlier release gave the case."""
        if entry := self._recorded(str(key), rubric):
            self.used[str(key)] = entry
            return entry
        if not isinstance(case, RereadCase):
            return None
        for reading in case.formers:
            former = str(RecordingKey.of(reading, rubric.identity, choice.as_recorded.fingerprint))
            if not (entry := self._recorded(former, rubric)):
                continue
            marked = entry | {"messages": _AS_TEXT}
            if self._mode == "none":
                self.used[former] = entry
            else:
                self.used[str(key)] = marked
                self.superseded.add(former)
            return marked
        return None

    def _recorded(self, key: str, rubric: Rubric) -> Json | None:
        if key in self.used or self._mode == "all":
            return self.used.get(key)
        # Another test's entry serves too, so that renaming a test costs nothing.
        entry = self.own.get(key) or self._others.get(key)
        value = entry["verdict"].get("value") if entry else None
        return entry if value is None or rubric.scale.low <= value <= rubric.scale.high else None

    def _ask(self, grading: Grading, wanted: dict[RecordingKey, Case]) -> list[Verdict]:
        if not wanted:
            return []
        runtime = grading.runtime
        judge = grading.judge.fingerprint
        if cause := self._outages.cause(judge):
            return [Verdict(error=f"not asked, as it keeps failing: {cause}")] * len(wanted)
        if self._mode == "all":
            runtime.locks = LocalKeyLocks(runtime.cache, refresh=True)
        cases = list(wanted.values())

        async def rehearse() -> Usage:
            return Usage.total(verdict.usage for verdict in await grading.collect(cases))

        if len(cases) > 1:
            run_sync(confirm_spending(runtime, rehearse))
        verdicts = run_sync(grading.collect(cases))
        nothing_came = not runtime.paid.calls and runtime.options.max_cost is None
        self._outages.note(judge, runtime.stopped if nothing_came else None)
        return verdicts


def _by_one_model(verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts, or a failure for each if recorded and new ones are from different models."""
    named = [verdict for verdict in verdicts if verdict.served_model]
    for other in named:
        if not served_alike(named[0].served_models, other.served_models):
            error = (
                f"the model behind the judge's name has changed between {named[0].served_model} "
                f"and {other.served_model}. Run with --judge-record=all, so that one grades all"
            )
            return [Verdict(error=error)] * len(verdicts)
    return verdicts


def _as_recorded(verdict: Verdict) -> Json:
    """The verdict as a recording holds it. It has no votes: a juror's name holds its endpoint."""
    data: Json = {name: getattr(verdict, name) for name in _RECORDED_FIELDS}
    orders = (replace(order, reason=None, parts=()) for order in verdict.orders)
    data["parts"] = [_as_recorded(part) for part in (*orders, *verdict.details)]
    data["warnings"] = list(verdict.warnings)
    return {name: value for name, value in data.items() if value or value == 0}
