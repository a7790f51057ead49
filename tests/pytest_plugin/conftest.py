import json
import sys

import pytest
from _pytest.pytester import SysModulesSnapshot

from tests.support.provider import grade


class Suite:
    """A user's project, with a provider whose judge passes any answer that says `Oslo`."""

    def __init__(self, pytester, provider):
        self.pytester, self.path = pytester, pytester.path
        self.server = provider(self._judge)
        self.recording = self.path / "__verdicts__" / "test_bot.json"

    @staticmethod
    def _judge(call):
        answer = call.text.rpartition("<answer")[2]
        top = max(call.schema["properties"]["score"]["enum"])
        return grade(top, "Same city.") if "Oslo" in answer else grade(0, "Another city.")

    def write(self, source, name="test_bot"):
        self.pytester.makepyfile(**{name: source})

    def run(self, *arguments, model=True):
        named = [f"--judge-model={self.server.model}"] if model else []
        # These two would take most of each run's time.
        unloaded = ["-p", "no:hypothesispytest", "-p", "no:unraisableexception"]
        return self.pytester.runpytest(*unloaded, *named, *arguments)

    def recorded(self):
        """Each test's recorded answers."""
        tests = json.loads(self.recording.read_text(encoding="utf-8"))["tests"]
        return {name: sorted(e["answer"] for e in each.values()) for name, each in tests.items()}


@pytest.fixture
def suite(pytester, provider, monkeypatch):
    def forget_test_modules(_):
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(pytester.path)):
                del sys.modules[name]

    # pytester would unload every library that the inner run imported, and numpy loads only once.
    monkeypatch.setattr(SysModulesSnapshot, "restore", forget_test_modules)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return Suite(pytester, provider)
