"""The side that runs tests. It reads recordings, and sends what happened along with each report."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from judgekit.datasets import check_outputs
from judgekit.errors import RubricError
from judgekit.judges import JudgeChoice
from judgekit.models import ModelSpec
from judgekit.pytest_plugin import option
from judgekit.pytest_plugin.assertions import JudgeFixture
from judgekit.pytest_plugin.choosing import Choice
from judgekit.pytest_plugin.outcomes import Outcome
from judgekit.pytest_plugin.recordings import Entries, read_recording, recording_of
from judgekit.pytest_plugin.summary import report_path
from judgekit.pytest_plugin.texts import aligned, brief_texts, grade_of, reason_of, without_secrets
from judgekit.pytest_plugin.verdicts import Graded, Outages, Verdicts
from judgekit.reports import counted
from judgekit.rubrics import Criteria, Rubric, RubricChoice, builtin_names, load_rubric
from judgekit.types import Case, Json, Verdict, to_json

__tracebackhide__ = True


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self.mode: str = option(config, "record") or "new"
        self.report = report_path(config)
        self.outages = Outages()
        self._tests: dict[pytest.Item, JudgedTest] = {}
        self._watched: set[pytest.Item] = set()
        self._collected: Counter[Path] = Counter()
        self._recordings: dict[Path, tuple[dict[str, Entries], Entries]] = {}
        self._report_checked = False

    def watch(self, item: pytest.Item) -> None:
        """Report on this test even if it judges nothing: pruning needs to know that it ran."""
        self._watched.add(item)
        self._collected[item.path] += 1

    def fixture_for(self, item: pytest.Item) -> JudgeFixture:
        self._tests[item] = JudgedTest(item, self)
        return JudgeFixture(self._tests[item])

    def verdicts_for(self, item: pytest.Item) -> Verdicts:
        if not self._report_checked:
            check_outputs([self.report])
            self._report_checked = True
        if item.path not in self._recordings:
            tests = read_recording(recording_of(item.path))
            pooled = {key: entry for entries in tests.values() for key, entry in entries.items()}
            self._recordings[item.path] = tests, pooled
        tests, pooled = self._recordings[item.path]
        return Verdicts(self.mode, tests.get(_name(item), {}), pooled, self.outages)

    def news_of(self, item: pytest.Item) -> str | None:
        """What the test has done since its last report, as JSON, which xdist can carry."""
        if item not in self._tests and item not in self._watched:
            return None
        news = {"module": str(item.path), "test": _name(item)}
        done = self._tests[item].take_news() if item in self._tests else {}
        return to_json({**news, "collected": self._collected[item.path], **done})


class JudgedTest:
    def __init__(self, item: pytest.Item, worker: Worker) -> None:
        self._item, self._worker = item, worker
        self._verdicts: Verdicts | None = None
        self._assertions: list[Json] = []
        self._sent: set[str] = set()
        self._count = 0

    def rubric(
        self,
        choice: RubricChoice | None,
        criteria: Criteria | None = None,
        *,
        pairwise: bool | None = False,
    ) -> Rubric:
        """A relative path is looked for beside the test first. `pairwise` is the kind needed."""
        if isinstance(choice, str | Path) and choice not in builtin_names():
            beside = self._item.path.parent / choice
            choice = beside if beside.suffix == ".j2" and beside.is_file() else choice
        rubric = load_rubric(choice, criteria)
        if pairwise not in (None, rubric.pairwise):
            does, use = ("grades one answer", "score") if pairwise else ("compares two", "better")
            raise RubricError(f"The rubric {rubric.name!r} {does}. Use it with assert_{use}.")
        return rubric

    def judged(
        self,
        assertion: str,
        rubric: Rubric,
        judge: JudgeChoice | None,
        cases: Sequence[Case],
        decide: Callable[[Sequence[Verdict]], Outcome],
    ) -> Outcome:
        """Grade the cases, decide, and take note of it for the summary."""
        self._verdicts = self._verdicts or self._worker.verdicts_for(self._item)
        graded = self._verdicts.get(rubric, Choice.of(self._item, rubric, judge), cases)
        outcome = self._missed(graded, cases) if graded.missing else decide(graded.verdicts)
        source = aligned({"judge": f"{graded.judge}, on {rubric.name} ({rubric.scale})"})
        details = "\n".join(filter(None, [source, outcome.details]))
        outcome = replace(outcome, details=without_secrets(details))
        self._note(assertion, rubric, graded, cases, outcome)
        return outcome

    def take_news(self) -> Json:
        used = dict(self._verdicts.used) if self._verdicts else {}
        entries = {key: entry for key, entry in used.items() if key not in self._sent}
        self._sent.update(entries)
        assertions, self._assertions = self._assertions, []
        return {"entries": entries, "assertions": assertions}

    def _note(
        self,
        assertion: str,
        rubric: Rubric,
        graded: Graded,
        cases: Sequence[Case],
        outcome: Outcome,
    ) -> None:
        facts: Json = {
            "assertion": assertion,
            "finding": outcome.finding,
            "value": outcome.value,
            "ci": outcome.ci and list(outcome.ci),
            "rubric": rubric.name,
            "judge": graded.judge,
            "replayed": graded.replayed,
            "paid": graded.paid,
            "cost": graded.usage.cost,
        }
        self._count += 1
        self._item.user_properties += [
            (f"judgekit.{self._count}.{name}", value if isinstance(value, str) else to_json(value))
            for name, value in facts.items()
            if value is not None
        ]
        verdicts = graded.verdicts
        rows = [
            {
                "id": case.id,
                "grade": grade_of(verdict),
                **brief_texts(case),
                "reason": reason_of(verdict),
            }
            for case, verdict in zip(cases, verdicts if self._worker.report else (), strict=False)
        ]
        self._assertions.append(
            facts
            | {"passed": outcome.passed, "message": outcome.message, "free": graded.free}
            | {"older": graded.older}
            | {"unscored": sum(verdict.value is None for verdict in verdicts), "rows": rows}
            | {"warnings": sorted({text for verdict in verdicts for text in verdict.warnings})}
        )

    def _missed(self, graded: Graded, cases: Sequence[Case]) -> Outcome:
        assert self._verdicts is not None
        near = map(graded.missing[0].changes_from, self._verdicts.own)
        changed = min(filter(None, near), key=len, default=None)
        why = f": the {' and the '.join(changed)} changed" if changed else ""
        message = (
            f"Not recorded, and --judge-record=none asks no judge "
            f"({counted(len(graded.missing), 'verdict')} missing{why}). Record with:\n"
            f"  {self._command()}"
        )
        details = aligned(brief_texts(cases[0])) if len(cases) == 1 else ""
        return Outcome("not recorded", message, details=details)

    def _command(self) -> str:
        config, item = self._item.config, self._item
        module = item.path
        with suppress(ValueError):
            module = module.relative_to(config.invocation_params.dir)
        words = ["pytest", f"{module.as_posix()}::{_name(item)}", "--judge-record=new"]
        models = config.getoption("judge_model") or ()
        words += [f"--judge-model={ModelSpec.parse(model).name}" for model in models]
        if endpoint := config.getoption("judge_api_base"):
            parts = urlsplit(endpoint)
            host = parts.netloc.rpartition("@")[2]
            words.append(f"--judge-api-base={parts.scheme}://{host}{parts.path}")
        return without_secrets(shlex.join(words))


def _name(item: pytest.Item) -> str:
    """The test's name within its module. Unlike a node id, no root folder or plugin changes it."""
    chain = item.listchain()
    files = [index for index, node in enumerate(chain) if isinstance(node, pytest.File)]
    return "::".join(node.name for node in chain[files[-1] + 1 if files else -1 :])
