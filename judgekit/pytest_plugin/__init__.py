"""The pytest plugin: options, the `judge` fixture, and hooks that load the rest on first use.

pytest imports this module at every start, so it imports nothing but pytest.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

    from judgekit.pytest_plugin.assertions import JudgeFixture
    from judgekit.pytest_plugin.controller import Controller
    from judgekit.pytest_plugin.worker import Worker

_FOLDER = "__verdicts__"  # As in `config`, which a suite that judges nothing never loads.
_MODES = ("new", "none", "all")
_UPDATE = "judgekit"  # The attribute of a report that carries what its test did.


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("judgekit", "judged assertions")

    def add(name: str, text: str, ini_type: Any = "string", **settings: Any) -> None:
        group.addoption(f"--judge-{name}", default=None, help=text, **settings)
        parser.addini(f"judge_{name.replace('-', '_')}", text, ini_type)

    add(
        "model",
        "The judge: local, lexical, a litellm model or openai/NAME@URL. Several make a jury.",
        "linelist",
        action="append",
        metavar="MODEL",
    )
    add("api-base", "The judge's endpoint.", metavar="URL")
    add(
        "record",
        "new (the default) records missing verdicts, none only replays, all records afresh.",
        choices=_MODES,
    )
    add("report", "Write a page of every assertion (or .md, .json, .txt).", metavar="PAGE.html")
    add("prune", "Delete the recorded verdicts that are stale.", "bool", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "judge(model, **settings): the judge for this test's `judge` fixture"
    )
    if (mode := config.getini("judge_record")) and mode not in _MODES:
        raise pytest.UsageError(f"judge_record must be new, none or all, not {mode!r}.")
    config.stash[_HOOKS] = hooks = _Hooks(config)
    config.pluginmanager.register(hooks, "judgekit-hooks")


@pytest.fixture
def judge(request: pytest.FixtureRequest) -> "JudgeFixture":
    """Assertions that a judge decides. Its verdicts are recorded beside the test, and replayed."""
    return request.config.stash[_HOOKS].worker().fixture_for(request.node)


class _Hooks:
    """Workers run tests, and only the controller writes files. Without xdist, a process is both."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._pruning = config.getoption("judge_prune") or config.getini("judge_prune")
        self._worker: Worker | None = None
        self._controller: Controller | None = None

    def worker(self) -> "Worker":
        if self._worker is None:
            from judgekit.pytest_plugin.worker import Worker

            self._worker = Worker(self._config)
        return self._worker

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if self._pruning and (item.path.parent / _FOLDER).is_dir():
            self.worker().watch(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        made = yield
        if self._worker and not made.excinfo and (update := self._worker.update_for(item)):
            setattr(made.get_result(), _UPDATE, update)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, _UPDATE) or hasattr(self._config, "workerinput"):
            return
        if self._controller is None:
            from judgekit.pytest_plugin.controller import Controller

            self._controller = Controller(self._config)
        self._controller.receive(report, getattr(report, _UPDATE))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._controller:
            self._controller.finish(session)

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if self._controller:
            terminalreporter.section("judgekit")
            for line in self._controller.summary():
                terminalreporter.line(line)


_HOOKS = pytest.StashKey[_Hooks]()
