"""The side that runs tests. It reads recordings, and sends what happened along with each report."""

from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from judgekit.core.types import to_json
from judgekit.datasets import check_outputs
from judgekit.pytest_plugin.assertions import JudgeFixture
from judgekit.pytest_plugin.config import option, report_path
from judgekit.pytest_plugin.judged import JudgedTest, name_in_module
from judgekit.pytest_plugin.recordings import Entries, read_recording, recording_of
from judgekit.pytest_plugin.verdicts import Outages, VerdictSource
from judgekit.reports import check_report_path

__tracebackhide__ = True


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self._mode: str = option(config, "record") or "new"
        self._report = report_path(config)
        self._outages = Outages()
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
        self._tests[item] = JudgedTest(
            item, partial(self._verdicts_for, item), keep_rows=bool(self._report)
        )
        return JudgeFixture(self._tests[item])

    def _verdicts_for(self, item: pytest.Item) -> VerdictSource:
        if self._report and not self._report_checked:
            check_outputs([self._report])
            check_report_path(self._report)
            self._report_checked = True
        if item.path not in self._recordings:
            tests = read_recording(recording_of(item.path))
            pooled = {key: entry for entries in tests.values() for key, entry in entries.items()}
            self._recordings[item.path] = tests, pooled
        tests, pooled = self._recordings[item.path]
        return VerdictSource(self._mode, tests.get(name_in_module(item), {}), pooled, self._outages)

    def update_for(self, item: pytest.Item) -> str | None:
        """What the test has done since its last report, as JSON, which xdist can carry."""
        if item not in self._tests and item not in self._watched:
            return None
        update = {"module": str(item.path), "test": name_in_module(item)}
        done = self._tests[item].take_update() if item in self._tests else {}
        return to_json({**update, "collected": self._collected[item.path], **done})
