"""One test's judged assertions: grading for them, and noting each for the summary."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from judgekit.core.errors import RubricError
from judgekit.core.types import Case, Json, Verdict, to_json
from judgekit.judges import JudgeChoice
from judgekit.models import ModelSpec
from judgekit.pytest_plugin.outcome import Outcome
from judgekit.pytest_plugin.texts import aligned, brief_texts, grade_of, reason_of, without_secrets
from judgekit.pytest_plugin.verdicts import Judgements, JudgeSetup, VerdictSource
from judgekit.reports import counted
from judgekit.rubrics import Criteria, Rubric, RubricChoice, builtin_names, load_rubric

__tracebackhide__ = True


class JudgedTest:
    def __init__(
        self, item: pytest.Item, open_verdicts: Callable[[], VerdictSource], *, keep_rows: bool
    ) -> None:
        self._item = item
        self._open_verdicts = open_verdicts
        self._keep_rows = keep_rows
        self._verdicts: VerdictSource | None = None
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
        """Loads a rubric, looking beside the test first. `pairwise` is the kind that is needed."""
        if isinstance(choice, str | Path) and choice not in builtin_names():
            beside = self._item.path.parent / choice
            # Unlike Path.is_file, this does not raise on a name as long as a rubric's text.
            if beside.suffix == ".j2" and os.path.isfile(beside):  # noqa: PTH113
                choice = beside
        rubric = load_rubric(choice, criteria)
        if pairwise not in (None, rubric.pairwise):
            does, use = ("grades one answer", "score") if pairwise else ("compares two", "better")
            raise RubricError(f"The rubric {rubric.name!r} {does}. Use it with assert_{use}.")
        return rubric

    def judged(
        self,
        assertion: str,
        judge: JudgeChoice | None,
        rubric: Rubric,
        cases: Sequence[Case],
        decide: Callable[[Sequence[Verdict]], Outcome],
    ) -> Outcome:
        """Grade the cases, decide, and take note of it for the summary."""
        self._verdicts = self._verdicts or self._open_verdicts()
        graded = self._verdicts.get(rubric, JudgeSetup.of(self._item, rubric, judge), cases)
        outcome = self._not_recorded(graded, cases) if graded.missing else decide(graded.verdicts)
        source = aligned({"judge": f"{graded.judge}, on {rubric.name} ({rubric.scale})"})
        details = "\n".join(filter(None, [source, outcome.details]))
        outcome = replace(outcome, details=without_secrets(details))
        self._note(assertion, rubric, graded, cases, outcome)
        return outcome

    def take_update(self) -> Json:
        used = dict(self._verdicts.used) if self._verdicts else {}
        entries = {key: entry for key, entry in used.items() if key not in self._sent}
        self._sent.update(entries)
        assertions = self._assertions
        self._assertions = []
        superseded = sorted(self._verdicts.superseded) if self._verdicts else []
        return {"entries": entries, "assertions": assertions, "superseded": superseded}

    def _note(
        self,
        assertion: str,
        rubric: Rubric,
        graded: Judgements,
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
        rows = list(map(_report_row, cases, verdicts)) if self._keep_rows else []
        self._assertions.append(
            {
                **facts,
                "passed": outcome.passed,
                "message": outcome.message,
                "free": graded.free,
                "older": graded.older,
                "unscored": sum(verdict.failed for verdict in verdicts),
                "rows": rows,
                "warnings": sorted({text for verdict in verdicts for text in verdict.warnings}),
            }
        )

    def _not_recorded(self, graded: Judgements, cases: Sequence[Case]) -> Outcome:
        assert self._verdicts is not None
        near = map(graded.missing[0].changes_from, self._verdicts.own)
        changed = min(filter(None, near), key=len, default=None)
        why = f": the {' and the '.join(changed)} changed" if changed else ""
        message = (
            f"Not recorded, and --judge-record=none asks no judge "
            f"({counted(len(graded.missing), 'verdict')} missing{why}). Record with:\n"
            f"  {self._recording_command()}"
        )
        details = aligned(brief_texts(cases[0])) if len(cases) == 1 else ""
        return Outcome("not recorded", message, details=details)

    def _recording_command(self) -> str:
        item = self._item
        config = item.config
        module = item.path
        with suppress(ValueError):
            module = module.relative_to(config.invocation_params.dir)
        words = ["pytest", f"{module.as_posix()}::{name_in_module(item)}", "--judge-record=new"]
        models = config.getoption("judge_model") or ()
        words += [f"--judge-model={ModelSpec.parse(model).name}" for model in models]
        if endpoint := config.getoption("judge_api_base"):
            parts = urlsplit(endpoint)
            host = parts.netloc.rpartition("@")[2]
            words.append(f"--judge-api-base={parts.scheme}://{host}{parts.path}")
        return without_secrets(shlex.join(words))


def _report_row(case: Case, verdict: Verdict) -> Json:
    texts = brief_texts(case)
    return {"id": case.id, "grade": grade_of(verdict), **texts, "reason": reason_of(verdict)}


def name_in_module(item: pytest.Item) -> str:
    """The test's name within its module. Unlike a node id, no root folder or plugin changes it."""
    chain = item.listchain()
    files = [index for index, node in enumerate(chain) if isinstance(node, pytest.File)]
    if not files:
        return item.name
    return "::".join(node.name for node in chain[files[-1] + 1 :])
