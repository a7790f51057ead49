"""Getting one test's verdicts: from its recording, or else from the judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from judgekit.errors import RunStopped
from judgekit.judges import judge_name
from judgekit.models import Runtime
from judgekit.models.cache import LocalKeyLocks
from judgekit.pytest_plugin.choosing import Choice
from judgekit.pytest_plugin.recordings import Entries, Key
from judgekit.pytest_plugin.texts import brief_texts, without_secrets
from judgekit.rubrics import Rubric
from judgekit.runs import run_sync
from judgekit.scoring import Grading
from judgekit.types import Case, Json, Usage, Verdict

_STOPS_IN_A_ROW = 3
_TEXT_RECORDED = 200


@dataclass
class Graded:
    judge: str
    verdicts: list[Verdict] = field(default_factory=list)
    """Empty if any is missing."""
    missing: list[Key] = field(default_factory=list)
    replayed: int = 0
    older: int = 0
    """Replayed, and made before judgekit last revised this judge or this rubric."""
    paid: int = 0
    free: int = 0
    """Graded now at no cost: by a rule, a judge on this machine, or the reply cache."""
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


class Verdicts:
    """`own` is what this test recorded before, and `others` what its whole module did."""

    def __init__(self, mode: str, own: Entries, others: Entries, outages: Outages) -> None:
        self._mode, self._others, self._outages = mode, others, outages
        self.own = own
        self.used: Entries = {}

    def get(self, rubric: Rubric, choice: Choice, cases: Sequence[Case]) -> Graded:
        grading = Grading.of(rubric, choice.options, Runtime(choice.settings))
        graded = Graded(judge_name(choice.as_recorded))
        if rubric.rule:  # A comparison of strings is not worth recording.
            graded.verdicts = run_sync(grading.collect(cases))
            graded.free = len(cases)
            return graded

        keys = [Key.of(c, rubric.identity, choice.as_recorded.fingerprint) for c in cases]
        known: dict[Key, Verdict] = {}
        for key in keys:
            if entry := self._recorded(str(key), rubric):
                self.used[str(key)] = entry
                known[key] = Verdict.from_dict(entry["verdict"])
                graded.replayed += 1
                recorded = entry.get("revisions", {})
                graded.older += any(recorded.get(k, 1) < n for k, n in grading.revisions.items())
        wanted = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        if wanted and self._mode == "none":
            return replace(graded, missing=list(wanted))

        for (key, case), verdict in zip(wanted.items(), self._ask(grading, wanted), strict=True):
            known[key] = verdict
            graded.usage += verdict.usage
            graded.paid += bool(verdict.usage.calls)
            if verdict.value is not None:
                graded.free += not verdict.usage.calls
                names: Json = {"judge": graded.judge, "rubric": rubric.name}
                names |= {"revisions": grading.revisions} if grading.revisions else {}
                texts = brief_texts(case, _TEXT_RECORDED)
                self.used[str(key)] = without_secrets(names | texts | {"verdict": _kept(verdict)})
        graded.usage = grading.runtime.total_usage(graded.usage)
        graded.verdicts = [known[key] for key in keys]
        return graded

    def _recorded(self, key: str, rubric: Rubric) -> Json | None:
        if key in self.used or self._mode == "all":
            return self.used.get(key)
        # Another test's entry serves too, so that renaming a test costs nothing.
        entry = self.own.get(key) or self._others.get(key)
        on_scale = entry and rubric.scale.low <= entry["verdict"]["value"] <= rubric.scale.high
        return entry if on_scale else None

    def _ask(self, grading: Grading, wanted: dict[Key, Case]) -> list[Verdict]:
        if not wanted:
            return []
        runtime, judge = grading.runtime, grading.judge.fingerprint
        if cause := self._outages.cause(judge):
            return [Verdict(error=f"not asked, as it keeps failing: {cause}")] * len(wanted)
        if self._mode == "all":
            runtime.locks = LocalKeyLocks(runtime.cache, refresh=True)
        verdicts = run_sync(grading.collect(list(wanted.values())))
        nothing_came = not runtime.paid.calls and runtime.options.max_cost is None
        self._outages.note(judge, runtime.stopped if nothing_came else None)
        return verdicts


def _kept(verdict: Verdict) -> Json:
    """What a failure message needs. A juror's name is left out, as it holds the endpoint."""
    data: Json = {"value": verdict.value, "label": verdict.label, "reason": verdict.reason}
    data["orders"] = [{"value": order.value, "label": order.label} for order in verdict.orders]
    data["turns"] = list(map(_kept, verdict.turns)) if len(verdict.turns) > 1 else None
    data["criteria"] = {name: _kept(part) for name, part in verdict.criteria.items()}
    data["warnings"] = list(verdict.warnings)
    return {name: value for name, value in data.items() if value or value == 0}
