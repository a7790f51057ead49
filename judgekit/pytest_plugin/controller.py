"""The side that hears from every test. It alone writes, so no worker's rows are lost."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from judgekit.core.errors import JudgekitError
from judgekit.core.types import Json
from judgekit.pytest_plugin.config import FOLDER, option, report_path
from judgekit.pytest_plugin.recordings import Entries, read_recording, recording_of, write_recording
from judgekit.pytest_plugin.summary import session_report, summary_lines
from judgekit.reports import counted

_SECONDS_BETWEEN_SAVES = 10


@dataclass
class _Test:
    used: Entries = field(default_factory=dict)
    superseded: set[str] = field(default_factory=set)
    """Keys of an earlier release, whose entries are now in `used` under new ones."""
    ended: bool = False
    interrupted: bool = False

    @property
    def complete(self) -> bool:
        """Whether it reached every assertion, so that what it did not use is stale."""
        return self.ended and not self.interrupted


@dataclass
class _Module:
    tests: dict[str, _Test] = field(default_factory=lambda: defaultdict(_Test))
    collected: int = 0
    """Its tests before any was deselected. They are counted only for pruning."""


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._pruning = bool(option(config, "prune"))
        self._modules: dict[Path, _Module] = defaultdict(_Module)
        self._assertions: list[Json] = []
        self._superseded: list[Json] = []
        self._reruns: dict[str, int] = {}
        self._unsaved: set[Path] = set()
        self._saved_at = time.monotonic()
        self._stale = 0
        self._saw_every_test = False
        self._notes: list[str] = []
        self._errors: dict[Path, str] = {}

    def receive(self, report: pytest.TestReport, text: str) -> None:
        update = json.loads(text)
        path = Path(update["module"])
        module = self._modules[path]
        module.collected = update["collected"]
        test = module.tests[update["test"]]
        assertions = update.get("assertions", [])
        test.used |= update.get("entries", {})
        test.superseded.update(update.get("superseded", ()))
        test.ended |= report.when == "teardown"
        test.interrupted |= not report.passed or any(map(_lacks_verdicts, assertions))
        # pytest-rerunfailures numbers a test's tries. Only the last counts, but all were paid for.
        attempt = getattr(report, "rerun", 0)
        if attempt > self._reruns.get(report.nodeid, 0):
            self._reruns[report.nodeid] = attempt
            self._superseded += [each for each in self._assertions if each["test"] == report.nodeid]
            self._assertions = [each for each in self._assertions if each["test"] != report.nodeid]
        self._assertions += [{"test": report.nodeid, "reruns": attempt, **a} for a in assertions]
        if update.get("entries"):
            self._unsaved.add(path)
        if time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            while self._unsaved:
                self._save(self._unsaved.pop())
            self._saved_at = time.monotonic()

    def finish(self, session: pytest.Session) -> None:
        self._saw_every_test = session.exitstatus == pytest.ExitCode.OK and not self._narrowed
        for path in self._modules:
            self._save(path, final=True)
        if self._pruning and self._saw_every_test:
            self._prune_orphans()
        self._assertions.sort(key=lambda each: each["test"])
        if self._assertions and (page := report_path(self._config)):
            try:
                written = session_report(self._assertions, self._superseded).save(page)
                self._notes.append(f"Wrote {written}")
            except JudgekitError as error:
                self._errors[page] = str(error)
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def summary(self) -> list[str]:
        lines = summary_lines(self._assertions, self._superseded)
        stale = counted(self._stale, "stale verdict")
        if self._pruning:
            lines.append(f"Pruned {stale}.")
        elif self._stale:
            lines.append(f"The recordings hold {stale}: run with --judge-prune.")
        return [*lines, *self._notes, *(f"Error: {error}" for error in self._errors.values())]

    def _save(self, path: Path, *, final: bool = False) -> None:
        module = self._modules[path]
        file = recording_of(path)
        try:
            # Read again each time, to keep what another run has added meanwhile.
            before = read_recording(file)
            after = dict(before)
            if self._pruning or option(self._config, "record") != "none":
                for name, test in module.tests.items():
                    if test.used:
                        kept = before.get(name, {}).items()
                        after[name] = {k: v for k, v in kept if k not in test.superseded}
                        after[name] |= test.used
            if final:
                current = self._without_stale(after, module)
                self._stale += len(_keys(after) - _keys(current))
                after = current if self._pruning else after
            if after != before:
                write_recording(file, after)
            self._errors.pop(file, None)
        except (JudgekitError, OSError) as error:
            if self._pruning or any(test.used for test in module.tests.values()):
                self._errors[file] = str(error)

    def _without_stale(self, tests: dict[str, Entries], module: _Module) -> dict[str, Entries]:
        if self._config.getoption("setuponly", False):
            return tests
        complete = {name: test.used for name, test in module.tests.items() if test.complete}
        if self._saw_every_test and 0 < module.collected == len(complete):
            return complete  # Any other name is that of a test that is gone.
        return tests | complete

    def _prune_orphans(self) -> None:
        """Delete the recordings of modules that are gone, if all their neighbours ran."""
        if any(Path(arg).suffix for arg in self._config.args):
            return
        for folder in {path.parent for path in self._modules}:
            neighbours = [each for path, each in self._modules.items() if path.parent == folder]
            if any(sum(t.complete for t in m.tests.values()) < m.collected for m in neighbours):
                continue
            stems = {path.stem for path in folder.iterdir()}
            for file in sorted((folder / FOLDER).glob("*.json")):
                try:
                    if file.stem not in stems:
                        self._stale += len(_keys(read_recording(file)))
                        write_recording(file, {})
                except (JudgekitError, OSError) as error:
                    self._errors[file] = str(error)

    @property
    def _narrowed(self) -> bool:
        """Whether pytest may have left tests out without collecting them."""
        config = self._config
        flagged = config.getoption("lf", False) or config.getoption("setuponly", False)
        return bool(flagged) or any("::" in arg for arg in config.args)


def _lacks_verdicts(assertion: Json) -> bool:
    return bool(assertion["unscored"]) or assertion["finding"] == "not recorded"


def _keys(tests: dict[str, Entries]) -> set[tuple[str, str]]:
    return {(name, key) for name, entries in tests.items() for key in entries}
