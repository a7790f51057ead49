import re
import shutil

import pytest

from judgekit.core.resources import bundled
from tests.support.provider import grade


@pytest.fixture
def sample(tmp_path):
    """A copy of the bundled sample. Its positions are 0, 1, 1, 0."""
    return shutil.copytree(bundled("benchmarks", "samples", "convbench"), tmp_path / "sample")


@pytest.fixture
def model(provider):
    """Its answers start with MINE, and differ with whatever it was sent."""
    return provider(lambda call: f"MINE {len(call.text)} {len(call.messages)}")


@pytest.fixture
def steady_judge(provider):
    """Starts a judge that gives the model what `outcome(prompt)` says: won, lost or tie."""

    def start(outcome=lambda prompt: "won"):
        def script(call):
            side = re.search(r"<response_(.)_3>\nMINE", call.text)[1]
            labels = {"won": side, "lost": "b" if side == "a" else "a", "tie": "tie"}
            result = outcome(call.text)
            return grade(labels[result]) if isinstance(result, str) else result

        return provider(script)

    return start
