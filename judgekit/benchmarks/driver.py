"""Running a benchmark into a stored run: only what is missing, and nothing that has changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judgekit.benchmarks.protocol import Benchmark, Run, Unit
from judgekit.benchmarks.setup import Setup, name_of
from judgekit.core.declaring import declared
from judgekit.core.errors import DataError, RunStopped, UsageError, excerpt
from judgekit.core.types import Json, Usage, digest
from judgekit.execution import Record, RunStore, execute
from judgekit.execution.store import ANSWERS
from judgekit.models import Runtime, gather_all
from judgekit.models.served import ModelRole
from judgekit.reports import counted

# This serves stored runs. Their folders and grading stages are named by hashes that were first
# made without these options, so each is stored and hashed only when it is set. Otherwise the same
# command would miss its run, and pay again.
_STORED_ONLY_IF_SET = {
    "every benchmark": ("model_params", "memory_model", "image_tokens", "ties"),
    "mmrc": ("memory", "top_k", "embedder"),
}


class _Work(NamedTuple):
    unit: Unit
    unanswered: list[str]
    ungraded: list[Record]


@dataclass
class _Done:
    answers: list[Record] = field(default_factory=list)
    grades: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    benchmark: Benchmark[Any]
    runtime: Runtime
    judged: bool

    async def run(self, work: _Work) -> _Done:
        done = _Done()

        async def grade(answer: Record) -> None:
            done.grades.append(await self.benchmark.grade(work.unit, answer))

        try:
            if work.unanswered:
                async for answer in self.benchmark.answer(work.unit, work.unanswered):
                    done.answers.append(answer)
            if self.judged:
                fresh = [answer for answer in done.answers if answer.error is None]
                await gather_all(map(grade, [*work.ungraded, *fresh]))
        except RunStopped as stop:  # What this unit finished is still kept.
            await self.runtime.scheduler.stop(stop)
        return done


class Driver:
    def __init__(self, name: str, benchmark: Benchmark[Any], setup: Setup[Any], model: str) -> None:
        self._benchmark = benchmark
        self._setup = setup
        self._job = _Job(benchmark, setup.runtime, bool(setup.gradings))
        chosen = setup.options
        self._defaults = {each.name: name_of(each.default) for each in declared(type(chosen))}
        self._options = {option: name_of(getattr(chosen, option)) for option in self._defaults}
        for option in _STORED_ONLY_IF_SET["every benchmark"] + _STORED_ONLY_IF_SET.get(name, ()):
            if option in self._options and self._options[option] == self._defaults[option]:
                del self._options[option]
        free = (*chosen.SELECTING, *chosen.GRADING)
        self.spec: Json = {
            "benchmark": name,
            "model": model,
            **{option: value for option, value in self._options.items() if option not in free},
            "prompts": digest([prompt.identity for prompt in benchmark.prompts])[:16],
        }
        self._grading_options = {o: self._options[o] for o in chosen.GRADING if o in self._options}
        judges = [[each.judge.fingerprint, each.rubric.identity] for each in setup.gradings]
        self.stage = digest(judges, self._grading_options)[:16] if judges else None
        self._units = [(u.id, list(u.items), u.fingerprint) for u in benchmark.units()]
        self.n = sum(len(items) for _, items, _ in self._units)
        if not self.n:
            raise DataError(f"There is nothing to run in {setup.data or name} with these options.")
        if len({item for _, items, _ in self._units for item in items}) < self.n:
            raise DataError(f"Two items of {setup.data or name} have the same id.")

    @property
    def data_fingerprint(self) -> str:
        return digest(self._units)

    def check(self, store: RunStore) -> None:
        """Refuse to mix answers that were made in different ways."""
        stored = store.fact("spec") or self.spec
        known = store.fingerprints()
        advice = "Use the same setting to resume it, or another folder for --run."
        for name in (*self.spec, *stored):
            default = self._defaults.get(name)  # What a spec that lacks the option had.
            before = stored.get(name, default)
            value = self.spec.get(name, default)
            if known and before != value:
                raise UsageError(
                    f"The run {store.folder} was made with {name} = {excerpt(before, 120)}, "
                    f"not {excerpt(value, 120)}. {advice}"
                )
        for unit, _, fingerprint in self._units:
            if known.get(unit, fingerprint) != fingerprint:
                raise UsageError(
                    f"The run {store.folder} was made with other data or predictions: "
                    f"{excerpt(unit)} has changed. {advice}"
                )

    async def estimate(self, store: RunStore) -> Usage:
        """What the remaining work should cost, from a dry run of all of it.

        Units differ too much in size for a sample of them to do.
        """
        with self._setup.runtime.as_dry_run():
            return await self._execute(store, save=False)

    async def run(self, store: RunStore) -> Usage:
        """Do what is missing, and return what that cost."""
        if self.stage and store.finished(self.stage):
            await self._benchmark.check_resumable(Run(store, self.stage))
        store.set_fact("spec", self.spec)
        store.set_fact("options", self._options)
        store.set_fact("notes", [*self._benchmark.notes, *self._older_records(store)])
        store.set_fact("benchmark", dict(self._benchmark.facts))
        store.set_fact("plan", [[unit, items] for unit, items, _ in self._units])
        store.set_fact("latest", self.stage)
        if self.stage:
            grading = {"judge": self._setup.gradings[0].name, "options": self._grading_options}
            store.set_fact("gradings", (store.fact("gradings") or {}) | {self.stage: grading})
        self._keep_to_served_models(store)
        return await self._execute(store, save=True)

    def _keep_to_served_models(self, store: RunStore) -> None:
        """Refuse to add one model's answers or grades to those that another gave under its name."""
        advice = (
            f"The run {store.folder} holds the first one's work, so use another folder for --run."
        )
        served = store.fact("served") or {}
        for stage in {ANSWERS, self.stage or ANSWERS}:
            for name, model in served.get(stage, {}).items():
                role = ModelRole(name, judges=stage != ANSWERS)
                self._setup.runtime.served.require(role, model, advice)

    def _note_served_models(self, store: RunStore) -> None:
        stored = store.fact("served") or {}
        served = dict(stored)
        for stage in {ANSWERS, self.stage or ANSWERS}:
            served[stage] = self._setup.runtime.served.in_use(judges=stage != ANSWERS)
        if served != stored:
            store.set_fact("served", served)

    def _older_records(self, store: RunStore) -> Iterator[str]:
        """Notes on finished records that were made before judgekit revised its own side of them."""
        prompts = self._benchmark.prompts
        revisions: dict[str, object] = {
            ANSWERS: [each.fingerprint for each in prompts if each.fingerprint != each.identity]
        }
        if self.stage:
            revisions[self.stage] = list(filter(None, (g.revisions for g in self._setup.gradings)))
        stored = store.fact("revisions") or {}
        for stage, revision in revisions.items():
            before, older = stored.get(stage, ([], 0))
            # A finished record is never replaced, so the count holds until the next revision.
            older = older if before == revision else len(store.finished(stage))
            stored[stage] = (revision, older)
            if older:
                records = counted(older, "answer" if stage == ANSWERS else "grade")
                yield (
                    f"The run keeps {records} older than this judgekit's local judge or prompts. "
                    "To renew them, give --run a new folder: cached replies are not paid for again."
                )
        store.set_fact("revisions", stored)

    def _pending(self, store: RunStore) -> set[str]:
        """The ids of the units with work left."""
        finished = store.finished(self.stage or ANSWERS)
        return {unit for unit, items, _ in self._units if not finished.issuperset(items)}

    async def _execute(self, store: RunStore, *, save: bool) -> Usage:
        pending = self._pending(store)
        answered, graded = store.finished(ANSWERS), store.finished(self.stage or ANSWERS)
        runtime = self._setup.runtime
        total = Usage()

        def work() -> Iterator[_Work]:
            for unit in self._benchmark.units():
                if unit.id in pending and not runtime.stopped:
                    ungraded = [i for i in unit.items if i in answered and i not in graded]
                    earlier = [answer for i in ungraded if (answer := store.record(ANSWERS, i))]
                    yield _Work(unit, [i for i in unit.items if i not in answered], earlier)

        def deliver(work: _Work, done: _Done | RunStopped) -> None:
            nonlocal total
            if isinstance(done, RunStopped) or not (done.answers or done.grades):
                return
            total += Usage.total(record.usage for record in (*done.answers, *done.grades))
            stages = {self.stage or ANSWERS: done.grades, ANSWERS: done.answers}
            if save:
                self._note_served_models(store)
                store.save(work.unit.id, work.unit.fingerprint, stages)

        await execute(self._job, work(), deliver, total=len(pending), label=self.spec["benchmark"])
        return runtime.total_usage(total)
